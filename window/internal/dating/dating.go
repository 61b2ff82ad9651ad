// Package dating decides when a sample was taken and what tells it from its repeats, though its device's
// clock may be wrong. It does no I/O, and is given its time. Times are epoch ms, and durations ms.
//
// A timestamp that is off may be from a wrong clock or from a buffer. Only live samples tell which,
// so a Clock keeps the device's dates until it has seen enough of them, and then begins an Era.
package dating

import (
	"slices"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Tolerance is how far off a clock may be and still have the right time.
const Tolerance = 120_000

// Verdict is a sample's date, and its identity in its stream: a time, or 0 if it has none.
type Verdict struct{ ID, Date int64 }

// Believe takes a timestamp as it is, unless it is from an unset clock or far ahead.
func Believe(timestamp, arrived int64) Verdict {
	s := telemetry.Sample{Timestamp: timestamp, Arrived: arrived}
	if date, _ := s.DatedAt(); s.HasTimestamp() {
		return Verdict{ID: timestamp, Date: date}
	}
	return Verdict{Date: arrived}
}

// Gateway is what dating depends on besides the stream.
type Gateway struct {
	// Interval is how often a stream is expected to send.
	Interval int64
	// Shared is set if other gateways get some of a stream's samples in this one's place.
	Shared bool
	// Troubled is when the gateway last could not take samples as they came.
	Troubled int64
	SiteClock
}

// Clock is what one gateway knows of a stream's clock. The zero value is that of a new stream.
// A copy does not change with the original.
type Clock struct {
	Record
	// right is the latest date of a sample that had the right time. It arrived at rightAt.
	right, rightAt int64
	// promptAt is when a sample last came within half the tolerance.
	promptAt int64
	evidence
}

// Load takes in the record, as another gateway may have changed it.
func (c *Clock) Load(r Record) {
	if r.current() != c.current() || r.Strays == (Strays{}) && c.Strays != r.Strays {
		c.evidence = evidence{}
	}
	c.Record = r
}

// Resume takes in the last timestamp that any gateway heard, and when.
func (c *Clock) Resume(timestamp, heard int64) {
	if heard <= c.rightAt+Tolerance {
		return
	}
	c.right, c.rightAt = 0, heard
	if v, current := c.place(timestamp, heard); current && c.onTime(v, heard) {
		c.right, c.promptAt = v.Date, heard
	}
}

// Date dates the stream's next sample, and learns from it.
func (c *Clock) Date(s *telemetry.Sample, g *Gateway) Verdict {
	arrived := s.Arrived + g.Skew
	if !s.HasTimestamp() {
		return Verdict{Date: arrived}
	}
	v, current := c.place(s.Timestamp, arrived)
	right := current && c.onTime(v, arrived)
	believed := g.Unsettled && v.ID == s.Timestamp && v.ID > arrived
	if believed {
		v.Date = v.ID
	}
	held := !right && c.heldUp(s, v, arrived, g)
	b := beat{timestamp: s.Timestamp, arrived: arrived, stray: !right || v.ID == 0, heldBack: s.HeldBack || held || believed}
	if !s.Resent && c.observe(b, s, right && v.Date > c.right, g) {
		var era Era
		var found bool
		if v.ID == 0 {
			era, found = c.recovered()
		} else {
			era, found = c.judge(g)
		}
		if found {
			c.begin(era, g)
			v, right = c.place(s.Timestamp, arrived)
		}
	}
	switch {
	case right && (v.Date > c.right || c.right > arrived+Tolerance):
		c.noteRight(v.Date, arrived)
	case right && v.Date < arrived-Tolerance*9/10:
		// A clock that was set back by about the tolerance may yet be corrected.
		c.noteStray(s.Timestamp, false)
	case !right:
		c.noteStray(s.Timestamp, held)
		// A clock that was ahead may just have been corrected. The identity stays, in case this is a replay.
		if v.Date < c.right-Tolerance/4 && abs(arrived-s.Timestamp) <= Tolerance && c.last.timestamp == s.Timestamp {
			v.Date = s.Timestamp
		}
	}
	return v
}

// onTime is given the verdict of the current era. An offset is renewed before its clock drifts out of it.
func (c *Clock) onTime(v Verdict, arrived int64) bool {
	era, ahead := c.current(), int64(Tolerance)
	if era.Offset != 0 {
		ahead = era.mostAhead() / 2
	}
	return v.ID == 0 || v.ID >= arrived-Tolerance && v.ID <= arrived+ahead
}

// creep is the longest that a backlog takes to grow by half the tolerance. A clock takes days to drift so far.
const creep = 6 * 3_600_000

// heldUp reports whether a late sample carries on from where the gateway stopped keeping up. Such
// samples may come at their usual pace for good, without ever catching up.
func (c *Clock) heldUp(s *telemetry.Sample, v Verdict, arrived int64, g *Gateway) bool {
	follows := func(step int64) bool { return step >= -Tolerance/4 && step <= Tolerance+g.Interval }
	if c.Strays.Backlog != 0 && follows(s.Timestamp-c.Strays.Backlog) {
		return true
	}
	crept := arrived-c.promptAt < creep && arrived-c.rightAt < Tolerance/4+g.Interval
	return follows(v.ID-c.right) && v.ID < arrived-Tolerance && (g.Troubled+g.Skew >= c.rightAt || s.HeldBack || crept)
}

func (c *Clock) noteRight(date, arrived int64) {
	c.right, c.rightAt, c.Strays = date, arrived, Strays{}
	if arrived-date < Tolerance/2 {
		c.promptAt = arrived
	}
}

func (c *Clock) noteStray(timestamp int64, heldUp bool) {
	strays := &c.Strays
	if *strays == (Strays{}) {
		strays.After, strays.From = c.rightAt, timestamp
	}
	if timestamp > strays.To || timestamp < strays.To-Tolerance {
		strays.To = timestamp
	}
	if strays.From = min(strays.From, timestamp); heldUp {
		strays.Backlog = max(strays.Backlog, timestamp)
	}
}

func (c *Clock) begin(era Era, g *Gateway) {
	if era.Found = c.last.arrived; !era.onArrival() {
		after := c.rightAt
		if c.Strays != (Strays{}) {
			after, era.From, era.To = c.Strays.After, c.Strays.From, c.Strays.To
		}
		// Another gateway may be a few samples further. Any more is a replay from before the change.
		if era.To > c.last.timestamp+proof*g.Interval {
			era.To = c.last.timestamp - 1
		}
		if after != 0 {
			era.Began = min(after+g.Interval/2, c.beats[0].arrived)
		}
		if era.Offset == 0 {
			era.Began = max(era.Began-Tolerance, 0)
		}
	}
	c.Eras = append(slices.Clone(c.Eras[max(len(c.Eras)+1-mostEras, 0):]), era)
	c.Strays, c.evidence = Strays{}, evidence{}
}

func abs(n int64) int64 { return max(n, -n) }
