package store

import (
	"slices"
	"strings"

	"github.com/streamgauge/streamgauge/reporter/centre/incident"
	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
)

// contact is a site's runs of heartbeats from some time on.
type contact struct {
	all, troubled timeline.Runs
	// problems are those of the heartbeats that may begin a troubled run.
	problems map[int64]string
	// from is the start of the first run, or 0 if none is left out.
	from int64
}

// readContact leaves out the runs before the last one that began by a time.
func (t *tx) readContact(site string, at int64) contact {
	c := contact{problems: map[int64]string{}}
	t.query(`SELECT coalesce(max(first_beat), 0) FROM contact WHERE site = $1 AND troubled = false AND first_beat <= $2`, site, at).one(&c.from)
	var run timeline.Period
	var troubled bool
	var problems string
	for range t.query(`SELECT troubled, first_beat, last_beat, problems FROM contact WHERE site = $1 AND troubled IN (false, true) AND first_beat >= $2 ORDER BY first_beat`,
		site, c.from).each(&troubled, &run.From, &run.To, &problems) {
		if troubled {
			c.troubled, c.problems[run.From] = append(c.troubled, run), problems
		} else {
			c.all = append(c.all, run)
		}
	}
	return c
}

func (t *tx) readDowntime(site string, after int64) (all []timeline.Period) {
	var p timeline.Period
	for range t.query(`SELECT started, ended FROM downtime WHERE ended > $2 AND (site IS NULL OR site = $1) ORDER BY started`, site, after).each(&p.From, &p.To) {
		all = append(all, p)
	}
	return all
}

// beatClock dates a site's heartbeats. They are never queued, so one that is dated ahead of its
// arrival, or behind by as much as the one before, comes from a box whose clock is wrong.
type beatClock struct{ sent, arrived int64 }

func (c *beatClock) date(sent, arrived int64) int64 {
	if arrived == 0 {
		return sent
	}
	before, behind := *c, arrived-sent
	*c = beatClock{sent, arrived}
	drift := behind - (before.arrived - before.sent)
	if steady := sent-before.sent >= 20_000 && max(drift, -drift) < 10_000; behind < -minute || behind > minute && steady {
		return arrived
	}
	return sent
}

// maxProblems bounds, in characters, what is kept of a heartbeat's sentences.
const maxProblems = 2000

func joinProblems(problems []string) string {
	var lines []string
	for _, problem := range problems {
		if line := strings.Join(strings.Fields(problem), " "); line != "" {
			lines = append(lines, line)
		}
	}
	text := []rune(strings.Join(lines, "\n"))
	return string(text[:min(len(text), maxProblems)])
}

func splitProblems(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

func (b *batch) addBeats(site string, beats []Message) {
	b.knowSite(site)
	var clock beatClock
	var removed, before int64
	b.query(`SELECT beat_sent, beat_arrived, removed, last_beat FROM sites WHERE site = $1`, site).one(&clock.sent, &clock.arrived, &removed, &before)
	times := make([]int64, len(beats))
	for i, m := range beats {
		times[i] = clock.date(m.record.Time, m.arrived)
	}
	last := slices.Max(times)
	newest := beats[slices.Index(times, last)].record
	b.exec(`UPDATE sites SET beat_sent = $2, beat_arrived = $3 WHERE site = $1`, site, clock.sent, clock.arrived)
	b.exec(`UPDATE sites SET last_beat = $2, backlog = $3, streams = $4, silent_streams = $5, version = $6, problems = $7 WHERE site = $1 AND last_beat <= $2`,
		site, last, newest.Backlog, newest.Streams, newest.SilentStreams, joinProblems([]string{newest.Version}), joinProblems(newest.Problems))
	switch {
	case newest.Backlog > newest.Streams && b.now-last < oldAfter: // That is more than one window's results.
		b.backfills(site, incident.BeatInterval+quiet)
	case before > 0 && last-before > timeline.MaxBeatGap:
		b.backfills(site, quiet)
	}
	// One that was on its way does not bring a removed site back.
	if removed != 0 && last > removed+10_000 {
		b.restoreSite(site, last)
	}

	c := b.readContact(site, slices.Min(times)-timeline.MaxBeatGap-1)
	known := slices.Clone(c.all)
	for i, at := range times {
		if slices.ContainsFunc(known, func(run timeline.Period) bool { return run.From <= at && at <= run.To }) {
			b.Repeats++
		} else {
			b.Events++
		}
		c.all.Add(at)
		if problems := joinProblems(beats[i].record.Problems); problems != "" {
			c.troubled.Add(at)
			c.problems[at] = max(c.problems[at], problems)
		}
	}
	b.exec(`DELETE FROM contact WHERE site = $1 AND troubled IN (false, true) AND first_beat >= $2`, site, c.from)
	const insert = `INSERT INTO contact VALUES ($1, $2, $3, $4, $5)`
	for _, run := range c.all {
		b.exec(insert, site, false, run.From, run.To, "")
	}
	for _, run := range c.troubled {
		b.exec(insert, site, true, run.From, run.To, c.problems[run.From])
	}
	b.findSite(site, c)
}

func (w *writer) findSite(site string, c contact) {
	var found []finding
	add := func(p timeline.Period, about, problems string) {
		found = append(found, finding{
			id: incident.ID(incident.Site, w.firstName(site), about, p.From), kind: incident.Site, site: site, Period: p, shown: true, peak: noPeak, problems: problems,
		})
	}
	for _, outage := range c.all.Outages(w.clock, w.readDowntime(site, c.from)) {
		add(outage, "unheard", "")
	}
	for _, run := range c.troubled {
		add(incident.Troubled(run, c.all), "problem", c.problems[run.From])
	}
	// An outage that ended at the first run lies before what has been read.
	w.replace(w.incidents(`site = $1 AND unit_id = '' AND started >= $2 AND kind = 'site'`, site, c.from), found)
}
