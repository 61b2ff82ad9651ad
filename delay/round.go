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
)

// lookaheadTime is how much work, at the handler's recent pace, is claimed for each free worker.
// A handler slower than this gets one job at a time.
const lookaheadTime = 10 * time.Millisecond

// round runs the handler over the jobs of one claim and gathers the outcomes.
type round struct {
	worker   *worker
	jobs     []Job
	progress chan struct{} // signalled when there are outcomes to take
	over     chan struct{} // closed when the last handler call has returned

	mu        sync.Mutex
	unstarted []int // slots
	outcomes  []outcome
}

func newRound(w *worker, c claim) *round {
	r := &round{
		worker: w, jobs: c.jobs,
		progress: make(chan struct{}, 1), over: make(chan struct{}),
		unstarted: make([]int, 0, len(c.jobs)), outcomes: make([]outcome, 0, len(c.jobs)),
	}
	for slot := range c.jobs {
		if _, damaged := slices.BinarySearch(c.damaged, slot); damaged {
			r.record(outcome{slot: slot, verdict: givenUp, cause: errDamaged.Error()})
		} else {
			r.unstarted = append(r.unstarted, slot)
		}
	}
	return r
}

// start runs the jobs on workers goroutines, each of which but the last frees its worker as it
// ends. No job starts after either context has ended; handlers get handlerCtx.
func (r *round) start(ctx, handlerCtx context.Context, workers int) {
	step, size := r.runOne, 1
	if r.worker.handleBatch != nil {
		step, size = r.runBatch, len(r.jobs)
	}
	began := time.Now()
	var ended atomic.Int64
	for range workers {
		go func() {
			defer func() {
				if ended.Add(1) < int64(workers) {
					r.worker.freeWorkers(1)
					return
				}
				r.learnPace(time.Since(began), workers)
				close(r.over)
			}()
			for ctx.Err() == nil && handlerCtx.Err() == nil {
				slots := r.next(size)
				if len(slots) == 0 {
					return
				}
				step(handlerCtx, slots)
			}
		}()
	}
}

// learnPace sets the size of the next claims. It grows by steps, so one quick job proves little.
func (r *round) learnPace(took time.Duration, workers int) {
	if took >= maxHold {
		r.worker.lookahead.Store(0) // some jobs may have been given back, so the pace is unknown
		return
	}
	each := int64(len(r.jobs) / workers)
	fits := each * int64(lookaheadTime) / int64(max(took, 1))
	most := min(4*(r.worker.lookahead.Load()+1), int64(r.worker.opts.BatchSize))
	r.worker.lookahead.Store(max(min(fits, most)-1, 0))
}

func (r *round) runOne(ctx context.Context, slots []int) {
	job := r.jobs[slots[0]]
	r.guard(slots, func() {
		err := r.worker.handleOne(ctx, job)
		r.record(r.worker.opts.Retry.judge(slots[0], job.Attempts, err, ctx.Err() != nil))
	})
}

func (r *round) runBatch(ctx context.Context, slots []int) {
	jobs := make([]Job, len(slots))
	for i, slot := range slots {
		jobs[i] = r.jobs[slot]
	}
	r.guard(slots, func() {
		errs := r.worker.handleBatch(ctx, jobs)
		if len(errs) == 0 {
			errs = make([]error, len(slots))
		}
		if len(errs) != len(slots) {
			panic(fmt.Sprintf("the handler returned %d errors for %d jobs", len(errs), len(slots)))
		}
		outcomes := make([]outcome, len(slots))
		for i, slot := range slots {
			outcomes[i] = r.worker.opts.Retry.judge(slot, r.jobs[slot].Attempts, errs[i], ctx.Err() != nil)
		}
		r.record(outcomes...)
	})
}

// guard fails the jobs in slots if call panics or ends its goroutine.
func (r *round) guard(slots []int, call func()) {
	returned := false
	defer func() {
		if returned {
			return
		}
		err := errors.New("the handler ended its goroutine")
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
		r.worker.opts.Log.Error().Err(err).Str("job", r.jobs[slots[0]].ID).Bytes("stack", debug.Stack()).Msg("the handler did not return")
		for _, slot := range slots {
			r.record(r.worker.opts.Retry.judge(slot, r.jobs[slot].Attempts, err, false))
		}
	}()
	call()
	returned = true
}

// next takes up to n slots that have not started.
func (r *round) next(n int) []int {
	r.mu.Lock()
	defer r.mu.Unlock()
	slots := r.unstarted[:min(n, len(r.unstarted))]
	r.unstarted = r.unstarted[len(slots):]
	return slots
}

func (r *round) giveBackUnstarted() {
	for _, slot := range r.next(len(r.jobs)) {
		r.record(outcome{slot: slot, verdict: givenBack})
	}
}

func (r *round) record(outcomes ...outcome) {
	r.mu.Lock()
	r.outcomes = append(r.outcomes, outcomes...)
	r.mu.Unlock()
	signal(r.progress)
}

func (r *round) takeOutcomes() []outcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	outcomes := r.outcomes
	r.outcomes = nil
	return outcomes
}
