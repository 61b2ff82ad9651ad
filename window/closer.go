package window

import (
	"context"
	"crypto/rand"
	"hash/maphash"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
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
		busy, err := c.closeInLanes(ctx, ready)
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

// lanes is how many batches close at once, so that Redis has work while the gateway computes.
const lanes = 3

var laneSeed = maphash.MakeSeed()

// closeInLanes returns how many windows are left because their stream is locked.
func (c *closer) closeInLanes(ctx context.Context, windows []dueWindow) (int, error) {
	var shares [lanes][]dueWindow
	for _, w := range windows {
		share := &shares[maphash.String(laneSeed, string(w.stream))%lanes]
		*share = append(*share, w)
	}
	var busy atomic.Int64
	var running errgroup.Group
	for _, share := range shares {
		running.Go(func() error {
			n, err := c.closeAll(ctx, share)
			busy.Add(int64(n))
			return err
		})
	}
	err := running.Wait()
	return int(busy.Load()), err
}

func (c *closer) closeAll(ctx context.Context, windows []dueWindow) (busy int, err error) {
	for len(windows) > 0 {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		// A batch waits for the disk and for intake's commits, so when those are slow only larger ones
		// catch up. They double for each half second that the windows are overdue.
		began, overdue := time.Now(), max(c.clock.now()-windows[0].deadline, 0)
		b := &closing{Store: c.Store, token: rand.Text(), samples: batchSamples << min(overdue/500, 3)}
		most := min(max(time.Duration(b.samples)*c.cfg.SampleInterval/c.cfg.Window, 8), duePage)
		// A batch that has begun is finished, so that a shutdown leaves no locks behind.
		claimed, err := b.close(context.WithoutCancel(ctx), windows[:min(len(windows), int(most))])
		if err != nil {
			return 0, err
		}
		windows, busy = windows[claimed:], busy+b.busy
		// A slow acknowledgement can split windows, while a slow result is only slow. So intake goes
		// first, until closing is a whole window behind.
		if c.intakeBehind() && overdue < c.cfg.Window.Milliseconds() {
			time.Sleep(min(4*time.Since(began), time.Second/2))
		}
	}
	return busy, nil
}
