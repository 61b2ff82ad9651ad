package window

import (
	"sync"
	"time"
)

const (
	// backlogWait is how long windows that were open during an outage wait for devices to reconnect.
	backlogWait = 5 * time.Second
	// They wait on until no sample from the outage has come for backlogPause, up to longestGrace.
	backlogPause = 2 * time.Second
	longestGrace = 30 * time.Second
)

// outageGrace keeps an outage from splitting windows, and from making every stream look silent.
type outageGrace struct {
	now func() time.Time

	mu       sync.Mutex
	intakeUp bool
	// changed is when intake last went away, or anything came back.
	changed time.Time
	// until is when the windows that were open at changed may close.
	until time.Time
	// began is since when windows have waited without a break, less the time that Redis was away.
	began time.Time
	// refused is when a sample last could not be stored.
	refused time.Time
}

func newOutageGrace(now func() time.Time) *outageGrace {
	return &outageGrace{now: now, changed: now(), began: now()}
}

func (g *outageGrace) setIntake(up bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if up != g.intakeUp {
		g.change(0, backlogWait)
		g.intakeUp = up
	}
}

// resumed notes the end of a time in which no window could close, and makes the open ones wait.
func (g *outageGrace) resumed(away, wait time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.change(away, wait)
}

// restart makes the open windows wait for the whole of a time, however overdue they seem.
func (g *outageGrace) restart(wait time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.change(0, wait)
	g.began = g.now().Add(max(wait-longestGrace, 0))
}

func (g *outageGrace) change(away, wait time.Duration) {
	if left := g.now().Add(-away); g.waiting(left) && left.After(g.began) {
		g.began = g.began.Add(away)
	} else if g.began.Before(g.now()) {
		g.began = g.now()
	}
	g.changed = g.now()
	g.extend(wait)
}

func (g *outageGrace) extend(wait time.Duration) {
	if until := g.now().Add(wait); until.After(g.until) {
		g.until = until
	}
}

// stored notes the age of the oldest sample in a commit.
func (g *outageGrace) stored(age time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if back := g.now().Sub(g.changed); g.now().Before(g.until) && age > back+time.Second {
		g.extend(min(backlogPause, longestGrace-back))
	}
}

func (g *outageGrace) refuse() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.refused = g.now()
}

// troubled is when samples last could not reach Redis, or could again.
func (g *outageGrace) troubled() time.Time { return g.now().Add(-g.steadyFor()) }

// steadyFor is how long every sample that was sent has been able to reach Redis.
func (g *outageGrace) steadyFor() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.intakeUp {
		return 0
	}
	return min(g.now().Sub(g.changed), g.now().Sub(g.refused))
}

// active returns how long ago things last changed, and whether the windows that were open then still wait.
func (g *outageGrace) active() (since time.Duration, waiting bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.now().Sub(g.changed), g.waiting(g.now())
}

func (g *outageGrace) waiting(at time.Time) bool {
	return at.Before(g.until) || !g.intakeUp && at.Sub(g.changed) < longestGrace
}

// spent reports whether one outage has followed another for so long that a window which is
// longestGrace overdue waits no more.
func (g *outageGrace) spent() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.waiting(g.now()) && g.now().Sub(g.began) >= longestGrace
}
