package store

import (
	"context"
	"time"
)

// Retention says how long things are kept.
type Retention struct {
	// Windows is for single results. Rollups is for hours and days, events and incidents.
	Windows, Rollups time.Duration
}

const (
	// pruneStep is about how many rows one call deletes from a table, so that it holds no commit up for long.
	pruneStep = 30_000
	// keepNotices is how long a receiver may be down.
	keepNotices = 30 * day
)

// Prune deletes some of what has expired, and reports whether there is more.
func (s *Store) Prune(ctx context.Context, now time.Time, keep Retention) (more bool, err error) {
	err = s.write(ctx, now, func(w *writer) {
		w.windowsFrom = max(w.windowsFrom, floor(w.now-keep.Windows.Milliseconds(), hour))
		w.rollupsFrom = max(w.rollupsFrom, floor(w.now-keep.Rollups.Milliseconds(), day))
		for _, old := range []struct {
			table, where, time string
			before             int64
		}{
			{"results", "true", "window_start", w.windowsFrom}, {"rollups", "span = 10", "start", w.windowsFrom},
			{"rollups", "span = 60", "start", w.rollupsFrom}, {"rollups", "span = 1440", "start", w.rollupsFrom}, {"counted", "true", "hour", w.rollupsFrom},
		} {
			expired, last := " FROM "+old.table+" WHERE "+old.where+" AND "+old.time+" <= $1", old.before-1
			more = w.query("SELECT "+old.time+expired+" ORDER BY 1 LIMIT 1 OFFSET $2", last, pruneStep).one(&last) || more
			w.exec("DELETE"+expired, last)
		}
		if more {
			return
		}
		w.exec(`DELETE FROM incidents WHERE ended < $1`, w.rollupsFrom)
		w.exec(`DELETE FROM events WHERE stream IN (SELECT id FROM streams WHERE id NOT IN (SELECT stream FROM incidents WHERE ended = NEVER)) AND at < $1`, w.rollupsFrom)
		w.exec(`DELETE FROM contact WHERE last_beat < $1 AND last_beat < (SELECT last_beat FROM sites WHERE site = contact.site)`, w.rollupsFrom)
		w.exec(`DELETE FROM downtime WHERE ended < $1`, w.rollupsFrom)
		w.exec(`DELETE FROM mutes WHERE ends < $1`, w.now)
		w.exec(`DELETE FROM notices WHERE made < $1`, w.now-keepNotices)
	})
	return more, err
}
