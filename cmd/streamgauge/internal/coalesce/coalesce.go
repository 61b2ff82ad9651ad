// Package coalesce lets many requests share one read of Redis.
package coalesce

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// Reads returns a function whose callers have one read of Redis between them: the one under way, or
// one that succeeded and is still kept. A read says for how long; then its memory is let go.
func Reads[T any](timeout time.Duration, read func(context.Context) (_ T, keep time.Duration, _ error)) func() (T, error) {
	var mu sync.Mutex
	var current func() (T, error)
	forget := func() {
		mu.Lock()
		defer mu.Unlock()
		current = nil
	}
	readOnce := func() (T, error) {
		deadline := time.Now().Add(timeout)
		ctx, cancel := context.WithDeadline(context.Background(), deadline)
		defer cancel()
		value, keep, err := read(ctx)
		if err != nil && !time.Now().Before(deadline) {
			err = fmt.Errorf("no answer within %v", timeout)
		}
		if err != nil || keep == 0 {
			forget()
		} else {
			time.AfterFunc(keep, forget)
		}
		return value, err
	}
	return func() (T, error) {
		mu.Lock()
		if current == nil {
			current = sync.OnceValues(readOnce)
		}
		wait := current
		mu.Unlock()
		return wait()
	}
}
