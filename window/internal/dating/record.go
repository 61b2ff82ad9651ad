package dating

import (
	"encoding/json"
	"slices"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Record is what all gateways must agree on about a stream's clock, so that they give a sample the same
// identity whenever it comes. Times are epoch ms.
type Record struct {
	// Eras are the latest states of the clock, oldest first. Before them, its timestamps were believed.
	Eras   []Era  `json:"eras,omitempty"`
	Strays Strays `json:"strays,omitzero"`
}

// mostEras is how many changes of a clock a resend can look back over.
const mostEras = 4

// Era is a time in which a clock was wrong in one way, or right again.
type Era struct {
	Fault telemetry.ClockFault `json:"fault,omitempty"`
	// Offset is added to a timestamp.
	Offset int64 `json:"offset,omitempty"`
	// The clock changed after Began, and that was found out at Found.
	Began int64 `json:"began,omitempty"`
	Found int64 `json:"found"`
	// The timestamps in this closed range were stored before that.
	From int64 `json:"from,omitempty"`
	To   int64 `json:"to,omitempty"`
}

// Strays are the samples with a wrong time since the last one that had the right time.
type Strays struct {
	// After is when that one arrived, or 0 if there was none.
	After int64 `json:"after,omitempty"`
	// From is their earliest timestamp, and To the latest of those that are coming now.
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// Backlog is the latest timestamp of those that the gateway is known to have held up.
	Backlog int64 `json:"backlog,omitempty"`
}

// Fault is what is wrong with the clock now.
func (r *Record) Fault() telemetry.ClockFault { return r.current().Fault }

func (r *Record) current() Era {
	if len(r.Eras) == 0 {
		return Era{}
	}
	return r.Eras[len(r.Eras)-1]
}

// Equal reports whether both would be stored the same.
func (r *Record) Equal(other *Record) bool {
	return r.Strays == other.Strays && slices.Equal(r.Eras, other.Eras)
}

// Pack returns the record as it is stored. That of a healthy clock is empty.
func (r *Record) Pack() string {
	if r.Equal(&Record{}) {
		return ""
	}
	text, _ := json.Marshal(r) // It holds only numbers and text.
	return string(text)
}

// Unpack reads a stored record. A damaged one reads as empty, and the clock is found out again.
func Unpack(text string) (r Record) {
	if text != "" && json.Unmarshal([]byte(text), &r) != nil {
		return Record{}
	}
	return r
}

// onArrival reports whether the era's timestamps say nothing of when a sample was taken.
func (e *Era) onArrival() bool { return e.Fault != "" && e.Fault != telemetry.ClockOffset }

// mostAhead is how far ahead of its arrival the era may date a sample. A timestamp that it would put
// further is from before the clock was set back, which it was by more than the tolerance.
func (e *Era) mostAhead() int64 {
	if e.Offset == 0 {
		return Tolerance
	}
	return Tolerance / 4
}

// reaches reports whether a clock that is stuck, coarse or an uptime can have got to a timestamp.
func (e *Era) reaches(timestamp, arrived int64) bool {
	passed := (arrived - e.Found) * 11 / 10
	if e.Fault == telemetry.ClockUptime {
		passed = (passed + Tolerance) * uptimeRate
	}
	return timestamp >= e.From && timestamp <= e.To+passed+2*Tolerance
}

// place dates a timestamp by the latest era that it fits, and reports whether that is the current one.
// What it gives a timestamp stays the same when an era is added.
func (r *Record) place(timestamp, arrived int64) (v Verdict, current bool) {
	until := arrived
	for i, e := range slices.Backward(r.Eras) {
		current = i == len(r.Eras)-1
		if e.onArrival() {
			if arrived >= e.Found && (current || arrived < r.Eras[i+1].Found) && e.reaches(timestamp, arrived) {
				return Verdict{Date: arrived}, current
			}
		} else if date := timestamp + e.Offset; (timestamp < e.From || timestamp > e.To) && date >= e.Began && date <= until+e.mostAhead() {
			return Verdict{ID: date, Date: date}, current
		}
		until = min(until, e.Found)
	}
	return Believe(timestamp, arrived), len(r.Eras) == 0
}
