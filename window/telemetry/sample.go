// Package telemetry defines samples, results and events, and the arithmetic from one to the next.
package telemetry

import (
	"cmp"
	"math"
	"strings"
	"time"
)

// Stream names one source of samples. Both ids are case-sensitive text of any characters.
type Stream struct {
	DeviceNum  string `json:"deviceNum"`
	ChannelNum string `json:"channelNum"`
}

// Compare orders streams by their ids, with cam-2 before cam-10.
func (s Stream) Compare(other Stream) int {
	return cmp.Or(compareIDs(s.DeviceNum, other.DeviceNum), compareIDs(s.ChannelNum, other.ChannelNum))
}

func compareIDs(a, b string) int {
	const digits = "0123456789"
	return cmp.Or(strings.Compare(strings.TrimRight(a, digits), strings.TrimRight(b, digits)), len(a)-len(b), strings.Compare(a, b))
}

// Label is what people know a stream by.
type Label struct {
	Name   string `json:"name,omitempty"`
	UnitID string `json:"unitId,omitempty"`
}

// Sample is one reading of one stream.
type Sample struct {
	Stream
	UnitID string

	// LostRate is a percentage, 0 to 100. It is ignored when Unmeasured is set.
	LostRate   float64
	Unmeasured bool

	// Timestamp is the device's time in epoch ms, or 0 if it gave none.
	Timestamp int64
	// Arrived is the gateway's time in epoch ms.
	Arrived int64

	// Counts is nil unless it gave packet counts.
	Counts *Counts
	Extras []Extra

	// Resent is set if its sender says that it may have sent it before, and HeldBack if it came when the
	// gateway let it. Either way its arrival says nothing of its device's clock.
	Resent, HeldBack bool

	// Date is the time, in epoch ms, that has placed it in a window. The store sets it.
	Date int64
	// Serial identifies a sample that has no usable timestamp. The store sets it once,
	// so that adding the sample again after an error cannot count it twice.
	Serial SampleID
}

// Extra is a further named reading, such as a bitrate.
type Extra struct {
	Name  string
	Value float64
}

const (
	// clockSetAfter is 2001-01-01T00:00:00Z. An earlier timestamp comes from an unset clock.
	clockSetAfter = 978307200000
	// MaxAhead is how far ahead of its arrival, in ms, a sample may be dated.
	MaxAhead = int64(10 * time.Minute / time.Millisecond)
)

// HasTimestamp reports whether the timestamp comes from a clock that is set, and so identifies the sample.
func (s *Sample) HasTimestamp() bool { return s.Timestamp >= clockSetAfter }

// DatedAt returns the time, in epoch ms, that the sample has if its clock is believed, and whether that is
// its time of arrival because its own is absent, before 2001 or over 10 minutes ahead.
func (s *Sample) DatedAt() (ms int64, restamped bool) {
	if !s.HasTimestamp() || s.Timestamp > s.Arrived+MaxAhead {
		return s.Arrived, true
	}
	return s.Timestamp, false
}

// Fingerprint is that of the sample's Reading.
func (s *Sample) Fingerprint() uint16 {
	return (&Reading{LostRate: math.Abs(s.LostRate), Counts: s.Counts, Extras: s.Extras}).Fingerprint()
}
