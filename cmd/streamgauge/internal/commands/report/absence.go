package report

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// never ends an absence that goes on.
const never = math.MaxInt64

// absences are times, in order, in which a stream was silent or a site out of contact.
type absences []period

// within returns how many ms of p they take.
func (a absences) within(p period) (ms int64) {
	for _, gap := range a {
		ms += max(min(gap.to, p.to)-max(gap.from, p.from), 0)
	}
	return ms
}

// atEnd returns when the absence began that lasts to the end of p, or 0 if there is none.
func (a absences) atEnd(p period) int64 {
	for _, gap := range a {
		if gap.from <= p.to && gap.to > p.to {
			return gap.from
		}
	}
	return 0
}

// change is a silent, resumed or retired event.
type change struct {
	at, lastSeen int64
	silent       bool
}

// silences pairs the stream's events. They may have come twice or out of order, and either of a
// pair may be missing, because a gateway drops events that wait for over a day.
func (s *streamTally) silences() (all absences) {
	slices.SortFunc(s.changes, func(a, b change) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.lastSeen, b.lastSeen)) })
	for _, c := range slices.Compact(s.changes) {
		from := cmp.Or(c.lastSeen, c.at)
		if n := len(all) - 1; n >= 0 && all[n].to == never {
			if !c.silent && c.lastSeen <= all[n].from {
				all[n].to = c.at
				continue
			}
			all[n].to = min(s.heardAfter(all[n].from), from)
		}
		if c.silent {
			all = append(all, period{from, never})
		} else {
			all = append(all, period{from, c.at})
		}
	}
	if n := len(all) - 1; n >= 0 && all[n].to == never && s.newest.from > all[n].from+telemetry.MaxAhead {
		all[n].to = s.heardAfter(all[n].from)
	}
	return all
}

// heardAfter returns the start of the stream's first window after a time, or never.
func (s *streamTally) heardAfter(ms int64) int64 {
	if i := sort.Search(len(s.marks), func(i int) bool { return startOf(s.marks[i]) > ms }); i < len(s.marks) {
		return startOf(s.marks[i])
	}
	return never
}

// maxBeatGap, in ms, is the longest gap that leaves a site in contact: three heartbeats missed.
const maxBeatGap = 120_000

// contact holds a site's unbroken runs of heartbeats, in order. It grows with outages, not with heartbeats.
type contact []period

func (c *contact) add(beat int64) {
	runs, joined := *c, period{beat, beat}
	first := sort.Search(len(runs), func(i int) bool { return runs[i].to >= beat-maxBeatGap })
	end := first
	for ; end < len(runs) && runs[end].from <= beat+maxBeatGap; end++ {
		joined = period{min(joined.from, runs[end].from), max(joined.to, runs[end].to)}
	}
	*c = slices.Replace(runs, first, end, joined)
}

// outages returns the gaps between the runs, and the one after the last if that is overdue at end.
func (c contact) outages(end int64) (all absences) {
	for i, run := range c {
		if i+1 < len(c) {
			all = append(all, period{run.to, c[i+1].from})
		} else if end-run.to > maxBeatGap {
			all = append(all, period{run.to, never})
		}
	}
	return all
}
