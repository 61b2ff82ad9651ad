// Package wake has the ways in which a loop waits: for a signal, and for time to pass.
package wake

import (
	"context"
	"time"
)

// Signal wakes one loop. Notifications that come while the loop is busy count as one.
type Signal chan struct{}

// New returns a signal that has not fired.
func New() Signal { return make(Signal, 1) }

// Notify never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Sleep waits for d, or until done fires, and reports whether it fired.
func Sleep(done <-chan struct{}, d time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(d):
		return false
	}
}

// Wait waits for the signal or a tick, or until ctx ends. A nil signal never fires.
func (s Signal) Wait(ctx context.Context, tick <-chan time.Time) {
	select {
	case <-ctx.Done():
	case <-s:
	case <-tick:
	}
}
