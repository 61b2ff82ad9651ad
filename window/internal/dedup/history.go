// Package dedup knows which of a stream's samples a result has counted already. It does no I/O.
package dedup

import (
	"math"
	"slices"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// History is what a stream's reported windows leave behind, so that repeats are known after closing.
//
// It is stored in two parts. The small head is rewritten at every close. The large archive is read
// only for samples that are not newer than all it holds, and when the head spills into it.
type History struct {
	head    []reported
	archive []reported

	// archiveNewestID and archiveNewestStart bound what archive holds. They are kept with head.
	archiveNewestID    telemetry.SampleID
	archiveNewestStart int64

	// trend is the latest windows' means in hundredths of a percent, oldest first, and trendEnd is
	// the end of the last of them.
	trend    []uint16
	trendEnd int64

	// archiveLoaded and archiveChanged are not stored.
	archiveLoaded, archiveChanged bool
}

// reported is a window that has had a result, with the sorted ids of the samples counted in it.
type reported struct {
	telemetry.Bounds
	ids []telemetry.SampleID
}

const (
	// spillAt is the weight of head at which it moves to archive: about 400 bytes.
	spillAt     = 400
	trendLength = 30
)

// NeedsArchive reports whether closing a window of these sorted ids takes the archive as well.
func (h *History) NeedsArchive(b telemetry.Bounds, ids []telemetry.SampleID) bool {
	firstTimestamp, _ := slices.BinarySearch(ids, 1)
	return b.Start <= h.archiveNewestStart || h.headWeight() >= spillAt ||
		firstTimestamp < len(ids) && ids[firstTimestamp] <= h.archiveNewestID
}

// headWeight is roughly the packed size of head, in bytes.
func (h *History) headWeight() (weight int) {
	for _, w := range h.head {
		weight += 8 + len(w.ids)
	}
	return weight
}

// Unreported removes from sorted ids those that have been counted.
func (h *History) Unreported(ids []telemetry.SampleID) []telemetry.SampleID {
	for _, windows := range [][]reported{h.head, h.archive} {
		for _, w := range windows {
			if len(ids) > 0 && ids[0] <= w.ids[len(w.ids)-1] && ids[len(ids)-1] >= w.ids[0] {
				ids = slices.DeleteFunc(ids, func(id telemetry.SampleID) bool {
					_, counted := slices.BinarySearch(w.ids, id)
					return counted
				})
			}
		}
	}
	return ids
}

// newest returns the latest timestamp that is remembered.
func (h *History) newest() telemetry.SampleID {
	newest := h.archiveNewestID
	for _, w := range h.head {
		newest = max(newest, w.ids[len(w.ids)-1])
	}
	return newest
}

// Remember adds a result's sorted ids, and reports whether its window had been reported before.
// The results of one window are kept together, so that a window is remembered whole or not at all.
func (h *History) Remember(b telemetry.Bounds, ids []telemetry.SampleID) (late bool) {
	same := func(w reported) bool { return w.Bounds == b }
	for _, windows := range []*[]reported{&h.head, &h.archive} {
		if i := slices.IndexFunc(*windows, same); i >= 0 {
			ids = slices.Concat(ids, (*windows)[i].ids)
			slices.Sort(ids)
			*windows = slices.Delete(*windows, i, i+1)
			late, h.archiveChanged = true, h.archiveChanged || windows == &h.archive
		}
	}
	h.head = append(h.head, reported{b, ids})
	return late
}

// Plot adds a result to the trend, unless it is for an earlier time.
func (h *History) Plot(r *telemetry.Result) {
	if r.WindowEnd > h.trendEnd {
		h.trend = append(h.trend, uint16(math.Round(r.LostRate*100)))
		h.trend, h.trendEnd = h.trend[max(0, len(h.trend)-trendLength):], r.WindowEnd
	}
}

// Spill moves a heavy head into archive, and forgets the oldest windows beyond keep samples. It runs
// before new windows are remembered, so that those stay in head until the stream's next close.
func (h *History) Spill(keep int) {
	if !h.archiveLoaded || h.headWeight() < spillAt {
		return
	}
	for _, w := range h.head {
		// A serial can only come again when a commit is retried, which is long over by now.
		firstTimestamp, _ := slices.BinarySearch(w.ids, 1)
		if w.ids = w.ids[firstTimestamp:]; len(w.ids) > 0 {
			h.archive = append(h.archive, w)
		}
	}
	h.head, h.archiveChanged = nil, true

	h.archiveNewestID, h.archiveNewestStart = 0, 0
	oldest := len(h.archive)
	for kept := 0; oldest > 0 && kept < keep; {
		oldest--
		w := h.archive[oldest]
		kept += len(w.ids)
		h.archiveNewestID, h.archiveNewestStart = max(h.archiveNewestID, w.ids[len(w.ids)-1]), max(h.archiveNewestStart, w.Start)
	}
	h.archive = h.archive[oldest:]
}
