package reporter

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/streamgauge/streamgauge/delay"
	"github.com/streamgauge/streamgauge/window/outbox"
)

// In Core mode nothing slows the sender to the subscriber's pace, and the server drops a subscriber
// that falls behind. So a backlog goes out as a burst, and then at this many results a second.
const (
	backlogBurst = 50_000
	backlogRate  = 5_000
)

var errWaiting = errors.New("waiting for the link")

// relayFresh sends what is on the result list. What is not delivered moves to the delay queue.
func (r *Reporter) relayFresh(ctx context.Context) error {
	// The list holds a backlog when Redis was too full to move it, which may have been before this start.
	backlog := true
	return r.repeat(ctx, r.store.Results.Filled, func() (bool, error) {
		r.freshFirst <- struct{}{}
		defer func() { <-r.freshFirst }()

		limit := r.results.batchLimit()
		if r.fresh.admit(limit) == 0 {
			limit = maxBatch
		}
		var queueErr error
		n, err := r.store.Results.Process(ctx, limit, func(items []outbox.Item) (done int) {
			done, queueErr = r.sendFresh(ctx, items, backlog)
			return done
		})
		backlog = queueErr != nil || backlog && n == limit
		return n == limit, errors.Join(err, queueErr)
	})
}

// sendFresh returns how many of the first items are delivered or in the delay queue.
func (r *Reporter) sendFresh(ctx context.Context, items []outbox.Item, backlog bool) (done int, err error) {
	outcomes := r.deliver(ctx, r.fresh, items, backlog)

	// Failed uploads are handed over even during a shutdown.
	ctx = context.WithoutCancel(ctx)
	var failed []delay.Job
	done = len(items)
	for i, outcome := range outcomes {
		switch job := (delay.Job{ID: items[i].ID, Payload: items[i].Body}); {
		case isUnsendable(outcome):
			r.cfg.Log.Error().Err(outcome).Str("id", job.ID).Msg("parking what cannot be sent; see `streamgauge queue list`")
			if parkErr := r.Queue.Park(ctx, job, outcome); parkErr != nil {
				done, err = min(done, i), parkErr
			}
		case outcome != nil:
			failed = append(failed, job)
		}
	}
	if len(failed) > 0 {
		if _, addErr := r.Queue.AddBatch(ctx, failed); addErr != nil {
			// Most likely Redis is full. They stay on the list, and go from there when the link is back.
			return min(done, slices.IndexFunc(outcomes, isRetryable)), addErr
		}
	}
	return done, err
}

// relayRetries drains the delay queue whenever the link works and no fresh results wait.
func (r *Reporter) relayRetries(ctx context.Context) error {
	options := delay.WorkOptions{
		Name: "uploads", BatchSize: maxBatch, PollInterval: pollInterval, Log: r.cfg.Log,
		Admit: func(ctx context.Context) int {
			r.retries.wait(ctx)
			r.freshFirst <- struct{}{}
			<-r.freshFirst
			return r.retries.admit(r.results.batchLimit())
		},
	}
	return r.Queue.WorkBatch(ctx, options, func(_ context.Context, jobs []delay.Job) []error {
		items := make([]outbox.Item, len(jobs))
		for i, job := range jobs {
			items[i] = outbox.Parse(job.Payload)
		}
		// An upload has a grace of its own after ctx ends.
		outcomes := r.deliver(ctx, r.retries, items, true)
		for i, outcome := range outcomes {
			switch {
			case isUnsendable(outcome):
				outcomes[i] = delay.Permanent(outcome)
			case outcome != nil:
				// An outage uses up no attempts. The delay sends the next probe to another result.
				outcomes[i] = delay.Later(time.Second, outcome)
			}
		}
		return outcomes
	})
}

// deliver sends as many items as the breaker admits, and returns an outcome for each.
func (r *Reporter) deliver(ctx context.Context, b *breaker, items []outbox.Item, backlog bool) []error {
	outcomes, admitted := make([]error, len(items)), b.admit(r.results.batchLimit())
	var messages []outbox.Item
	var positions []int
	for i, item := range items {
		if outcomes[i] = errWaiting; item.Damage != nil {
			outcomes[i] = unsendable{item.Damage}
		} else if len(messages) < admitted {
			messages, positions = append(messages, item), append(positions, i)
		}
	}
	if mode, _ := r.results.state(); len(messages) == 0 || backlog && mode == Core && r.pace.WaitN(ctx, len(messages)) != nil {
		return outcomes
	}

	var delivered, failed uint64
	var cause error
	for i, outcome := range r.results.send(ctx, messages) {
		outcomes[positions[i]] = outcome
		if outcome == nil {
			delivered++
		} else if failed++; isRetryable(outcome) {
			cause = outcome
		}
	}
	r.delivered.Add(delivered)
	r.failed.Add(failed)
	if ctx.Err() == nil {
		r.updateBreakers(b, delivered > 0, cause)
	}
	return outcomes
}

// updateBreakers opens or shuts the breakers after an upload through b.
func (r *Reporter) updateBreakers(b *breaker, anyDelivered bool, cause error) {
	wasFailing := r.fresh.problem() != nil || r.retries.problem() != nil
	switch {
	case anyDelivered:
		if wasFailing {
			r.cfg.Log.Info().Msg("results are delivered again")
		}
		r.fresh.reset()
		r.retries.reset()
	case cause != nil:
		if !wasFailing {
			r.cfg.Log.Warn().Err(cause).Msg("upload failed; results wait in the retry queue")
		}
		// A retry that fails does not stop fresh results: the centre may refuse only that one.
		if b.trip(cause); b == r.fresh && r.retries.problem() == nil {
			r.retries.trip(cause)
		}
	}
}
