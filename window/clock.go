package window

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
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

// clockWatch keeps the clock in step with Redis's, and deals with what that shows: outages and jumps.
type clockWatch struct {
	*database
	cfg   *Config
	grace *outageGrace
}

func (c *clockWatch) step(ctx context.Context) error {
	if err := c.sync(ctx); err != nil {
		return err
	}
	// The clock may have been set back during an outage, or be the reason for this unsteady spell.
	if since, _ := c.grace.active(); since < backlogWait {
		return c.pullInDeadlines(ctx)
	}
	return nil
}

// sync reads Redis's time, and notices outages: of Redis, or of this process while it was paused.
func (c *clockWatch) sync(ctx context.Context) error {
	// A Cluster client would ask each node in turn, and their clocks differ.
	node, err := Node(ctx, c.rdb, c.cfg.Namespace)
	if err != nil {
		return err
	}
	asked := c.cfg.Now()
	reading, err := node.Time(ctx).Result()
	if err != nil {
		return err
	}
	if away := c.clock.age(); away > awayAfter {
		c.grace.resumed(away, backlogWait)
	}
	switch jump := c.clock.sync(reading, asked); {
	case jump > awayAfter:
		// Every open window looks due now, though its samples are still coming.
		c.grace.restart(c.cfg.Window + c.cfg.Grace)
		c.cfg.Log.Warn().Stringer("by", jump).Msg("Redis's clock jumped ahead; open windows get their full time")
	case jump < -awayAfter:
		c.grace.resumed(0, 0)
		c.cfg.Log.Warn().Stringer("by", -jump).Msg("Redis's clock jumped back; deadlines are brought forward")
	}
	return nil
}

// pullInDeadlines keeps windows from waiting for a clock that was set back.
func (c *clockWatch) pullInDeadlines(ctx context.Context) error {
	now, slack := c.clock.now(), awayAfter.Milliseconds()
	for offset, more := 0, true; more; {
		var windows []dueWindow
		var err error
		if windows, more, err = c.dueBetween(ctx, now+c.cfg.ttl()+slack, math.MaxInt64, offset); err != nil {
			return err
		}
		var pulled []redis.Z
		for _, w := range windows {
			if latest := now + w.Length + c.cfg.Grace.Milliseconds(); w.deadline > latest+slack {
				pulled = append(pulled, redis.Z{Score: float64(latest), Member: w.entry})
			} else {
				offset++
			}
		}
		if len(pulled) > 0 {
			err := c.rdb.ZAddArgs(ctx, c.keys.due(), redis.ZAddArgs{XX: true, LT: true, Members: pulled}).Err()
			if err != nil {
				return err
			}
		}
	}
	return nil
}
