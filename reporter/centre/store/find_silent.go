package store

import (
	"github.com/streamgauge/streamgauge/reporter/centre/incident"
	"github.com/streamgauge/streamgauge/reporter/centre/ranking"
	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

func (b *batch) addEvent(r *telemetry.Record) {
	s := b.streamOf(r)
	var label ranking.Label
	if b.query(`SELECT name, unit_id, labelled FROM streams WHERE id = $1`, s.id).one(&label.Name, &label.UnitID, &label.At); label.Take(r) {
		b.exec(`UPDATE streams SET name = $2, unit_id = $3, labelled = $4 WHERE id = $1`, s.id, label.Name, label.UnitID, label.At)
	}
	if b.exec(`INSERT INTO events VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`, s.id, r.Time, string(r.Type), r.LastSeen, r.UnitID) == 0 {
		b.Repeats++
		return
	}
	b.Events++
	c := b.changesOf(s)
	if c.eventsFrom = min(c.eventsFrom, r.Time); r.LastSeen > 0 {
		c.eventsFrom = min(c.eventsFrom, r.LastSeen)
	}
	if r.UnitID != "" {
		_, moved := b.seriesOf(s, r.UnitID, 0, r.Time)
		c.moved = c.moved || moved
	}
	// Whether it is retired decides the size of its units.
	var unitID string
	for range b.query(`SELECT unit_id FROM series WHERE stream = $1 AND EXISTS (SELECT 1 FROM events WHERE stream = $1 AND type = 'retired')`, s.id).each(&unitID) {
		b.touchUnit(s.site, unitID, r.Time)
	}
}

// findSilences looks again at the streams that have new events, a result in a silence that no event has ended, or news of their unit.
func (b *batch) findSilences() {
	byID, moved := map[int64]*streamChanges{}, []int64{}
	for s, c := range b.changes {
		if byID[s.id] = c; c.moved {
			moved = append(moved, s.id)
		}
	}
	var id int64
	var silence timeline.Period
	for range b.query(`SELECT stream, started, ended FROM incidents WHERE guessed`).each(&id, &silence.From, &silence.To) {
		if c := byID[id]; c != nil && c.last > silence.From && c.first < silence.To {
			c.eventsFrom = min(c.eventsFrom, silence.From)
		}
	}
	for _, id := range b.query(`SELECT DISTINCT stream FROM incidents WHERE stream IN LIST($1) AND kind = 'silent'`, moved).numbers() {
		byID[id].eventsFrom = 0
	}
	for s, c := range b.changes {
		if c.eventsFrom != timeline.Never {
			b.findSilence(s, c.eventsFrom)
		}
	}
}

// findSilence pairs a stream's events again, from the last one before a time that ended a silence.
func (w *writer) findSilence(s *stream, changed int64) {
	var from int64
	w.query(`SELECT ended FROM incidents WHERE stream = $1 AND kind = 'silent' AND ended < $2 AND NOT guessed ORDER BY ended DESC LIMIT 1`, s.id, changed).one(&from)
	var changes []timeline.Change
	var c timeline.Change
	for range w.query(`SELECT at, last_seen, type, unit_id FROM events WHERE stream = $1 AND at > $2`, s.id, from).each(&c.At, &c.LastSeen, &c.Type, &c.UnitID) {
		changes = append(changes, c)
	}
	old := w.incidents(`stream = $1 AND kind = 'silent' AND ended > $2`, s.id, from)
	var found []finding
	for _, silence := range timeline.Silences(changes, func(ms int64) int64 { return w.heardAfter(s.id, ms) }) {
		if silence.UnitID == "" { // The first release's events name none.
			w.query(`SELECT unit_id FROM series WHERE stream = $1 AND unit_id <> '' AND since <= $2 ORDER BY since DESC LIMIT 1`, s.id, silence.From+joinSlack).one(&silence.UnitID)
		}
		f := finding{
			id: incident.ID(incident.Silent, w.firstName(s.site), string(s.Key()), silence.From), kind: incident.Silent, site: s.site, unitID: silence.UnitID, stream: s.id,
			Period: silence.Period, guessed: !silence.Confirmed, peak: noPeak, windowMs: incident.SilentWindowMs,
		}
		// The gateway's own word is enough to show it. Otherwise openSilences does, in time.
		known := f.To
		if f.isOpen() {
			known = f.From
			for _, c := range changes {
				if c.Type == telemetry.EventSilent {
					known = max(known, c.At)
				}
			}
		}
		f.shown = known-f.From > incident.SilentAfter
		for _, o := range old {
			f.shown = f.shown || f.isOpen() && o.isOpen() && o.shown && o.From >= f.From
		}
		found = append(found, f)
	}
	w.replace(old, found)
}

// openSilences shows those that have lasted long enough, as far as their site has been heard.
func (w *writer) openSilences(lastBeats map[string]int64) {
	for _, row := range w.incidents(`ended = NEVER AND NOT shown AND started < $1`, w.clock-incident.SilentAfter) {
		if shown := row.finding; incident.HeardUntil(lastBeats[row.site], w.clock)-row.From > incident.SilentAfter {
			shown.shown = true
			w.save(&row, shown)
		}
	}
}
