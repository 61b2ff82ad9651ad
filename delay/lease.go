package delay

import (
	"context"
	"time"

	"github.com/streamgauge/streamgauge/delay/wake"
)

// maxHold is how long a job claimed ahead may wait for a handler before it is given back, and
// how long a finished job may wait for the others of its claim before it is settled.
const maxHold = 50 * time.Millisecond

// lease looks after one claim in Redis while its jobs run: it renews itself and settles them.
type lease struct {
	*worker
	claim claim
	batch *batch
	// expiry interrupts the handlers when the lease may have run out, which is before Redis
	// gives the jobs to anyone else.
	expiry *time.Timer
	lost   bool
}

// hold runs a claim, made no earlier than asked, on workers that the caller has taken.
func (w *worker) hold(ctx context.Context, c claim, workers int, asked time.Time) {
	// The last worker stays taken until the claim is settled, which bounds the open claims.
	defer w.freeWorkers(1)
	handlerCtx, interrupt := context.WithCancel(w.handlerCtx)
	defer interrupt()
	l := lease{worker: w, claim: c, batch: newBatch(w, c)}
	l.expiry = time.AfterFunc(w.opts.Lease-time.Since(asked), interrupt)
	defer l.expiry.Stop()
	renewal := time.NewTicker(w.opts.Lease / 4)
	defer renewal.Stop()

	l.batch.start(ctx, handlerCtx, workers)
	slow := time.After(maxHold)
	var progress <-chan struct{} // nil while outcomes are left to gather into one settle
	for {
		select {
		case <-l.batch.over:
			l.batch.giveBackUnstarted()
			l.settle()
			return
		case <-slow:
			w.lookahead.Store(0)
			l.batch.giveBackUnstarted()
			progress = l.batch.progress
		case <-progress:
			l.settle()
		case <-renewal.C:
			l.insist(func() (bool, error) { return w.queue.renew(w.redisCtx, c) })
		case <-w.redisCtx.Done():
			return
		}
	}
}

func (l *lease) settle() {
	outcomes := l.batch.takeOutcomes()
	if len(outcomes) == 0 {
		return
	}
	l.insist(func() (bool, error) { return l.queue.settle(l.redisCtx, l.claim, outcomes) })
	if !l.lost {
		l.logOutcomes(outcomes)
	}
}

// insist repeats a call that extends the lease until Redis answers, or shutdown gives up.
func (l *lease) insist(call func() (held bool, err error)) {
	for !l.lost {
		asked := time.Now()
		held, err := call()
		l.noteRedis(err)
		switch {
		case err != nil:
			l.lost = wake.Sleep(l.redisCtx.Done(), min(redisRetry, l.opts.Lease/20))
		case held:
			l.expiry.Reset(l.opts.Lease - time.Since(asked))
			return
		default:
			l.lost = true
			l.expiry.Reset(0)
			l.opts.Log.Warn().Int("jobs", len(l.claim.jobs)).Msg("a lease has ended; any of its jobs that were not settled run again")
		}
	}
}

// logOutcomes writes one line for the parked jobs and one for those to be retried, however many.
func (l *lease) logOutcomes(outcomes []outcome) {
	var parked, retried []outcome
	for _, o := range outcomes {
		switch o.verdict {
		case givenUp:
			parked = append(parked, o)
		case failed:
			retried = append(retried, o)
		}
	}
	if len(parked) > 0 {
		l.opts.Log.Error().Int("jobs", len(parked)).Str("first", l.claim.jobs[parked[0].slot].ID).
			Str("error", parked[0].cause).Msg("parked jobs")
	}
	if len(retried) > 0 {
		l.opts.Log.Debug().Int("jobs", len(retried)).Str("first", l.claim.jobs[retried[0].slot].ID).
			Str("error", retried[0].cause).Msg("jobs failed and will be retried")
	}
}
