package delay

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/streamgauge/streamgauge/delay/wake"
)

const (
	// redisRetry is the pause after a failed Redis call: well inside the fifth of a default
	// lease that a holder has to come back in after an outage.
	redisRetry = 250 * time.Millisecond
	// lastWords is how long shutdown waits after Grace for interrupted jobs to be given back.
	lastWords = time.Second
)

// Handler runs one job. Nil means done; any other error, or a panic, is retried under
// WorkOptions.Retry, unless it wraps Permanent or Later. ctx ends if the lease is lost, or
// WorkOptions.Grace into a shutdown; an error returned after that is not counted as an attempt.
type Handler func(ctx context.Context, job Job) error

// BatchHandler runs several jobs, and returns an error for each, as a Handler would.
// A nil slice means that all are done.
type BatchHandler func(ctx context.Context, jobs []Job) []error

// Work hands due jobs to handle, one a call, until ctx ends. It rides out Redis outages, and
// returns an error only if its arguments are wrong.
//
// When ctx ends, jobs that have not started are given back, and running ones have opts.Grace to
// finish. Work returns at most a second after that, even if Redis or a handler is stuck; the jobs
// concerned return when their lease lapses.
func (q *Queue) Work(ctx context.Context, opts WorkOptions, handle Handler) error {
	return q.work(ctx, &worker{opts: opts, handleOne: handle})
}

// WorkBatch is Work for a handler that takes all the jobs of a claim in one call.
func (q *Queue) WorkBatch(ctx context.Context, opts WorkOptions, handle BatchHandler) error {
	return q.work(ctx, &worker{opts: opts, handleBatch: handle})
}

func (q *Queue) work(ctx context.Context, w *worker) (err error) {
	if w.handleOne == nil && w.handleBatch == nil {
		return q.failed("work", errors.New("the handler is nil"))
	}
	w.opts, err = w.opts.withDefaults(q.name)
	if err = cmp.Or(q.invalid, err); err != nil {
		return q.failed("work", err)
	}
	w.queue = q
	w.run(ctx)
	return nil
}

// worker is one call of Work or WorkBatch: a loop that claims jobs whenever a handler is free.
type worker struct {
	queue       *Queue
	opts        WorkOptions
	handleOne   Handler // either this
	handleBatch BatchHandler

	// Shutdown ends these in turn, after the context given to run.
	handlerCtx context.Context
	redisCtx   context.Context

	busy      chan struct{} // an element for each of opts.Workers that is taken
	woken     wake.Signal
	tasks     sync.WaitGroup
	lookahead atomic.Int64 // jobs to claim for each free Handler, less one
	redisDown atomic.Bool
}

func (w *worker) run(ctx context.Context) {
	handlerCtx, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	defer interrupt()
	redisCtx, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	w.handlerCtx, w.redisCtx = handlerCtx, redisCtx
	w.busy, w.woken = make(chan struct{}, w.opts.Workers), wake.New()

	// Even the claim loop has a goroutine of its own, because a go-redis call can outlast its context.
	w.tasks.Go(func() { w.listen(ctx) })
	w.tasks.Go(func() { w.claimLoop(ctx) })
	<-ctx.Done()

	finished := make(chan struct{})
	go func() {
		w.tasks.Wait()
		close(finished)
	}()
	if wake.Sleep(finished, w.opts.Grace) {
		return
	}
	interrupt()
	if !wake.Sleep(finished, lastWords) {
		w.opts.Log.Warn().Msg("stopped without waiting for Redis or a handler; any unsettled jobs return when their lease lapses")
	}
}

func (w *worker) claimLoop(ctx context.Context) {
	for {
		free := w.takeWorkers(ctx)
		if free == 0 {
			return
		}
		used, wait := w.claimOnce(ctx, free)
		w.freeWorkers(free - used)
		if wait != 0 {
			w.woken.Wait(ctx, time.After(wait))
		}
	}
}

// takeWorkers waits for a free worker, then takes as many as one claim can keep busy.
// It returns zero once ctx has ended.
func (w *worker) takeWorkers(ctx context.Context) int {
	select {
	case w.busy <- struct{}{}:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return 0
	}
	taken := 1
	for w.handleOne != nil && taken < w.opts.BatchSize {
		select {
		case w.busy <- struct{}{}:
			taken++
		default:
			return taken
		}
	}
	return taken
}

func (w *worker) freeWorkers(n int) {
	for range n {
		<-w.busy
	}
}

// claimOnce claims jobs for free workers and starts them. It returns how many workers it used,
// and how long to wait before the next claim.
func (w *worker) claimOnce(ctx context.Context, free int) (used int, wait time.Duration) {
	r := claimRequest{token: newToken(w.opts.Lease), most: w.opts.BatchSize, started: w.opts.BatchSize, maxAttempts: w.opts.Retry.MaxAttempts}
	if w.handleOne != nil {
		r.most, r.started = int(min(int64(r.most), int64(free)*(w.lookahead.Load()+1))), free
	}
	if w.opts.Admit != nil {
		r.most = min(r.most, w.opts.Admit(ctx))
	}
	if r.most <= 0 || ctx.Err() != nil {
		return 0, w.opts.PollInterval
	}

	select {
	case <-w.woken: // this claim will see whatever the wake-up was about
	default:
	}
	asked := time.Now()
	c, err := w.queue.claim(w.redisCtx, r)
	if w.noteRedis(err); err != nil {
		w.abandon(ctx, r.token)
		return 0, 0
	}
	if used = min(free, len(c.jobs)); used > 0 {
		w.tasks.Go(func() { w.hold(ctx, c, used, asked) })
	}
	if c.more < 0 {
		return used, w.opts.PollInterval
	}
	return used, min(c.more, w.opts.PollInterval)
}

// abandon waits out a failed claim. Redis may have run it and lost only the reply, so its jobs
// are given back rather than left to their lease. Shutdown leaves time for one more try.
func (w *worker) abandon(ctx context.Context, token string) {
	for {
		stopping := wake.Sleep(ctx.Done(), redisRetry)
		if w.queue.release(w.redisCtx, token) == nil || stopping {
			return
		}
	}
}

// noteRedis logs the start and the end of an outage, and nothing in between.
func (w *worker) noteRedis(err error) {
	switch {
	case w.redisCtx.Err() != nil:
	case err != nil && w.redisDown.CompareAndSwap(false, true):
		w.opts.Log.Warn().Err(err).Msg("the delay queue cannot use Redis; retrying")
	case err == nil && w.redisDown.CompareAndSwap(true, false):
		w.opts.Log.Info().Msg("the delay queue can use Redis again")
	}
}
