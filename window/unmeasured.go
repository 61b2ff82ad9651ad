package window

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// unmeasuredStreams holds when each last sent a sample without a reading, if it has sent no other for a while.
// Redis is told nothing of such samples, so this is only what this gateway has heard.
type unmeasuredStreams struct {
	mu   sync.Mutex
	last map[telemetry.Stream]time.Time
}

// note takes every admitted sample, and locks only for those that are not measured and the first after them.
func (u *unmeasuredStreams) note(t *tracked, measured bool, now time.Time, cfg *Config) {
	if measured {
		t.measured = now
	}
	was := t.unmeasured
	if t.unmeasured = now.Sub(t.measured) > cfg.StaleAfter(); !t.unmeasured && !was {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.last[t.stream] = now; !t.unmeasured {
		delete(u.last, t.stream)
	}
}

func (u *unmeasuredStreams) forgetBefore(limit time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.last, func(_ telemetry.Stream, last time.Time) bool { return last.Before(limit) })
}

// Unmeasured returns the streams that report to this gateway, but only that their loss is not measured.
func (s *Store) Unmeasured() []telemetry.Stream {
	u := &s.adder.unmeasured
	u.forgetBefore(s.cfg.Now().Add(-s.cfg.SilentAfter))
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Collect(maps.Keys(u.last))
}
