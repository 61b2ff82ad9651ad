package delay

import (
	"context"
	"time"

	"github.com/streamgauge/streamgauge/delay/wake"
)

// resubscribeAfter is the silence after which a subscription is replaced, in case its
// connection has died unnoticed.
const resubscribeAfter = time.Minute

// listen wakes the claim loop whenever a script announces a job that is due sooner. Failures
// are not logged: polling covers for them, and the claim loop reports outages.
func (w *worker) listen(ctx context.Context) {
	for ctx.Err() == nil {
		began := time.Now()
		w.subscribe(ctx)
		wake.Sleep(ctx.Done(), time.Second-time.Since(began))
	}
}

func (w *worker) subscribe(ctx context.Context) {
	sub := w.queue.rdb.Subscribe(ctx, w.queue.keys[readyKey])
	defer sub.Close()
	// Only closing the subscription interrupts a read.
	defer context.AfterFunc(ctx, func() { _ = sub.Close() })()
	for {
		if _, err := sub.ReceiveTimeout(ctx, resubscribeAfter); err != nil {
			return
		}
		// The confirmation of the subscription wakes the loop too, for what came before it.
		w.woken.Notify()
	}
}
