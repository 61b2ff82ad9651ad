package store

import (
	"context"
	"time"

	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
)

const (
	// downAfter is the longest time without a sign that the centre listened. Heartbeats are closer than that.
	downAfter = 45_000
	// clockStep is how often an idle centre writes its clock.
	clockStep = 5000
)

// listenedUntil moves the clock on.
func (w *writer) listenedUntil(ms int64) {
	if ms = min(ms, w.now); w.clock > 0 && ms-w.clock > downAfter {
		w.exec(`INSERT INTO downtime VALUES (NULL, $1, $2)`, w.clock, ms)
	}
	w.clock = max(w.clock, ms)
}

// Tick applies the rules that go by time, and makes the notices that are due. caughtUp says that
// the stream is taking messages and none waits in it.
func (s *Store) Tick(ctx context.Context, now time.Time, caughtUp bool) error {
	return s.write(ctx, now, func(w *writer) {
		if caughtUp && w.now-w.clock >= clockStep {
			w.listenedUntil(w.now)
		}
		w.judge()
		// While the centre is behind, what looks open may be over.
		if w.now-w.clock < downAfter {
			w.announce()
		}
	})
}

// judge brings the incidents up to the clock.
func (w *writer) judge() {
	lastBeats, overdue := map[string]int64{}, []string{}
	var site string
	var state SiteState
	var lastBeat int64
	for range w.query(`SELECT site, state, coalesce(last_heartbeat, 0) FROM quality_sites`).each(&site, &state, &lastBeat) {
		if lastBeats[site] = lastBeat; (state == SiteUp || state == SiteProblem) && w.clock-lastBeat > timeline.MaxBeatGap {
			overdue = append(overdue, site)
		}
	}
	for _, site := range overdue {
		w.findSite(site, w.readContact(site, timeline.Never))
	}
	w.closeDegradations()
	w.openSilences(lastBeats)
	w.closeRemoved()
	for u, from := range w.regroup {
		w.findUnit(u, from)
	}
	clear(w.regroup)
}
