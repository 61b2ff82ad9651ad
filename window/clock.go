package window

import (
	"sync"
	"time"
)

// redisClock follows Redis's time, which decides when keys expire, so that gateways whose own clocks
// differ agree on what is due.
type redisClock struct {
	local func() time.Time

	mu sync.Mutex
	// At the local moment read, Redis's clock showed base.
	base, read time.Time
	synced     time.Time
}

// now is Redis's time in epoch ms. It is never ahead, unless Redis's clock was just set back.
func (c *redisClock) now() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.base.Add(c.local().Sub(c.read)).UnixMilli()
}

// age is the time since Redis last answered.
func (c *redisClock) age() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.local().Sub(c.synced)
}

// sync takes a reading that was asked for at asked, and returns how far Redis's clock has jumped.
func (c *redisClock) sync(reading, asked time.Time) (jump time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.local()
	first, estimate := c.synced.IsZero(), c.base.Add(now.Sub(c.read))
	c.synced = now
	// The true time is between the reading and one round trip later. A slow answer adds nothing
	// to an estimate that is in that range.
	if !first && !estimate.Before(reading) && !estimate.After(reading.Add(now.Sub(asked))) {
		return 0
	}
	c.base, c.read = reading, now
	if first {
		return 0
	}
	return reading.Sub(estimate)
}

// awayAfter is the longest gap in Redis's answers, or jump in its clock, that is taken as normal.
const awayAfter = 2 * time.Second
