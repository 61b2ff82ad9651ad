package reporter

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/streamgauge/streamgauge/window/outbox"
)

const (
	heartbeatInterval = 30 * time.Second
	// An event that nobody takes is dropped after maxEventAge, or once maxEvents newer ones wait.
	// Without the second limit, flapping streams could fill the Redis that results need.
	maxEventAge = 24 * time.Hour
	maxEvents   = 200_000
)

var errEventDropped = errors.New("the event is too old, or too many wait")

// eventSender sends events in order. They stay on their list, one to an entry, and skip the delay
// queue, where a stream's "resumed" could overtake its "silent".
type eventSender struct {
	*Reporter
	surplus int64
}

func (r *Reporter) relayEvents(ctx context.Context) error {
	e := &eventSender{Reporter: r}
	return r.run(ctx, &relay{list: r.store.Events, link: r.events, ready: e.ready, send: e.send, settle: e.settle})
}

func (e *eventSender) ready(_ context.Context, waiting int64) (now, again bool, err error) {
	e.surplus = waiting - maxEvents
	return e.eventLane.blockedFor() == 0, false, nil
}

func (e *eventSender) send(ctx context.Context, entries []outbox.Entry) *upload {
	items := make([]outbox.Item, len(entries))
	for i, entry := range entries {
		items[i] = outbox.Parse(entry)
		if int64(i) < e.surplus || e.store.Age(items[i].Made) >= maxEventAge {
			items[i].Damage = errEventDropped
		}
	}
	return e.events.send(ctx, e.eventLane, items)
}

func (e *eventSender) settle(ctx context.Context, entries []outbox.Entry, outcomes []error) (done int, err error) {
	if done = slices.IndexFunc(outcomes, isRetryable); done < 0 {
		done = len(entries)
	}
	var unconfirmed []outbox.Entry
	var delivered uint64
	for i, outcome := range outcomes[:done] {
		if isUnconfirmed(outcome) {
			unconfirmed = append(unconfirmed, entries[i])
		}
		if isDelivered(outcome) {
			delivered++
		}
	}
	if len(unconfirmed) > 0 {
		if err := e.store.Events.Keep(ctx, unconfirmed...); err != nil {
			return 0, err
		}
	}
	e.eventsDelivered.Add(delivered)
	e.eventsDropped.Add(uint64(done) - delivered)
	return done, nil
}

// reportEvents stops events at any failure, as those that follow it would go out again.
func (r *Reporter) reportEvents(_ context.Context, outcomes []error) {
	if failed := slices.IndexFunc(outcomes, isRetryable); failed >= 0 {
		r.eventLane.trip(outcomes[failed])
	} else {
		r.eventLane.reset()
	}
}

// HurryHeartbeat has the next one sent within a second.
func (r *Reporter) HurryHeartbeat() { r.hurried.Store(true) }

// sendHeartbeats never queues one that cannot go now. Each asks for an answer, which tells a quiet
// site of a stream or a dead link.
func (r *Reporter) sendHeartbeats(ctx context.Context) error {
	var last time.Time
	return r.repeat(ctx, r.eventsConnected, func(ctx context.Context) (bool, error) {
		if r.events.problem() != nil || !r.hurried.Swap(false) && time.Since(last) < heartbeatInterval-pollInterval/2 {
			return false, nil //nolint:nilerr // The other connection tells of the link.
		}
		queued, err := r.Queue.Stats(ctx)
		if err != nil {
			return false, err
		}
		event, err := r.store.Heartbeat(ctx, queued.Weight())
		if err == nil {
			if last, event.Version = time.Now(), r.cfg.Version; r.cfg.Problems != nil {
				event.Problems = r.cfg.Problems()
			}
			outcome := r.events.send(ctx, aside(), []outbox.Item{outbox.EventItem(event)}).wait()[0]
			ofStream := r.events.mode() == JetStream
			r.heartbeatStored.Store(ofStream && outcome == nil)
			r.heartbeatLost.Store(ofStream && isRetryable(outcome))
		}
		return false, err
	})
}
