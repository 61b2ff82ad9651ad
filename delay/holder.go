package delay

import (
	"context"
	"time"
)

// maxHold is how long a job claimed ahead may wait for a handler before it is given back, and
// how long a finished job may wait for the others of its claim before it is settled.
const maxHold = 50 * time.Millisecond

// holder looks after one claim in Redis while its jobs run: it renews the lease and settles them.
type holder struct {
	*worker
	claim claim
	round *round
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
	h := holder{worker: w, claim: c, round: newRound(w, c)}
	h.expiry = time.AfterFunc(w.opts.Lease-time.Since(asked), interrupt)
	defer h.expiry.Stop()
	renewal := time.NewTicker(w.opts.Lease / 4)
	defer renewal.Stop()

	h.round.start(ctx, handlerCtx, workers)
	slow := time.After(maxHold)
	var progress <-chan struct{} // nil while outcomes are left to gather into one settle
	for {
		select {
		case <-h.round.over:
			h.round.giveBackUnstarted()
			h.settle()
			return
		case <-slow:
			w.lookahead.Store(0)
			h.round.giveBackUnstarted()
			progress = h.round.progress
		case <-progress:
			h.settle()
		case <-renewal.C:
			h.insist(func() (bool, error) { return w.queue.renew(w.redisCtx, c) })
		case <-w.redisCtx.Done():
			return
		}
	}
}

func (h *holder) settle() {
	outcomes := h.round.takeOutcomes()
	if len(outcomes) == 0 {
		return
	}
	h.insist(func() (bool, error) { return h.queue.settle(h.redisCtx, h.claim, outcomes) })
	if !h.lost {
		h.logOutcomes(outcomes)
	}
}

// insist repeats a call that extends the lease until Redis answers, or shutdown gives up.
func (h *holder) insist(call func() (held bool, err error)) {
	for !h.lost {
		asked := time.Now()
		held, err := call()
		h.noteRedis(err)
		switch {
		case err != nil:
			h.lost = await(h.redisCtx.Done(), min(redisRetry, h.opts.Lease/20))
		case held:
			h.expiry.Reset(h.opts.Lease - time.Since(asked))
			return
		default:
			h.lost = true
			h.expiry.Reset(0)
			h.opts.Log.Warn().Int("jobs", len(h.claim.jobs)).Msg("a lease has ended; any of its jobs that were not settled run again")
		}
	}
}

// logOutcomes writes one line for the parked jobs and one for those to be retried, however many.
func (h *holder) logOutcomes(outcomes []outcome) {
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
		h.opts.Log.Error().Int("jobs", len(parked)).Str("first", h.claim.jobs[parked[0].slot].ID).
			Str("error", parked[0].cause).Msg("parked jobs")
	}
	if len(retried) > 0 {
		h.opts.Log.Debug().Int("jobs", len(retried)).Str("first", h.claim.jobs[retried[0].slot].ID).
			Str("error", retried[0].cause).Msg("jobs failed and will be retried")
	}
}
