package store

import (
	"github.com/streamgauge/streamgauge/reporter/centre/incident"
	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

type unit struct{ site, id string }

// joinSlack is how long after a time a stream may first be heard of, and yet count as in its unit then.
const joinSlack = 2 * minute

func (w *writer) touchUnit(site, unitID string, at int64) {
	if from, touched := w.regroup[unit{site, unitID}]; unitID != "" && (!touched || at < from) {
		w.regroup[unit{site, unitID}] = at
	}
}

// unitSeries selects the series of the site $1 and the unit $2, as m.
const unitSeries = `series m CROSS JOIN streams st WHERE m.unit_id <> '' AND m.unit_id = $2 AND st.id = m.stream AND st.site = $1`

// sizeAt returns a function that counts a unit's streams at the start of a time's minute: those that
// have been heard of in it, and have not moved to another or been retired.
func (t *tx) sizeAt(u unit) func(ms int64) int {
	sizes := map[int64]int{}
	return func(ms int64) int {
		at := floor(ms, minute)
		size, known := sizes[at]
		if !known {
			t.query(`SELECT count(DISTINCT m.stream) FROM `+unitSeries+` AND m.since <= $4
				AND NOT EXISTS (SELECT 1 FROM series o WHERE o.stream = m.stream AND o.unit_id NOT IN ('', m.unit_id) AND o.since > m.since AND o.since <= $4)
				AND coalesce((SELECT type FROM events e WHERE e.stream = m.stream AND e.at <= $3 ORDER BY e.at DESC, e.type DESC LIMIT 1), '') <> 'retired'`,
				u.site, u.id, at, at+minute+joinSlack).one(&size)
			sizes[at] = size
		}
		return size
	}
}

// findUnit groups a unit's incidents again, from as far back as one that starts at a time can bear on.
func (w *writer) findUnit(u unit, changed int64) {
	var longest int64
	w.query(`SELECT coalesce(max(m.window_ms), 0) FROM `+unitSeries, u.site, u.id).one(&longest)
	from := changed - incident.UnitReach*max(longest, incident.SilentWindowMs)
	w.query(`SELECT coalesce(min(started), $3) FROM incidents WHERE stream = 0 AND kind = 'unit' AND ended >= $3 AND site = $1 AND unit_id = $2 AND started < $3`,
		u.site, u.id, from).one(&from)

	var old, parts []incidentRow
	var onsets []incident.Onset
	for _, row := range w.incidents(`site = $1 AND unit_id = $2 AND started >= $3 AND shown`, u.site, u.id, from) {
		if row.kind == incident.Unit {
			old = append(old, row)
		} else {
			parts, onsets = append(parts, row), append(onsets, incident.Onset{Stream: row.stream, Start: row.From, WindowMs: row.windowMs})
		}
	}
	var found []finding
	partOf := make([]string, len(parts))
	for _, group := range incident.Groups(onsets, w.sizeAt(u)) {
		start, streams := onsets[group.First].Start, map[int64]bool{}
		f := finding{
			id: incident.ID(incident.Unit, w.firstName(u.site), telemetry.Escape(u.id), start), kind: incident.Unit, site: u.site, unitID: u.id,
			Period: timeline.Period{From: start}, shown: true, peak: noPeak,
		}
		for i := group.First; i < group.End; i++ {
			f.To, f.peak, partOf[i], streams[parts[i].stream] = max(f.To, parts[i].To), max(f.peak, parts[i].peak), f.id, true
		}
		f.parts = int64(len(streams))
		found = append(found, f)
	}
	w.replace(old, found)
	for i, part := range parts {
		if part.partOf != partOf[i] {
			w.exec(`UPDATE incidents SET part_of = $2 WHERE n = $1`, part.n, partOf[i])
		}
	}
}

// mayJoinUnit reports whether it is too soon to tell that a stream's open incident is not its unit's.
func (w *writer) mayJoinUnit(row *incidentRow) bool {
	// The others may begin up to two windows later, and then take up to five to open.
	const delivery = 10_000
	age, reach := w.clock-delivery-row.From, incident.UnitReach*row.windowMs
	if row.stream == 0 || row.unitID == "" || age >= reach+incident.Reach*row.windowMs {
		return false
	}
	size := w.sizeAt(unit{row.site, row.unitID})(row.From)
	if age < reach+row.windowMs {
		return size >= incident.MinUnit
	}
	var suspects int
	w.query(`SELECT count(DISTINCT m.stream) FROM `+unitSeries+` AND (
		EXISTS (SELECT 1 FROM results WHERE stream = m.stream AND window_start BETWEEN $3 AND $4 AND degraded_count >= (sample_count + 9) / 10) OR
		EXISTS (SELECT 1 FROM incidents WHERE stream = m.stream AND kind = 'silent' AND ended = NEVER AND started BETWEEN $3 AND $4))`,
		row.site, row.unitID, row.From-reach, row.From+reach).one(&suspects)
	return incident.Shared(suspects, func() int { return size })
}
