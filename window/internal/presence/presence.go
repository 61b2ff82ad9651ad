// Package presence decides when the store is told that a stream still sends, its unit, and how far off its
// clock is. Telling it of every sample would cost a fifth of storing one. The package does no I/O.
package presence

import (
	"strconv"
	"time"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// clockTolerance is the change in a device's clock error, in ms, that is worth a write.
const clockTolerance = 1000

// Stream is what the store was last told of one stream. The zero value is a stream that it has not heard of.
type Stream struct {
	heard               time.Time
	clockNoted, undated bool
	clockAhead          int64
	unit                string
	// totals are the latest running ones.
	totals telemetry.Packets
}

// Update collects what one commit tells the store about streams rather than samples.
type Update struct {
	// At is the time of the commit, and Step the least time between two reports of a stream.
	At   time.Time
	Step time.Duration

	// Heard have sent a measured sample.
	Heard []string
	// Clocks holds a device's timestamp minus the time of arrival, in ms, or nothing if it sends no timestamp.
	Clocks map[string]string
	// Units holds streams and their unitId, in turn.
	Units []string

	changed []*Stream
}

// Note adds a sample of the stream with that key, if it is news.
func (u *Update) Note(s *Stream, key string, sample *telemetry.Sample) {
	if c := sample.Counts; c != nil && c.Unrated {
		if c.Packets == s.totals {
			return // Totals that stand still measure nothing.
		}
		s.totals = c.Packets
	}
	if !sample.Unmeasured && u.At.Sub(s.heard) >= u.Step {
		u.Heard, u.changed, s.heard = append(u.Heard, key), append(u.changed, s), u.At
		u.noteClock(s, key, sample)
		if sample.UnitID != "" && sample.UnitID != s.unit {
			u.Units, s.unit = append(u.Units, key, sample.UnitID), sample.UnitID
		}
	}
}

func (u *Update) noteClock(s *Stream, key string, sample *telemetry.Sample) {
	ahead, undated := sample.Timestamp-sample.Arrived, sample.Timestamp == 0
	if s.clockNoted && undated == s.undated && (undated || max(ahead-s.clockAhead, s.clockAhead-ahead) < clockTolerance) {
		return
	}
	if u.Clocks == nil {
		u.Clocks = map[string]string{}
	}
	s.clockAhead, s.clockNoted, s.undated = ahead, true, undated
	if undated {
		u.Clocks[key] = ""
	} else {
		u.Clocks[key] = strconv.FormatInt(ahead, 10)
	}
}

// Undo makes the next update say it all again, after a commit has failed.
func (u *Update) Undo() {
	for _, s := range u.changed {
		*s = Stream{}
	}
}
