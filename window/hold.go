package window

import (
	"math"
	"sync"
	"time"
)

const (
	// backlogWait is how long windows that were open during an outage wait for devices to reconnect.
	backlogWait = 5 * time.Second
	// They wait on until no sample from the outage has come for backlogPause, up to longestHold.
	backlogPause = 2 * time.Second
	longestHold  = 30 * time.Second
)

// hold keeps an outage from splitting windows, and from making every stream look silent.
type hold struct {
	mu       sync.Mutex
	intakeUp bool
	// changed is when intake last went away, or anything came back.
	changed time.Time
	// until is when the windows that were open at changed may close.
	until time.Time
	// refused is when a sample last could not be stored.
	refused time.Time
}

func (h *hold) init() { h.changed = time.Now() }

// SetIntake tells the store whether samples can reach it. It starts with false.
func (s *Store) SetIntake(up bool) {
	h := &s.hold
	h.mu.Lock()
	defer h.mu.Unlock()
	if up != h.intakeUp {
		h.intakeUp, h.changed = up, time.Now()
		h.extend(backlogWait)
	}
}

func (h *hold) comeBack(wait time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.changed = time.Now()
	h.extend(wait)
}

func (h *hold) extend(wait time.Duration) {
	if until := time.Now().Add(wait); until.After(h.until) {
		h.until = until
	}
}

// stored notes the age of the oldest sample in a commit.
func (h *hold) stored(age time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	back := time.Since(h.changed)
	if time.Now().Before(h.until) && age > back+time.Second {
		h.extend(min(backlogPause, longestHold-back))
	}
}

func (h *hold) refuse() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refused = time.Now()
}

// steadyFor is how long every sample that was sent has been able to reach Redis.
func (h *hold) steadyFor() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.intakeUp {
		return 0
	}
	return min(time.Since(h.changed), time.Since(h.refused))
}

const unheld = math.MinInt64

// earliestClosable returns the earliest deadline that is not held, or unheld when none is.
func (s *Store) earliestClosable() int64 {
	if s.clock.age() > awayAfter {
		return math.MaxInt64
	}
	h := &s.hold
	h.mu.Lock()
	defer h.mu.Unlock()
	since := time.Since(h.changed)
	if time.Now().Before(h.until) || !h.intakeUp && since < longestHold {
		// Windows opened since the change are not held. The margin covers the rounding of both clocks.
		const margin = 20
		return s.clock.now() - since.Milliseconds() + s.cfg.ttl() - margin
	}
	return unheld
}

func (h *hold) sinceChange() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	return time.Since(h.changed)
}
