package window

import (
	"math"
	"slices"
)

// memory is what a stream's reported windows leave behind, so that repeats are known after closing.
//
// It is kept in two keys. The small one, recent, is rewritten at every close. The large one, past,
// is read only for samples that are not newer than all it holds, and when recent spills into it.
type memory struct {
	recent []reported
	past   []reported

	// pastNewestID and pastNewestStart bound what past holds. They are kept with recent.
	pastNewestID    sampleID
	pastNewestStart int64

	// trend is the latest windows' means in hundredths of a percent, oldest first, and trendEnd is
	// the end of the last of them.
	trend    []uint16
	trendEnd int64

	// pastLoaded and pastChanged are not stored.
	pastLoaded, pastChanged bool
}

// reported is a window that has had a result, with the sorted ids of the samples counted in it.
type reported struct {
	bounds
	ids []sampleID
}

const (
	// spillAt is the weight of recent at which it moves to past: about 400 bytes.
	spillAt     = 400
	trendLength = 30
)

// needsPast reports whether closing a window of these sorted ids takes the past as well.
func (m *memory) needsPast(b bounds, ids []sampleID) bool {
	firstTimestamp, _ := slices.BinarySearch(ids, 1)
	return b.start <= m.pastNewestStart || m.recentWeight() >= spillAt ||
		firstTimestamp < len(ids) && ids[firstTimestamp] <= m.pastNewestID
}

// recentWeight is roughly the packed size of recent, in bytes.
func (m *memory) recentWeight() (weight int) {
	for _, w := range m.recent {
		weight += 8 + len(w.ids)
	}
	return weight
}

// unreported removes from sorted ids those that have been counted.
func (m *memory) unreported(ids []sampleID) []sampleID {
	for _, windows := range [][]reported{m.recent, m.past} {
		for _, w := range windows {
			if len(ids) > 0 && ids[0] <= w.ids[len(w.ids)-1] && ids[len(ids)-1] >= w.ids[0] {
				ids = slices.DeleteFunc(ids, func(id sampleID) bool {
					_, counted := slices.BinarySearch(w.ids, id)
					return counted
				})
			}
		}
	}
	return ids
}

// newest returns the latest timestamp that is remembered.
func (m *memory) newest() sampleID {
	newest := m.pastNewestID
	for _, w := range m.recent {
		newest = max(newest, w.ids[len(w.ids)-1])
	}
	return newest
}

// remember adds a result's sorted ids, and reports whether its window had been reported before.
// The results of one window are kept together, so that a window is remembered whole or not at all.
func (m *memory) remember(b bounds, ids []sampleID) (late bool) {
	same := func(w reported) bool { return w.bounds == b }
	for _, windows := range []*[]reported{&m.recent, &m.past} {
		if i := slices.IndexFunc(*windows, same); i >= 0 {
			ids = slices.Concat(ids, (*windows)[i].ids)
			slices.Sort(ids)
			*windows = slices.Delete(*windows, i, i+1)
			late, m.pastChanged = true, m.pastChanged || windows == &m.past
		}
	}
	m.recent = append(m.recent, reported{b, ids})
	return late
}

// plot adds a result to the trend, unless it is for an earlier time.
func (m *memory) plot(r *Result) {
	if r.WindowEnd > m.trendEnd {
		m.trend = append(m.trend, uint16(math.Round(r.LostRate*100)))
		m.trend, m.trendEnd = m.trend[max(0, len(m.trend)-trendLength):], r.WindowEnd
	}
}

// spill moves a heavy recent into past, and forgets the oldest windows beyond keep samples. It runs
// before new windows are remembered, so that those stay in recent until the stream's next close.
func (m *memory) spill(keep int) {
	if !m.pastLoaded || m.recentWeight() < spillAt {
		return
	}
	for _, w := range m.recent {
		// A serial can only come again when a commit is retried, which is long over by now.
		firstTimestamp, _ := slices.BinarySearch(w.ids, 1)
		if w.ids = w.ids[firstTimestamp:]; len(w.ids) > 0 {
			m.past = append(m.past, w)
		}
	}
	m.recent, m.pastChanged = nil, true

	m.pastNewestID, m.pastNewestStart = 0, 0
	oldest := len(m.past)
	for kept := 0; oldest > 0 && kept < keep; {
		oldest--
		w := m.past[oldest]
		kept += len(w.ids)
		m.pastNewestID, m.pastNewestStart = max(m.pastNewestID, w.ids[len(w.ids)-1]), max(m.pastNewestStart, w.start)
	}
	m.past = m.past[oldest:]
}
