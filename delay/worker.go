package delay

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// redisRetry is the pause after a failed Redis call: well inside the fifth of a default
	// lease that a holder has to come back in after an outage.
	redisRetry = 250 * time.Millisecond
	// lastWords is how long shutdown waits after Grace for interrupted jobs to be given back.
	lastWords = time.Second
)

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
	woken     chan struct{}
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
	w.busy, w.woken = make(chan struct{}, w.opts.Workers), make(chan struct{}, 1)

	// Even the claim loop has a goroutine of its own, because a go-redis call can outlast its context.
	w.tasks.Go(func() { w.listen(ctx) })
	w.tasks.Go(func() { w.claimLoop(ctx) })
	<-ctx.Done()

	finished := make(chan struct{})
	go func() {
		w.tasks.Wait()
		close(finished)
	}()
	if await(finished, w.opts.Grace) {
		return
	}
	interrupt()
	if !await(finished, lastWords) {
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
		if wait == 0 {
			continue
		}
		select {
		case <-ctx.Done():
		case <-w.woken:
		case <-time.After(wait):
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
		stopping := await(ctx.Done(), redisRetry)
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
		w.opts.Log.Warn().Err(err).Msg("the delay queue cannot use Redis; it keeps trying")
	case err == nil && w.redisDown.CompareAndSwap(true, false):
		w.opts.Log.Info().Msg("the delay queue can use Redis again")
	}
}

// await waits for done to close, at most for d, and says whether it did.
func await(done <-chan struct{}, d time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(d):
		return false
	}
}

// signal leaves a mark in a channel with room for one, unless one is there already.
func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
