package dedup

import "github.com/streamgauge/streamgauge/window/telemetry"

// Filter tells which of a stream's samples are worth looking up in its History. It knows only what
// one gateway has seen, so it may miss a repeat, which closing then finds. Times are epoch ms.
type Filter struct {
	// newest and newestAhead are the latest timestamps seen that date a sample, and that are too far
	// ahead to. They say nothing until known is set.
	known               bool
	newest, newestAhead telemetry.SampleID
	// No sample of the window at freshStart can have been reported before freshUntil.
	freshStart, freshUntil int64
}

// MayRepeat notes a timestamp, and reports whether a result may have counted it already. The
// deadline is when its window would close, if this sample opened it.
func (f *Filter) MayRepeat(id telemetry.SampleID, farAhead bool, windowStart, now, deadline int64) bool {
	if farAhead {
		newer := id > f.newestAhead
		f.newestAhead = max(f.newestAhead, id)
		return !newer || !f.known
	}
	if f.known && windowStart > int64(f.newest) {
		f.freshStart, f.freshUntil = windowStart, deadline
	}
	newer := id > f.newest
	f.newest = max(f.newest, id)
	return !f.known || !newer && (windowStart != f.freshStart || now >= f.freshUntil)
}

// Learn takes in the stream's stored history.
func (f *Filter) Learn(h *History, now int64) {
	newest := h.newestID
	f.known, f.newestAhead = true, max(f.newestAhead, newest)
	if int64(newest) > now+telemetry.MaxAhead {
		// One wild timestamp must not make every later sample look like a repeat.
		newest = telemetry.SampleID(now)
	}
	f.newest = max(f.newest, newest)
}
