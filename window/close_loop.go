package window

import (
	"context"
	"crypto/rand"
	"math"
	"time"

	"github.com/streamgauge/streamgauge/window/outbox"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// eventPatience is how long after its deadline a window waits for its expiry event.
const eventPatience = time.Second

// closer picks the windows to close: those whose expiry event has come, and those that have waited
// for it in vain.
type closer struct {
	*database
	cfg      *Config
	grace    *outageGrace
	pacer    *closePacer
	expired  *expiredStreams
	results  *outbox.List
	patience time.Duration

	// spent wait to be deleted, and weigh spentKeys in all.
	spent     []spentKeys
	spentKeys int
	// readings is reused for each result, and unused for the samples of windows that are searched.
	readings []telemetry.Reading
	unused   [][]stored
}

const anyDeadline = math.MinInt64

// earliestClosable returns the earliest deadline that the outage grace lets close.
func (c *closer) earliestClosable() int64 {
	if c.clock.age() > awayAfter {
		return math.MaxInt64
	}
	if since, waiting := c.grace.active(); waiting {
		// Windows opened since the change do not wait. The margin covers the rounding of both clocks.
		const margin = 20
		return c.clock.now() - since.Milliseconds() + c.cfg.ttl() - margin
	}
	return anyDeadline
}

// step closes the windows that are due, and then deletes their keys until more may be.
func (c *closer) step(ctx context.Context) error {
	if err := c.closeDue(ctx); err != nil {
		return err
	}
	began := c.cfg.Now()
	err := c.dropSpent(ctx, func() bool { return c.cfg.Now().Sub(began) > dropFor })
	if len(c.spent) > 0 {
		c.expired.wake.Notify()
	}
	return err
}

// dropFor is how long keys are deleted before the next look for due windows.
const dropFor = 50 * time.Millisecond

func (c *closer) closeDue(ctx context.Context) error {
	now := c.clock.now() - c.pacer.behind()
	earliest, finished := int64(anyDeadline), true
	for offset, more := 0, true; more; {
		// Asked for each page, because an outage may begin and end during a long pass.
		if earliest = c.earliestClosable(); earliest > now {
			return nil
		}
		var page []dueWindow
		var err error
		if page, more, err = c.dueBetween(ctx, earliest, now, offset); err != nil {
			return err
		}
		var ready []dueWindow
		for _, w := range page {
			if now-w.deadline >= c.patience.Milliseconds() || c.expired.covers(w.stream, w.deadline) {
				ready = append(ready, w)
			}
		}
		busy, err := c.closeAll(ctx, ready)
		if err != nil {
			return err
		}
		offset += len(page) - len(ready) + busy
		finished = finished && busy == 0
	}
	if finished && earliest == anyDeadline {
		c.expired.dropBefore(now)
	}
	return nil
}

// closeAll returns how many windows are left because their stream is locked.
func (c *closer) closeAll(ctx context.Context, windows []dueWindow) (busy int, err error) {
	for len(windows) > 0 {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		began, overdue := c.cfg.Now(), time.Duration(max(c.clock.now()-windows[0].deadline, 0))*time.Millisecond
		samples, most := c.pacer.batchSize(overdue)
		b := &closeBatch{closer: c, token: rand.Text(), samples: samples}
		// A batch that has begun is finished, so that a shutdown leaves no locks behind.
		claimed, err := b.close(context.WithoutCancel(ctx), windows[:min(len(windows), most)])
		if err != nil {
			return 0, err
		}
		windows, busy = windows[claimed:], busy+b.busy
		time.Sleep(c.pacer.pause(began, overdue))
		if err := c.dropSpent(ctx, func() bool { return c.spentKeys <= mostSpent }); err != nil {
			return 0, err
		}
	}
	return busy, nil
}
