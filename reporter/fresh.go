package reporter

import (
	"context"
	"crypto/rand"
	"sync/atomic"
	"time"

	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/window/outbox"
)

const (
	// gatherFor is how long results wait for the rest of their window's. Streams that send each second
	// close within a second of each other.
	gatherFor = 1200 * time.Millisecond
	// freshFor is the age at which a result on the list joins the backlog, so that newer ones go first.
	freshFor = time.Minute
)

// freshSender sends what is on the result list. What is not delivered moves to the delay queue.
type freshSender struct {
	*Reporter
	// gatherUntil is zero unless results are waiting for others.
	gatherUntil time.Time
	// queueFails is set while the delay queue takes nothing.
	queueFails atomic.Bool
}

func (r *Reporter) relayFresh(ctx context.Context) error {
	f := &freshSender{Reporter: r}
	return r.run(ctx, &relay{list: r.store.Results, link: r.results, ready: f.ready, send: f.send, settle: f.settle})
}

// ready lets a batch fill while more windows are about to close, if it is to be compressed: by the
// link, or for the delay queue.
func (f *freshSender) ready(ctx context.Context, waiting int64) (now, again bool, err error) {
	if f.gatherUntil.IsZero() {
		f.gatherUntil = time.Now().Add(gatherFor)
	}
	if left := time.Until(f.gatherUntil); left > 0 && waiting < outbox.BatchItems && (f.results.compressed.Load() || f.Status().Problem != nil) {
		if soon, err := f.store.ClosesWithin(ctx, left); soon || err != nil {
			wake.Sleep(ctx.Done(), 50*time.Millisecond)
			return false, true, err
		}
	}
	f.gatherUntil = time.Time{}
	return true, false, nil
}

func (f *freshSender) send(ctx context.Context, entries []outbox.Entry) *upload {
	items := outbox.Unpack(entries...)
	if f.store.Age(entries[0].Made()) > freshFor && !f.queueFails.Load() {
		unsent, _ := newUpload(items)
		return unsent
	}
	return f.results.send(ctx, f.fresh, items)
}

func (f *freshSender) settle(ctx context.Context, entries []outbox.Entry, outcomes []error) (done int, err error) {
	if allConfirmed(outcomes) {
		return len(entries), nil
	}
	items := outbox.Unpack(entries...)
	if failed := those(items, outcomes, isRetryable); len(failed) > 0 {
		// The id is not made from the content, as a job with the same results may be about to finish.
		batch := outbox.Pack(failed)
		err = f.Queue.Put(ctx, "batch-"+rand.Text()[:16], batch, len(failed))
		f.queued.add(batch)
		f.queueFails.Store(err != nil)
	}
	if err == nil {
		err = f.setAside(ctx, items, outcomes)
	}
	if err != nil {
		return 0, err
	}
	return len(entries), nil
}
