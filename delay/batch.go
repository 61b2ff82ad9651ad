package delay

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/streamgauge/streamgauge/delay/wake"
)

// lookaheadTime is how much work, at the handler's recent pace, is claimed for each free worker.
// A handler slower than this gets one job at a time.
const lookaheadTime = 10 * time.Millisecond

// batch runs the handler over the jobs of one claim and gathers the outcomes.
type batch struct {
	worker   *worker
	jobs     []Job
	progress wake.Signal   // signalled when there are outcomes to take
	over     chan struct{} // closed when the last handler call has returned

	mu        sync.Mutex
	unstarted []int // slots
	outcomes  []outcome
}

func newBatch(w *worker, c claim) *batch {
	b := &batch{
		worker: w, jobs: c.jobs,
		progress: wake.New(), over: make(chan struct{}),
		unstarted: make([]int, 0, len(c.jobs)), outcomes: make([]outcome, 0, len(c.jobs)),
	}
	for slot := range c.jobs {
		if _, damaged := slices.BinarySearch(c.damaged, slot); damaged {
			b.record(outcome{slot: slot, verdict: givenUp, cause: errDamaged.Error()})
		} else {
			b.unstarted = append(b.unstarted, slot)
		}
	}
	return b
}

// start runs the jobs on workers goroutines, each of which but the last frees its worker as it
// ends. No job starts after either context has ended; handlers get handlerCtx.
func (b *batch) start(ctx, handlerCtx context.Context, workers int) {
	step, size := b.runOne, 1
	if b.worker.handleBatch != nil {
		step, size = b.runBatch, len(b.jobs)
	}
	began := time.Now()
	var ended atomic.Int64
	for range workers {
		go func() {
			defer func() {
				if ended.Add(1) < int64(workers) {
					b.worker.freeWorkers(1)
					return
				}
				b.learnPace(time.Since(began), workers)
				close(b.over)
			}()
			for ctx.Err() == nil && handlerCtx.Err() == nil {
				slots := b.next(size)
				if len(slots) == 0 {
					return
				}
				step(handlerCtx, slots)
			}
		}()
	}
}

// learnPace sets the size of the next claims. It grows by steps, so one quick job proves little.
func (b *batch) learnPace(took time.Duration, workers int) {
	if took >= maxHold {
		b.worker.lookahead.Store(0) // some jobs may have been given back, so the pace is unknown
		return
	}
	each := int64(len(b.jobs) / workers)
	fits := each * int64(lookaheadTime) / int64(max(took, 1))
	most := min(4*(b.worker.lookahead.Load()+1), int64(b.worker.opts.BatchSize))
	b.worker.lookahead.Store(max(min(fits, most)-1, 0))
}

func (b *batch) runOne(ctx context.Context, slots []int) {
	job := b.jobs[slots[0]]
	b.guard(slots, func() {
		err := b.worker.handleOne(ctx, job)
		b.record(b.worker.opts.Retry.judge(slots[0], job.Attempts, err, ctx.Err() != nil))
	})
}

func (b *batch) runBatch(ctx context.Context, slots []int) {
	jobs := make([]Job, len(slots))
	for i, slot := range slots {
		jobs[i] = b.jobs[slot]
	}
	b.guard(slots, func() {
		errs := b.worker.handleBatch(ctx, jobs)
		if len(errs) == 0 {
			errs = make([]error, len(slots))
		}
		if len(errs) != len(slots) {
			panic(fmt.Sprintf("the handler returned %d errors for %d jobs", len(errs), len(slots)))
		}
		outcomes := make([]outcome, len(slots))
		for i, slot := range slots {
			outcomes[i] = b.worker.opts.Retry.judge(slot, b.jobs[slot].Attempts, errs[i], ctx.Err() != nil)
		}
		b.record(outcomes...)
	})
}

// guard fails the jobs in slots if call panics or ends its goroutine.
func (b *batch) guard(slots []int, call func()) {
	returned := false
	defer func() {
		if returned {
			return
		}
		err := errors.New("the handler ended its goroutine")
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
		b.worker.opts.Log.Error().Err(err).Str("job", b.jobs[slots[0]].ID).Bytes("stack", debug.Stack()).Msg("the handler did not return")
		for _, slot := range slots {
			b.record(b.worker.opts.Retry.judge(slot, b.jobs[slot].Attempts, err, false))
		}
	}()
	call()
	returned = true
}

// next takes up to n slots that have not started.
func (b *batch) next(n int) []int {
	b.mu.Lock()
	defer b.mu.Unlock()
	slots := b.unstarted[:min(n, len(b.unstarted))]
	b.unstarted = b.unstarted[len(slots):]
	return slots
}

func (b *batch) giveBackUnstarted() {
	for _, slot := range b.next(len(b.jobs)) {
		b.record(outcome{slot: slot, verdict: givenBack})
	}
}

func (b *batch) record(outcomes ...outcome) {
	b.mu.Lock()
	b.outcomes = append(b.outcomes, outcomes...)
	b.mu.Unlock()
	b.progress.Notify()
}

func (b *batch) takeOutcomes() []outcome {
	b.mu.Lock()
	defer b.mu.Unlock()
	outcomes := b.outcomes
	b.outcomes = nil
	return outcomes
}
