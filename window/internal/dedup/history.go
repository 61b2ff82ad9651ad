// Package dedup knows which of a stream's samples a result has counted already. It does no I/O.
package dedup

import (
	"cmp"
	"slices"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// History is what a stream's reported windows leave behind, so that repeats are known after closing.
//
// It is stored as a small summary, which every close rewrites, and a list with an entry for each window.
// A close adds to the list without reading it, unless its samples are not newer than all that it holds.
type History struct {
	summary
	// windows holds those that Load has read, and then those that Remember has added.
	windows []reported
	// dropped are stored entries that are damaged, or that a later one replaces.
	dropped []string
}

type summary struct {
	// newestID and newestStart bound what the list holds.
	newestID    telemetry.SampleID
	newestStart int64
	// total is how many samples have ever been remembered.
	total int64
	trend []Point
	// Spans are what running totals have covered.
	Spans telemetry.Spans
}

// Counted is a sample that a result holds.
type Counted struct {
	ID telemetry.SampleID
	// Reading is its fingerprint, or 0 to stand for any.
	Reading uint16
}

// Repeats reports whether both are the same sample.
func (c Counted) Repeats(other Counted) bool {
	return c.ID == other.ID && (c.Reading == other.Reading || c.Reading == 0 || other.Reading == 0)
}

// reported is a window that has had a result, with its samples in order of id.
type reported struct {
	telemetry.Bounds
	samples []Counted
	// total is the summary's, just after this window was remembered.
	total int64
	// entry is empty until the window is stored.
	entry string
}

func (w *reported) newest() telemetry.SampleID { return w.samples[len(w.samples)-1].ID }

// Total is how many samples have ever been remembered. Each entry begins with the total that it brought about.
func (h *History) Total() int64 { return h.total }

// MayHold reports whether the list has to be loaded to tell if a timestamp has been counted.
func (h *History) MayHold(id telemetry.SampleID) bool { return id > 0 && id <= h.newestID }

// NeedsList reports whether the list has to be loaded to close a window whose earliest timestamp is given, or is 0 for none.
func (h *History) NeedsList(b telemetry.Bounds, earliest telemetry.SampleID) bool {
	return h.total > 0 && b.Start <= h.newestStart || h.MayHold(earliest)
}

// Holds reports whether a sample has been counted.
func (h *History) Holds(sample Counted) bool {
	for i := range h.windows {
		if w := &h.windows[i]; sample.ID <= w.newest() && sample.ID >= w.samples[0].ID {
			at, _ := slices.BinarySearchFunc(w.samples, sample, byID)
			for ; at < len(w.samples) && w.samples[at].ID == sample.ID; at++ {
				if w.samples[at].Repeats(sample) {
					return true
				}
			}
		}
	}
	return false
}

func byID(a, b Counted) int { return cmp.Compare(a.ID, b.ID) }

// Remember adds a result's samples, in order of id, and reports whether its window had been reported before.
// The results of one window are kept together, so that a window is remembered whole or not at all.
func (h *History) Remember(b telemetry.Bounds, samples []Counted) (late bool) {
	h.total += int64(len(samples))
	if i := slices.IndexFunc(h.windows, func(w reported) bool { return w.Bounds == b }); i >= 0 {
		samples, late = slices.Concat(samples, h.windows[i].samples), true
		slices.SortFunc(samples, byID)
		if entry := h.windows[i].entry; entry != "" {
			h.dropped = append(h.dropped, entry)
		}
		h.windows = slices.Delete(h.windows, i, i+1)
	}
	h.add(reported{Bounds: b, samples: samples, total: h.total})
	return late
}

func (h *History) add(w reported) {
	h.windows = append(h.windows, w)
	h.newestID, h.newestStart, h.total = max(h.newestID, w.newest()), max(h.newestStart, w.Start), max(h.total, w.total)
}
