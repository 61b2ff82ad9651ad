package window

import (
	"context"
	"crypto/rand"
	"math"
	"sync/atomic"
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
	listedUnit func(telemetry.Stream) string
	cfg        *Config
	grace      *outageGrace
	pacer      *closePacer
	expired    *expiredStreams
	results    *outbox.List
	patience   time.Duration
	// locksLost counts the batches that had to be closed again.
	locksLost atomic.Int64

	// spent wait to be deleted, and weigh spentKeys in all.
	spent     []spentKeys
	spentKeys int
	// readings is reused for each result, and unused for the samples of windows that are searched.
	readings []telemetry.Reading
	unused   [][]stored
}

const anyDeadline = math.MinInt64

// closable returns the range of deadlines, up to now, that may close.
type closable func(now int64) (from, until int64)

// notWaiting are the windows that the outage grace does not hold.
func (c *closer) notWaiting(now int64) (from, until int64) {
	if since, waiting := c.grace.active(); waiting {
		// Windows opened since the change do not wait. The margin covers the rounding of both clocks.
		const margin = 20
		return c.clock.now() - since.Milliseconds() + c.cfg.ttl() - margin, now
	}
	return anyDeadline, now
}

// waitedOut are those that it has held for as long as it may.
func (c *closer) waitedOut(now int64) (from, until int64) {
	if !c.grace.spent() {
		return math.MaxInt64, now
	}
	return anyDeadline, now - longestGrace.Milliseconds()
}

// step closes the windows that are due, and then deletes their keys until more may be.
func (c *closer) step(ctx context.Context) error {
	for _, windows := range []closable{c.waitedOut, c.notWaiting} {
		if err := c.closeDue(ctx, windows); err != nil {
			return err
		}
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

func (c *closer) closeDue(ctx context.Context, windows closable) error {
	now := c.clock.now() - c.pacer.behind()
	from, until, finished := int64(anyDeadline), now, true
	for offset, more := 0, true; more; {
		// Asked for each page, because an outage may begin and end during a long pass.
		if from, until = windows(now); from > until || c.clock.age() > awayAfter {
			return nil
		}
		var page []dueWindow
		var err error
		if page, more, err = c.dueBetween(ctx, from, until, offset); err != nil {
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
	if finished && from == anyDeadline {
		c.expired.dropBefore(until)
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
