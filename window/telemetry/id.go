package telemetry

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// StreamKey is a stream as one text: both ids percent-escaped, so that the colon between them is the only one.
type StreamKey string

// Key returns the stream's key.
func (s Stream) Key() StreamKey { return StreamKey(Escape(s.DeviceNum) + ":" + Escape(s.ChannelNum)) }

// Stream fails for a text that Key did not make.
func (k StreamKey) Stream() (s Stream, err error) {
	device, channel, _ := strings.Cut(string(k), ":")
	s.DeviceNum, _ = url.PathUnescape(device)
	s.ChannelNum, _ = url.PathUnescape(channel)
	if s.Key() != k {
		return Stream{}, fmt.Errorf("%q does not name a stream", k)
	}
	return s, nil
}

// Window names one of the stream's windows.
func (k StreamKey) Window(b Bounds) string {
	return string(k) + ":" + strconv.FormatInt(b.Start, 10) + ":" + strconv.FormatInt(b.Length, 10)
}

// Escape percent-escapes text, so that it holds no separator. url.PathUnescape undoes it.
func Escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// SampleID tells the samples of a stream apart. It is the device's timestamp, plus the offset of a clock that is corrected, or, where there is no
// usable one, a negative serial made from the time of arrival and a counter.
type SampleID int64

const counterBits = 20

// SerialID makes the id of a sample that has no usable timestamp.
func SerialID(arrived int64, counter uint32) SampleID {
	return -SampleID(arrived<<counterBits | int64(counter%(1<<counterBits)))
}

// Serial returns the parts of an id that SerialID made.
func (id SampleID) Serial() (arrived, counter int64) {
	return int64(-id >> counterBits), int64(-id & (1<<counterBits - 1))
}

// variantShift is above the bits of any timestamp.
const variantShift = 47

// Variant makes the id under which a further reading of a timestamp is stored.
func (id SampleID) Variant(fingerprint uint16) SampleID {
	return id | SampleID(fingerprint)<<variantShift
}

// Split undoes Variant. The fingerprint is 0 for any other id.
func (id SampleID) Split() (base SampleID, fingerprint uint16) {
	if id < 0 {
		return id, 0
	}
	return id & (1<<variantShift - 1), uint16(id >> variantShift)
}

// resultID digests the readings' values. Centres know a repeat by the id, so this spelling of them never changes.
func resultID(site string, stream Stream, b Bounds, readings []Reading) string {
	content := append(make([]byte, 0, 4096), Escape(site)+":"+stream.Key().Window(b)+"\n"...)
	var unit string
	length := "|" + strconv.FormatInt(b.Length, 10) + "|"
	for i := range readings {
		r := &readings[i]
		if i == 0 || r.UnitID != readings[i-1].UnitID {
			unit = Escape(r.UnitID)
		}
		content = strconv.AppendFloat(binary.BigEndian.AppendUint64(content, uint64(r.ID)), r.LostRate, 'g', -1, 64)
		if content = append(append(append(content, length...), unit...), '|'); r.Restamped {
			content = strconv.AppendInt(content, r.DatedAt, 10)
		}
		slices.SortFunc(r.Extras, func(x, y Extra) int { return strings.Compare(x.Name, y.Name) })
		for _, extra := range r.Extras {
			content = strconv.AppendFloat(append(content, "|"+Escape(extra.Name)+"="...), extra.Value, 'g', -1, 64)
		}
		if r.Counts != nil {
			content = strconv.AppendInt(append(content, "|:"...), r.Counts.Lost, 10)
			content = strconv.AppendInt(append(content, ':'), r.Counts.Received, 10)
		}
		content = append(bytes.TrimRight(content, "|"), '\n')
	}
	return Digest(content)
}

const idLength = 32

// Digest makes the id of a result or an event.
func Digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:idLength/2])
}

// IsDigest reports whether an id has the form that Digest gives.
func IsDigest(id string) bool {
	return len(id) == idLength && strings.Trim(id, "0123456789abcdef") == ""
}
