package reporter

import (
	"context"

	"github.com/streamgauge/streamgauge/delay"
	"github.com/streamgauge/streamgauge/window/outbox"
)

// those returns the items whose outcome passes a test.
func those(items []outbox.Item, outcomes []error, test func(error) bool) (chosen []outbox.Item) {
	for i, outcome := range outcomes {
		if test(outcome) {
			chosen = append(chosen, items[i])
		}
	}
	return chosen
}

// setAside parks each result that cannot be sent, and keeps the unconfirmed ones.
func (r *Reporter) setAside(ctx context.Context, items []outbox.Item, outcomes []error) error {
	for i, outcome := range outcomes {
		if isUnsendable(outcome) {
			r.cfg.Log.Error().Err(outcome).Str("id", items[i].ID).Msg("parking what cannot be sent; see `streamgauge queue list`")
			if err := r.Queue.Park(ctx, delay.Job{ID: items[i].ID, Payload: items[i].Body}, outcome); err != nil {
				return err
			}
		}
	}
	if unconfirmed := those(items, outcomes, isUnconfirmed); len(unconfirmed) > 0 {
		return r.store.Results.Keep(ctx, outbox.Pack(unconfirmed))
	}
	return nil
}

// report counts the outcomes of a burst of results, and opens or shuts the breakers.
func (r *Reporter) report(ctx context.Context, through *breaker, outcomes []error) {
	var delivered uint64
	var cause error
	for _, outcome := range outcomes {
		if isDelivered(outcome) {
			delivered++
		} else if isRetryable(outcome) {
			cause = outcome
		}
	}
	r.delivered.Add(delivered)
	r.failed.Add(uint64(len(outcomes)) - delivered)

	r.reporting.Lock()
	defer r.reporting.Unlock()
	switch wasFailing := r.fresh.problem() != nil || r.retries.problem() != nil; {
	case ctx.Err() != nil:
	case delivered > 0:
		if wasFailing {
			r.cfg.Log.Info().Msg("results are delivered again")
		}
		r.fresh.reset()
		r.retries.reset()
	case cause != nil:
		if !wasFailing {
			r.cfg.Log.Warn().Err(cause).Msg("upload failed; results wait in the retry queue")
			r.queued.reset()
		}
		// A retry that fails does not stop fresh results: the centre may refuse only that one.
		through.trip(cause)
		r.retries.trip(cause)
	}
}
