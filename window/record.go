package window

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

const (
	idSize = 8
	// searchMark is no sample's id. In an index, it says that the window has samples that are not listed.
	searchMark telemetry.SampleID = 0
)

// appendField adds a sample's name in its stream's hash, which is also the end of its key.
func appendField(b []byte, id telemetry.SampleID) []byte {
	if base, fingerprint := id.Split(); fingerprint != 0 {
		return strconv.AppendUint(append(appendField(b, base), '~'), uint64(fingerprint), 10)
	} else if id > 0 {
		return strconv.AppendInt(b, int64(id), 10)
	}
	arrived, counter := id.Serial()
	return strconv.AppendInt(append(strconv.AppendInt(b, arrived, 10), '.'), counter, 10)
}

func parseField(field string) (telemetry.SampleID, bool) {
	first, second, isSerial := strings.Cut(field, ".")
	first, variant, isVariant := strings.Cut(first, "~")
	ms, _ := strconv.ParseInt(first, 10, 64)
	id := telemetry.SampleID(ms)
	if isVariant {
		fingerprint, _ := strconv.ParseUint(variant, 10, 16)
		id = id.Variant(uint16(fingerprint))
	} else if isSerial {
		counter, _ := strconv.ParseUint(second, 10, 32)
		id = telemetry.SerialID(ms, uint32(counter))
	}
	return id, string(appendField(make([]byte, 0, 24), id)) == field
}

// appendID adds to a window's index, which lists its samples that are not live, in order of arrival.
func appendID(index []byte, id telemetry.SampleID) []byte {
	return binary.BigEndian.AppendUint64(index, uint64(id))
}

func parseIndex(index string) []telemetry.SampleID {
	ids := make([]telemetry.SampleID, len(index)/idSize)
	for i := range ids {
		ids[i] = telemetry.SampleID(binary.BigEndian.Uint64([]byte(index[i*idSize : (i+1)*idSize])))
	}
	return ids
}

// record is a sample as its hash field holds it: "lostRate|length|unitId|date|name=value|…|:lost:received:session".
// Only running totals have a session, and their lostRate may be unrated.
// Empty parts at the end are left out, and date is empty if it is the device's.
type record struct {
	telemetry.Reading
	text string
	// length is its window's, which tells it from an overlapping one after Config.Window has changed.
	length int64
}

const unrated = "-"

// appendRecord writes the field's value to an empty b, and returns also the lostRate with which it starts.
func appendRecord(b []byte, s *telemetry.Sample, restamped bool, length int64) (text, lostRate []byte) {
	if s.Counts != nil && s.Counts.Unrated {
		b = append(b, unrated...)
	} else {
		b = strconv.AppendFloat(b, math.Abs(s.LostRate), 'g', -1, 64) // Abs turns -0 into 0.
	}
	rateLength := len(b)
	b = strconv.AppendInt(append(b, '|'), length, 10)
	b = append(append(append(b, '|'), telemetry.Escape(s.UnitID)...), '|')
	if restamped {
		b = strconv.AppendInt(b, s.Date, 10)
	}
	for _, extra := range s.Extras {
		b = append(append(append(b, '|'), telemetry.Escape(extra.Name)...), '=')
		b = strconv.AppendFloat(b, extra.Value, 'g', -1, 64)
	}
	if c := s.Counts; c != nil {
		b = strconv.AppendInt(append(b, "|:"...), c.Lost, 10)
		if b = strconv.AppendInt(append(b, ':'), c.Received, 10); c.Totals {
			b = strconv.AppendUint(append(b, ':'), uint64(c.Session), 10)
		}
	}
	text = bytes.TrimRight(b, "|")
	return text, text[:rateLength]
}

func parseRecord(id telemetry.SampleID, text string) (record, error) {
	id, _ = id.Split()
	r := record{Reading: telemetry.Reading{ID: id, DatedAt: int64(id)}, text: text}
	if id < 0 {
		r.DatedAt, _ = id.Serial() // So that a damaged one has a window too.
	}
	rate, rest, _ := strings.Cut(text, "|")
	length, rest, _ := strings.Cut(rest, "|")
	unit, rest, _ := strings.Cut(rest, "|")
	r.UnitID, _ = url.PathUnescape(unit) // A damaged label is dropped, not the reading.
	rest, counts, hasCounts := strings.Cut(rest, "|:")
	arrival, extras, hasExtras := strings.Cut(rest, "|")

	var err error
	if hasCounts {
		if r.Counts, err = parseCounts(counts); err != nil {
			return r, err
		}
		if r.Counts.Unrated = r.Counts.Totals && rate == unrated; r.Counts.Unrated {
			rate = "0"
		}
	}
	if r.LostRate, err = strconv.ParseFloat(rate, 64); err != nil || !(r.LostRate >= 0 && r.LostRate <= 100) {
		return r, errors.New("its lostRate is not a percentage")
	}
	if r.length, err = strconv.ParseInt(length, 10, 64); err != nil {
		return r, errors.New("its window's length is not a number")
	}
	if r.Restamped = arrival != ""; r.Restamped {
		if r.DatedAt, err = strconv.ParseInt(arrival, 10, 64); err != nil {
			return r, errors.New("its date is not a number")
		}
	}
	if !hasExtras {
		return r, nil
	}
	for part := range strings.SplitSeq(extras, "|") {
		escaped, number, _ := strings.Cut(part, "=")
		name, badName := url.PathUnescape(escaped)
		value, badValue := strconv.ParseFloat(number, 64)
		if badName != nil || badValue != nil || math.IsNaN(value) || math.IsInf(value, 0) {
			return r, fmt.Errorf("its extra field %q is not a number", part)
		}
		r.Extras = append(r.Extras, telemetry.Extra{Name: name, Value: value})
	}
	return r, nil
}

func parseCounts(text string) (*telemetry.Counts, error) {
	lost, rest, _ := strings.Cut(text, ":")
	received, session, totals := strings.Cut(rest, ":")
	c := &telemetry.Counts{Totals: totals}
	var badLost, badReceived error
	c.Lost, badLost = strconv.ParseInt(lost, 10, 64)
	c.Received, badReceived = strconv.ParseInt(received, 10, 64)
	hash, badSession := strconv.ParseUint(cmp.Or(session, "0"), 10, 32)
	if c.Session = uint32(hash); cmp.Or(badLost, badReceived, badSession) != nil {
		return nil, errors.New("its packet counts are not numbers")
	}
	return c, nil
}
