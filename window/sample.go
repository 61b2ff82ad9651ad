package window

import "time"

// Stream names one source of samples. Both ids are case-sensitive text of any characters.
type Stream struct {
	DeviceNum  string `json:"deviceNum"`
	ChannelNum string `json:"channelNum"`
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

	Extras []Extra

	// serial identifies a sample that has no usable timestamp. Store.Add sets it once,
	// so that adding the same slice again after an error cannot count the sample twice.
	serial sampleID
}

// Extra is a further named reading, such as a bitrate.
type Extra struct {
	Name  string
	Value float64
}

const (
	// clockSetAfter is 2001-01-01T00:00:00Z. An earlier timestamp comes from an unset clock.
	clockSetAfter = 978307200000
	maxAhead      = int64(10 * time.Minute / time.Millisecond)
)

// DatedAt returns the time, in epoch ms, that places the sample in a window, and whether that is
// its time of arrival because its own is absent, before 2001 or over 10 minutes ahead.
func (s *Sample) DatedAt() (ms int64, restamped bool) {
	if s.Timestamp < clockSetAfter || s.Timestamp > s.Arrived+maxAhead {
		return s.Arrived, true
	}
	return s.Timestamp, false
}

// Outcome says what Store.Add did with a sample. Every outcome is final: the sample may be acknowledged.
type Outcome uint8

const (
	// Stored means that Redis has the sample.
	Stored Outcome = iota
	// Duplicate means that an earlier copy was stored or has been reported.
	Duplicate
	// Unmeasured means that the sample had no reading to store.
	Unmeasured
	// TooManyStreams means that the sample was refused: its stream would exceed Config.MaxStreams.
	TooManyStreams
	// WindowFull means that the sample was refused: its window holds Config.MaxWindowSamples.
	WindowFull
)
