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

// admit says whether anything may be sent now, and whether that is just the probe, which it uses up.
func (b *breaker) admit() (admitted, probe bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cause == nil || time.Now().Before(b.nextProbe) {
		return b.cause == nil, false
	}
	b.nextProbe = time.Now().Add(b.backoff.NextBackOff())
	return true, true
}

// blockedFor is how long it will admit nothing, unless it is reset.
func (b *breaker) blockedFor() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cause == nil {
		return 0
	}
	return max(time.Until(b.nextProbe), 0)
}

// wait blocks until a message may be sent, or ctx ends.
func (b *breaker) wait(ctx context.Context) {
	for d := b.blockedFor(); d > 0 && ctx.Err() == nil; d = b.blockedFor() {
		b.wasReset.Wait(ctx, time.After(d))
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
		b.nextProbe = time.Now().Add(b.backoff.NextBackOff())
	}
	b.cause = cause
}

func (b *breaker) problem() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.cause
}
