package window

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"
)

// sampleID tells the samples of a stream apart. It is the device's timestamp or, where there is no
// usable one, a negative serial made from the time of arrival and a counter.
type sampleID int64

const (
	counterBits = 20
	counterMask = 1<<counterBits - 1
	idSize      = 8
	// searchMark is no sample's id. In an index, it says that the window has samples that are not listed.
	searchMark sampleID = 0
)

func serialID(arrived int64, counter uint32) sampleID {
	return -sampleID(arrived<<counterBits | int64(counter&counterMask))
}

// field is the sample's name in its stream's hash, and the end of its key.
func (id sampleID) field() string { return string(id.appendField(make([]byte, 0, 24))) }

func (id sampleID) appendField(b []byte) []byte {
	if id > 0 {
		return strconv.AppendInt(b, int64(id), 10)
	}
	return strconv.AppendInt(append(strconv.AppendInt(b, int64(-id>>counterBits), 10), '.'), int64(-id&counterMask), 10)
}

func parseField(field string) (sampleID, bool) {
	first, second, isSerial := strings.Cut(field, ".")
	ms, _ := strconv.ParseInt(first, 10, 64)
	id := sampleID(ms)
	if isSerial {
		counter, _ := strconv.ParseUint(second, 10, 32)
		id = serialID(ms, uint32(counter))
	}
	return id, string(id.appendField(make([]byte, 0, 24))) == field
}

// appendID adds to a window's index, which lists its samples that are not live, in order of arrival.
func appendID(index []byte, id sampleID) []byte {
	return binary.BigEndian.AppendUint64(index, uint64(id))
}

func parseIndex(index string) []sampleID {
	ids := make([]sampleID, len(index)/idSize)
	for i := range ids {
		ids[i] = sampleID(binary.BigEndian.Uint64([]byte(index[i*idSize : (i+1)*idSize])))
	}
	return ids
}

// record is a sample as its hash field holds it: "lostRate|length|unitId|arrival|name=value|…".
// Empty parts at the end are left out, and arrival is empty unless the sample was dated on arrival.
type record struct {
	id        sampleID
	text      string
	lostRate  float64
	length    int64  // of its window, which tells it from an overlapping one after Config.Window has changed
	unit      string // still escaped
	datedAt   int64
	restamped bool
	extras    []Extra
}

// formatRecord returns the field's value, and the lostRate with which it starts.
func formatRecord(s *Sample, length int64) (text, lostRate string) {
	// Abs turns -0 into 0.
	b := strconv.AppendFloat(make([]byte, 0, 64), math.Abs(s.LostRate), 'g', -1, 64)
	rateLength := len(b)
	b = strconv.AppendInt(append(b, '|'), length, 10)
	b = append(append(append(b, '|'), escape(s.UnitID)...), '|')
	if arrived, restamped := s.DatedAt(); restamped {
		b = strconv.AppendInt(b, arrived, 10)
	}
	for _, extra := range s.Extras {
		b = append(append(append(b, '|'), escape(extra.Name)...), '=')
		b = strconv.AppendFloat(b, extra.Value, 'g', -1, 64)
	}
	text = strings.TrimRight(string(b), "|")
	return text, text[:rateLength]
}

func parseRecord(id sampleID, text string) (record, error) {
	r := record{id: id, text: text, datedAt: int64(id)}
	if id < 0 {
		r.datedAt = int64(-id >> counterBits) // So that a damaged one has a window too.
	}
	rate, rest, _ := strings.Cut(text, "|")
	length, rest, _ := strings.Cut(rest, "|")
	r.unit, rest, _ = strings.Cut(rest, "|")
	arrival, extras, hasExtras := strings.Cut(rest, "|")

	var err error
	if r.lostRate, err = strconv.ParseFloat(rate, 64); err != nil || !(r.lostRate >= 0 && r.lostRate <= 100) {
		return r, errors.New("its lostRate is not a percentage")
	}
	if r.length, err = strconv.ParseInt(length, 10, 64); err != nil {
		return r, errors.New("its window's length is not a number")
	}
	if r.restamped = arrival != ""; r.restamped {
		if r.datedAt, err = strconv.ParseInt(arrival, 10, 64); err != nil {
			return r, errors.New("its time of arrival is not a number")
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
		r.extras = append(r.extras, Extra{name, value})
	}
	return r, nil
}
