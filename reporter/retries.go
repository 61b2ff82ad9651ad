package reporter

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/streamgauge/streamgauge/delay"
	"github.com/streamgauge/streamgauge/window/outbox"
)

// Where no answer is needed, nothing slows the sender to the subscriber's pace, and the server drops a
// subscriber that falls behind. So a backlog goes out as a burst, and then at this many results a second.
const (
	backlogBurst = 50_000
	backlogRate  = 5_000
)

// retryWorkers is enough batches in flight for that burst, when each waits for an answer in vain.
const retryWorkers = backlogBurst / outbox.BatchItems

// retrySender drains the delay queue. A job is a batch of results, or a single one.
type retrySender struct {
	*Reporter
	// turn is full while a claim is being published, so that no more are claimed than the link can use.
	turn chan struct{}
	// jobsAClaim makes about one full batch.
	jobsAClaim atomic.Int64
}

func (r *Reporter) relayRetries(ctx context.Context) error {
	s := &retrySender{Reporter: r, turn: make(chan struct{}, 1)}
	options := delay.WorkOptions{
		Name: "uploads", Workers: retryWorkers, BatchSize: outbox.BatchItems, PollInterval: pollInterval, Log: r.cfg.Log, Admit: s.admit,
	}
	// An upload has a grace of its own after ctx ends.
	return r.Queue.WorkBatch(ctx, options, func(_ context.Context, jobs []delay.Job) []error { return s.retry(ctx, jobs) })
}

func (s *retrySender) admit(ctx context.Context) int {
	s.turn <- struct{}{}
	<-s.turn
	if s.retries.problem() != nil {
		s.jobsAClaim.Store(1)
	}
	s.retries.wait(ctx)
	return int(max(s.jobsAClaim.Load(), 1))
}

func (s *retrySender) retry(ctx context.Context, jobs []delay.Job) []error {
	verdicts := slices.Repeat([]error{delay.Later(0, errWaiting)}, len(jobs))
	var entries []outbox.Entry
	results := 0
	for _, job := range jobs {
		if results < 2*outbox.BatchItems {
			entries, results = append(entries, job.Payload), results+outbox.Entry(job.Payload).Len()
		}
	}
	s.jobsAClaim.Store(int64(min(outbox.BatchItems*len(entries)/results, 2*len(entries))))

	s.turn <- struct{}{}
	up := s.results.send(ctx, s.retries, outbox.Unpack(entries...))
	<-s.turn
	outcomes := up.wait()
	if allConfirmed(outcomes) {
		clear(verdicts[:len(entries)])
		return verdicts
	}

	ctx = context.WithoutCancel(ctx)
	var items []outbox.Item
	starts := []int{0}
	for i, entry := range entries {
		at := len(items)
		items = append(items, outbox.Unpack(entry)...)
		starts, verdicts[i] = append(starts, len(items)), nil
		// A job that is nothing but such a result is parked as it is.
		if isUnsendable(outcomes[at]) && bytes.Equal(items[at].Body, entry) {
			verdicts[i], outcomes[at] = delay.Permanent(outcomes[at]), nil
		}
	}
	if err := s.setAside(ctx, items, outcomes); err != nil {
		return slices.Repeat([]error{delay.Later(time.Second, err)}, len(jobs))
	}
	for i := range entries {
		if verdicts[i] == nil {
			verdicts[i] = s.shrink(ctx, jobs[i].ID, items[starts[i]:starts[i+1]], outcomes[starts[i]:starts[i+1]])
		}
	}
	return verdicts
}

// shrink leaves in a job only the results that must be retried, and returns its verdict.
func (s *retrySender) shrink(ctx context.Context, id string, items []outbox.Item, outcomes []error) error {
	failed := those(items, outcomes, isRetryable)
	if len(failed) == 0 {
		return nil
	}
	cause := errWaiting
	for _, outcome := range outcomes {
		if isRetryable(outcome) && !errors.Is(outcome, errWaiting) {
			cause = outcome
		}
	}
	if len(failed) < len(items) {
		// If this fails, the rest go out again too.
		cause = errors.Join(cause, s.Queue.Put(ctx, id, outbox.Pack(failed), len(failed)))
	}
	// An outage uses up no attempts. The delay sends the next probe to another job.
	return delay.Later(time.Second, cause)
}
