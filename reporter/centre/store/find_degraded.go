package store

import (
	"slices"

	"github.com/streamgauge/streamgauge/reporter/centre/incident"
	"github.com/streamgauge/streamgauge/reporter/centre/ranking"
	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
)

func (b *batch) findDegradations() {
	for s, c := range b.changes {
		if c.windowsFrom != timeline.Never {
			b.findDegradation(s, c.windowsFrom, c.late)
		}
	}
}

// findDegradation applies the rule to a stream's windows from a time on. An incident that began before stands
// and may grow, so that a long one is not read again at each window.
func (w *writer) findDegradation(s *stream, from int64, late []int64) {
	old, windows := w.incidents(`stream = $1 AND kind = 'degraded' AND ended > $2`, s.id, from), w.badWindows(s.id, from)
	var settled []incident.Span
	for _, o := range old {
		cleared := func(start int64) bool {
			return start < o.lastBad && !slices.ContainsFunc(windows, func(w ranking.Totals) bool { return w.Newest.From == start && incident.IsBad(&w) })
		}
		switch {
		case o.From >= max(from, w.windowsFrom):
		case o.From >= w.windowsFrom && slices.ContainsFunc(late, cleared):
			// Late samples may have made one of its windows good, and so split it or lowered its peak.
			w.findDegradation(s, o.From, nil)
			return
		default:
			settled = append(settled, incident.Span{Period: timeline.Period{From: o.From, To: o.lastBad}, Peak: o.peak, WindowMs: o.windowMs, UnitID: o.unitID})
		}
	}
	var found []finding
	for _, span := range incident.Degradations(windows, settled) {
		f := finding{
			id: incident.ID(incident.Degraded, w.firstName(s.site), string(s.Key()), span.From), kind: incident.Degraded, site: s.site, unitID: span.UnitID, stream: s.id,
			Period: span.Period, shown: true, peak: span.Peak, windowMs: span.WindowMs, lastBad: span.To, closesAt: span.ClosesAt(w.clock),
		}
		if i := slices.IndexFunc(old, func(o incidentRow) bool { return o.lastBad == f.lastBad }); i >= 0 {
			f.To, f.closesAt = old[i].To, old[i].closesAt
		} else if f.closesAt > w.clock {
			f.To = timeline.Never
		}
		found = append(found, f)
	}
	w.replace(old, found)
}

// badWindows returns the windows that have a bad result, with all their results. No other can be bad.
func (t *tx) badWindows(stream, from int64) (windows []ranking.Totals) {
	var one ranking.Totals
	for range t.query(`SELECT r.window_start, r.window_start + s.window_ms, s.unit_id, r.sample_count, r.degraded_count, r.severe_count, r.lost_rate_max
		FROM results r JOIN series s ON s.id = r.series WHERE r.stream = $1 AND r.window_start IN (
			SELECT window_start FROM results WHERE stream = $1 AND window_start >= $2 AND degraded_count >= (sample_count + 9) / 10)
		ORDER BY r.window_start`, stream, from).each(&one.Newest.From, &one.Newest.To, &one.UnitID, &one.Samples, &one.Degraded, &one.Severe, &one.Worst) {
		if n := len(windows) - 1; n >= 0 && windows[n].Newest.From == one.Newest.From {
			windows[n].Add(one)
		} else {
			windows = append(windows, one)
		}
	}
	return windows
}

// closeDegradations closes those after which enough windows are missing by now, or known to be good.
func (w *writer) closeDegradations() {
	for _, row := range w.incidents(`ended = NEVER AND kind = 'degraded' AND (closes_at <= $1 OR EXISTS (
		SELECT 1 FROM series s CROSS JOIN rollups r WHERE s.stream = incidents.stream AND r.span = 1440 AND r.series = s.id
			AND r.start = (incidents.last_bad + $2 * incidents.window_ms) / 86400000 * 86400000 AND r.newest >= incidents.last_bad + $2 * incidents.window_ms))`,
		w.clock, int64(incident.Reach-1)) {
		closed := row.finding
		closed.To = closed.lastBad
		w.save(&row, closed)
	}
}
