package timeline

import (
	"slices"
	"sort"
)

// MaxBeatGap, in ms, is the longest gap that leaves a site in contact: three heartbeats missed.
const MaxBeatGap = 120_000

// Runs holds unbroken runs of heartbeats, in order, each from its first to its last. It grows with outages, not with heartbeats.
type Runs []Period

// Add takes a heartbeat's time.
func (r *Runs) Add(beat int64) {
	runs, joined := *r, Period{beat, beat}
	first := sort.Search(len(runs), func(i int) bool { return runs[i].To >= beat-MaxBeatGap })
	end := first
	for ; end < len(runs) && runs[end].From <= beat+MaxBeatGap; end++ {
		joined = Period{min(joined.From, runs[end].From), max(joined.To, runs[end].To)}
	}
	*r = slices.Replace(runs, first, end, joined)
}

// Outages returns the gaps between the runs, and the one after the last if that is overdue at end. Times in which
// nobody listened, sorted by their start, neither begin an outage nor lengthen it. One that never ends, ends it.
func (r Runs) Outages(end int64, downtime []Period) (all Periods) {
	for i, run := range r {
		gap, last := Period{run.To, end}, i+1 == len(r)
		if !last {
			gap.To = r[i+1].From
		}
		outage, endless := Period{From: Never}, last
		listened := func(from, to int64) {
			if to-from > MaxBeatGap {
				outage = Period{min(outage.From, from), to}
			}
		}
		for _, down := range downtime {
			if down.To > gap.From && down.From < gap.To {
				listened(gap.From, down.From)
				gap.From, endless = down.To, endless && down.To != Never
			}
		}
		if listened(gap.From, gap.To); outage.From == Never {
			continue
		} else if endless {
			outage.To = Never
		}
		all = append(all, outage)
	}
	return all
}
