// Package timeline puts windows, events and heartbeats that came in any order into order: when a stream was
// measured or silent, and when a site was out of contact. Times are epoch ms.
package timeline

import "math"

// Never ends a period that goes on.
const Never = math.MaxInt64

// Period is [From, To).
type Period struct{ From, To int64 }

// Periods are in order, and do not overlap.
type Periods []Period

// Within returns how many ms of p they take.
func (all Periods) Within(p Period) (ms int64) {
	for _, one := range all {
		ms += max(min(one.To, p.To)-max(one.From, p.From), 0)
	}
	return ms
}

// Since returns the start of the one that holds a time, or 0 if none does.
func (all Periods) Since(ms int64) int64 {
	for _, one := range all {
		if one.From <= ms && one.To > ms {
			return one.From
		}
	}
	return 0
}
