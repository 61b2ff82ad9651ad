package window

import (
	"context"
	"crypto/rand"
	"time"
)

// closer picks the windows to close: those whose expiry event has come, and those that have waited
// for it in vain.
type closer struct {
	*Store
	patience time.Duration
}

// batchSamples is about the most samples that close in one script. Intake waits while a script runs,
// and behind a broker with 20 messages in flight each wait of 4 ms costs half its throughput.
const batchSamples = 600

// step is one pass over the windows that are due.
func (c *closer) step(ctx context.Context) error {
	now := c.clock.now()
	earliest, finished := int64(unheld), true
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
	if finished && earliest == unheld {
		c.expired.dropBefore(now)
	}
	return nil
}

// closeAll closes windows in batches, and returns how many are left because their stream is locked.
func (c *closer) closeAll(ctx context.Context, windows []dueWindow) (busy int, err error) {
	for len(windows) > 0 {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		// A batch waits for the disk and for intake's commits, so when those are slow only larger ones
		// catch up. They double for each half second that the windows are overdue.
		doublings := min(max(c.clock.now()-windows[0].deadline, 0)/500, 4)
		b := &closing{Store: c.Store, token: rand.Text(), samples: batchSamples << doublings}
		most := min(max(time.Duration(b.samples)*c.cfg.SampleInterval/c.cfg.Window, 8), duePage)
		// A batch that has begun is finished, so that a shutdown leaves no locks behind.
		claimed, err := b.close(context.WithoutCancel(ctx), windows[:min(len(windows), int(most))])
		if err != nil {
			return 0, err
		}
		windows, busy = windows[claimed:], busy+b.busy
	}
	return busy, nil
}
