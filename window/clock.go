package window

import (
	"context"
	"sync"
	"time"
)

// clock follows Redis's time, which decides when keys expire, so that gateways whose own clocks
// differ agree on what is due.
type clock struct {
	mu sync.Mutex
	// At the local moment read, Redis's clock showed base.
	base, read time.Time
	synced     time.Time
}

// now is Redis's time in epoch ms. It is never ahead, unless Redis's clock was just set back.
func (c *clock) now() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.base.Add(time.Since(c.read)).UnixMilli()
}

// age is the time since Redis last answered.
func (c *clock) age() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Since(c.synced)
}

// sync takes a reading that was asked for at asked, and returns how far Redis's clock has jumped.
func (c *clock) sync(reading, asked time.Time) (jump time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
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

// syncClock reads Redis's time, and notices outages: of Redis, or of this process while it was paused.
func (s *Store) syncClock(ctx context.Context) error {
	asked := time.Now()
	reading, err := s.rdb.Time(ctx).Result()
	if err != nil {
		return err
	}
	if s.clock.age() > awayAfter {
		s.hold.comeBack(backlogWait)
	}
	switch jump := s.clock.sync(reading, asked); {
	case jump > awayAfter:
		// Every open window looks due now, though its samples are still coming.
		s.hold.comeBack(s.cfg.Window + s.cfg.Grace)
		s.cfg.Log.Warn().Stringer("by", jump).Msg("Redis's clock jumped ahead; open windows get their full time")
	case jump < -awayAfter:
		s.hold.comeBack(0)
		s.cfg.Log.Warn().Stringer("by", -jump).Msg("Redis's clock jumped back; deadlines are brought forward")
	}
	return nil
}
