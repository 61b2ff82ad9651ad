package dating

import (
	"slices"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

const (
	// proof is how many gaps between live samples show what a clock does, and so what a change of it costs.
	proof = 8
	// outliers of those gaps may be out of step.
	outliers  = 2
	mostBeats = 3 * proof
	// uptimeRate is how fast an uptime in ms advances, once it is long enough to be read as epoch seconds.
	uptimeRate = 1000
)

// beat is the samples that arrive together. Its timestamp and reading are the first one's.
type beat struct {
	timestamp, arrived int64
	// lag is the least time by which one of them arrived after its timestamp.
	lag     int64
	reading uint16
	// stray is set if its time is wrong or ignored, and heldBack if its pace is the gateway's and not the device's.
	stray, heldBack bool
	// crowded is set if it has several samples, and mixed if their timestamps differ.
	crowded, mixed bool
}

// evidence is how a stream's samples have been arriving.
type evidence struct {
	// last is the latest beat. beats end with it, and are empty while there is nothing to find out.
	last  beat
	beats []beat
	// replayedAt is when a sample last came that was a little older than the one before it.
	replayedAt int64
}

// observe notes a sample, which is fresh if it has the right time and is the newest that has. It reports
// whether there is a new beat to judge by.
func (e *evidence) observe(b beat, s *telemetry.Sample, fresh bool, g *Gateway) bool {
	step, gap := b.timestamp-e.last.timestamp, b.arrived-e.last.arrived
	together, older := gap < g.Interval/12, step < 0 && step >= -Tolerance
	if older {
		e.replayedAt = b.arrived
	}
	if len(e.beats) == 0 && !b.stray && (step != 0 || together) {
		if step != 0 {
			e.last = b
		}
		return false
	}
	b.lag, b.reading = b.arrived-b.timestamp, s.Fingerprint()
	switch replayed := older || !b.stray && !fresh && step != 0; {
	case len(e.beats) == 0 && step == 0 && gap >= 0:
		e.last.reading = b.reading
		e.beats = []beat{e.last}
		if together {
			return false
		}
	case len(e.beats) == 0, gap < 0, step < -Tolerance && b.stray, fresh && !b.stray && e.last.stray:
		e.beats = nil
	case replayed || together:
		if e.last.crowded, e.last.mixed = true, e.last.mixed || step != 0; !replayed {
			e.last.lag = min(e.last.lag, b.lag)
		}
		e.replaceLast()
		return false
	}
	e.last, e.beats = b, append(slices.Clip(e.beats[max(len(e.beats)+1-mostBeats, 0):]), b)
	// A clock that has the right time and keeps moving has nothing to hide.
	if n := len(e.beats); !b.stray && (n == 1 || n > 3 && countGaps(e.beats[n-4:], still) == 0) {
		e.beats = nil
	}
	return len(e.beats) > 0
}

func (e *evidence) replaceLast() {
	if n := len(e.beats) - 1; e.beats[n] != e.last {
		e.beats = append(e.beats[:n:n], e.last)
	}
}
