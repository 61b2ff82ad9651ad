// Package wake has the two ways in which a loop waits: for a signal, and for time to pass.
package wake

import "time"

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
