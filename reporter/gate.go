package reporter

import (
	"context"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// gate puts the backoff on the link rather than on each message: while deliveries fail, it lets
// through only a probe now and then.
type gate struct {
	mu        sync.Mutex
	cause     error // nil while open
	nextProbe time.Time
	backoff   backoff.ExponentialBackOff
	opened    chan struct{}
}

func newGate() *gate {
	return &gate{
		opened: make(chan struct{}, 1),
		// With the jitter, waits run from 1 s to 15 s.
		backoff: backoff.ExponentialBackOff{
			InitialInterval: 1250 * time.Millisecond, MaxInterval: 12500 * time.Millisecond,
			Multiplier: 2, RandomizationFactor: 0.2,
		},
	}
}

// admit returns how many of n messages may be sent now.
func (g *gate) admit(n int) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.cause == nil:
		return n
	case time.Now().Before(g.nextProbe):
		return 0
	}
	return min(n, 1)
}

// wait blocks until a message may be sent, or ctx ends.
func (g *gate) wait(ctx context.Context) {
	for g.admit(1) == 0 && ctx.Err() == nil {
		g.mu.Lock()
		probe := time.After(time.Until(g.nextProbe))
		g.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-probe:
		case <-g.opened:
		}
	}
}

func (g *gate) open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.cause = nil
	signal(g.opened)
}

func (g *gate) shut(cause error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.cause == nil {
		g.backoff.Reset()
	}
	g.cause, g.nextProbe = cause, time.Now().Add(g.backoff.NextBackOff())
}

func (g *gate) problem() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.cause
}
