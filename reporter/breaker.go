package reporter

import (
	"context"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/streamgauge/streamgauge/delay/wake"
)

// breaker is a circuit breaker. It puts the backoff on the link rather than on each message: while
// deliveries fail, it lets through only a probe now and then.
type breaker struct {
	mu        sync.Mutex
	cause     error // nil while deliveries work
	nextProbe time.Time
	backoff   backoff.ExponentialBackOff
	wasReset  wake.Signal
}

func newBreaker() *breaker {
	return &breaker{
		wasReset: wake.New(),
		// With the jitter, waits run from 1 s to 15 s.
		backoff: backoff.ExponentialBackOff{
			InitialInterval: 1250 * time.Millisecond, MaxInterval: 12500 * time.Millisecond,
			Multiplier: 2, RandomizationFactor: 0.2,
		},
	}
}

// admit returns how many of n messages may be sent now.
func (b *breaker) admit(n int) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.cause == nil:
		return n
	case time.Now().Before(b.nextProbe):
		return 0
	}
	return min(n, 1)
}

// wait blocks until a message may be sent, or ctx ends.
func (b *breaker) wait(ctx context.Context) {
	for b.admit(1) == 0 && ctx.Err() == nil {
		b.mu.Lock()
		probe := time.After(time.Until(b.nextProbe))
		b.mu.Unlock()
		b.wasReset.Wait(ctx, probe)
	}
}

func (b *breaker) reset() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cause = nil
	b.wasReset.Notify()
}

func (b *breaker) trip(cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cause == nil {
		b.backoff.Reset()
	}
	b.cause, b.nextProbe = cause, time.Now().Add(b.backoff.NextBackOff())
}

func (b *breaker) problem() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.cause
}
