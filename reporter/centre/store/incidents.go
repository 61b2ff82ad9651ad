package store

import (
	"cmp"
	"slices"

	"github.com/streamgauge/streamgauge/reporter/centre/incident"
	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
)

// finding is what the rules say of an incident. The schema describes each field.
type finding struct {
	id, site, unitID string
	kind             incident.Kind
	stream           int64
	timeline.Period
	shown, guessed                     bool
	peak                               float64
	windowMs, lastBad, closesAt, parts int64
	problems                           string
}

// noPeak is that of an incident without bad windows.
const noPeak = -1

// incidentRow is a finding, and what has been done about it.
type incidentRow struct {
	finding
	n              int64
	partOf, toldAs string
	told           incident.News
	changed        int64
}

func (f *finding) isOpen() bool { return f.To == timeline.Never }

// incidents returns those that meet a condition, in order of start.
func (t *tx) incidents(where string, args ...any) (all []incidentRow) {
	var r incidentRow
	for range t.query(`SELECT n, id, kind, site, unit_id, stream, started, ended, shown, guessed, peak, window_ms, last_bad, closes_at, parts, problems,
		part_of, told, told_as, changed FROM incidents WHERE `+where, args...).each(&r.n, &r.id, &r.kind, &r.site, &r.unitID, &r.stream, &r.From, &r.To,
		&r.shown, &r.guessed, &r.peak, &r.windowMs, &r.lastBad, &r.closesAt, &r.parts, &r.problems, &r.partOf, &r.told, &r.toldAs, &r.changed) {
		all = append(all, r)
	}
	slices.SortFunc(all, func(a, b incidentRow) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.id, b.id)) })
	return all
}

// replace makes findings take the place of the incidents that were found before in the same span of the same
// stream, unit or site. One that has only grown or moved keeps its row, and so is not announced again.
func (w *writer) replace(old []incidentRow, found []finding) {
	// The latest first, so that of two parts of an open incident the open one goes on.
	for i, f := range slices.Backward(found) {
		var heir *incidentRow
		old = slices.DeleteFunc(old, func(o incidentRow) bool {
			goesOn := o.kind != incident.Unit && o.isOpen() && f.isOpen() && f.shown
			elsewhere := func(other finding) bool { return other.id == o.id && !goesOn }
			overlaps := o.From < f.To && f.From < o.To && (o.problems == "") == (f.problems == "")
			if o.id != f.id && (!overlaps || slices.ContainsFunc(found[:i], elsewhere)) {
				return false
			}
			if heir != nil && toldRank[heir.told] >= toldRank[o.told] {
				w.drop(o)
				return true
			}
			if heir != nil {
				w.drop(*heir)
			}
			heir = &o
			return true
		})
		w.save(heir, f)
	}
	for _, o := range old {
		w.drop(o)
	}
}

var toldRank = map[incident.News]int{incident.Closed: 1, incident.Opened: 2}

// save stores a finding in a row, or in a new one if that is nil.
func (w *writer) save(row *incidentRow, f finding) {
	if row != nil && row.finding == f {
		return
	}
	changed := w.now
	if row != nil && row.isOpen() == f.isOpen() && row.shown == f.shown {
		changed = row.changed
	}
	values := []any{f.id, f.unitID, f.From, f.To, f.shown, f.guessed, f.peak, f.windowMs, f.lastBad, f.closesAt, f.parts, f.problems, changed}
	if row == nil {
		w.exec(`INSERT INTO incidents (id, unit_id, started, ended, shown, guessed, peak, window_ms, last_bad, closes_at, parts, problems, changed,
			kind, site, stream, part_of, told, told_as) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, '', '', '')`,
			append(values, string(f.kind), f.site, f.stream)...)
		w.touch(&f)
		return
	}
	if row.told == incident.Opened && row.shown && !f.shown && !f.isOpen() {
		w.withdraw(*row)
		w.exec(`UPDATE incidents SET told = '' WHERE n = $1`, row.n)
	}
	w.exec(`UPDATE incidents SET id = $1, unit_id = $2, started = $3, ended = $4, shown = $5, guessed = $6, peak = $7, window_ms = $8, last_bad = $9,
		closes_at = $10, parts = $11, problems = $12, changed = $13, part_of = CASE WHEN unit_id = $2 AND $5 THEN part_of ELSE '' END WHERE n = $14`, append(values, row.n)...)
	if row.From != f.From || row.unitID != f.unitID || row.shown != f.shown || row.windowMs != f.windowMs || row.partOf != "" && (row.To != f.To || row.peak != f.peak) {
		w.touch(&row.finding)
		w.touch(&f)
	}
}

func (w *writer) drop(row incidentRow) {
	if row.told == incident.Opened {
		w.withdraw(row)
	}
	w.exec(`DELETE FROM incidents WHERE n = $1`, row.n)
	w.touch(&row.finding)
}

// touch notes that a stream's incident bears on its unit.
func (w *writer) touch(f *finding) {
	if f.stream != 0 && f.shown {
		w.touchUnit(f.site, f.unitID, f.From)
	}
}
