package window

import (
	"context"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

// heardStep is how often Redis is told that a stream still sends. Telling it of every sample would
// cost a fifth of storing one.
func (c *Config) heardStep() time.Duration { return c.SilentAfter / 6 }

// clockTolerance is the change in a device's clock error, in ms, that is worth a write.
const clockTolerance = 1000

// presence collects what one commit tells Redis about streams rather than samples.
type presence struct {
	at  time.Time
	now int64 // Redis's time

	heard    []redis.Z
	enrolled []string
	clocks   map[string]string
	changed  []*tracked
}

func (p *presence) note(t *tracked, sample *Sample, step time.Duration) {
	switch {
	case sample.Unmeasured && !t.enrolled:
		p.enrolled = append(p.enrolled, string(t.name))
	case !sample.Unmeasured && p.at.Sub(t.heard) >= step:
		p.heard = append(p.heard, redis.Z{Score: float64(p.now), Member: string(t.name)})
		t.heard = p.at
		p.noteClock(t, sample)
	default:
		return
	}
	t.enrolled = true
	p.changed = append(p.changed, t)
}

func (p *presence) noteClock(t *tracked, sample *Sample) {
	ahead := sample.Timestamp - sample.Arrived
	if sample.Timestamp == 0 || t.clockNoted && max(ahead-t.clockAhead, t.clockAhead-ahead) < clockTolerance {
		return
	}
	if p.clocks == nil {
		p.clocks = map[string]string{}
	}
	p.clocks[string(t.name)] = strconv.FormatInt(ahead, 10)
	t.clockAhead, t.clockNoted = ahead, true
}

func (p *presence) queue(ctx context.Context, tx redis.Pipeliner, keys keyspace) {
	if len(p.heard) > 0 {
		tx.ZAdd(ctx, keys.heard(), p.heard...)
	}
	if len(p.clocks) > 0 {
		tx.HSet(ctx, keys.clocks(), p.clocks)
	}
	if len(p.enrolled) > 0 {
		// Sent whole: a transaction cannot load a script that Redis has forgotten.
		enrolScript.Eval(ctx, tx, []string{keys.heard(), keys.silent()}, append([]string{strconv.FormatInt(p.now, 10)}, p.enrolled...))
	}
}

// undo makes the next commit say it all again.
func (p *presence) undo() {
	for _, t := range p.changed {
		t.heard, t.enrolled, t.clockNoted = time.Time{}, false, false
	}
}
