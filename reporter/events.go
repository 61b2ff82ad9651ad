package reporter

import (
	"context"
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

// relayEvents sends events in order. They stay on their list until confirmed, and skip the delay
// queue, where a stream's "resumed" could overtake its "silent".
func (r *Reporter) relayEvents(ctx context.Context) error {
	var lastBeat time.Time
	return r.repeat(ctx, r.store.Events.Filled, func() (bool, error) {
		if time.Since(lastBeat) >= heartbeatInterval-pollInterval/2 && r.beat(ctx) {
			lastBeat = time.Now()
		}
		if r.eventBreaker.admit(1) == 0 {
			return false, nil
		}
		waiting, err := r.store.Events.Len(ctx)
		if err != nil || waiting == 0 {
			return false, err
		}
		var done int
		_, err = r.store.Events.Process(ctx, maxBatch, func(items []outbox.Item) int {
			if done = r.dropEvents(items, waiting-maxEvents); done == 0 {
				done = r.sendEvents(ctx, items)
			}
			return done
		})
		return done > 0, err
	})
}

// dropEvents returns how many of the first items are surplus, too old or damaged.
func (r *Reporter) dropEvents(items []outbox.Item, surplus int64) (dropped int) {
	for _, item := range items {
		if item.Damage == nil && int64(dropped) >= surplus && time.Since(time.UnixMilli(item.Made)) < maxEventAge {
			break
		}
		dropped++
	}
	r.eventsDropped.Add(uint64(dropped))
	return dropped
}

// sendEvents returns how many of the first items need not be sent again.
func (r *Reporter) sendEvents(ctx context.Context, items []outbox.Item) (done int) {
	items = items[:min(len(items), r.eventBreaker.admit(r.events.batchLimit()))]
	if damaged := slices.IndexFunc(items, func(item outbox.Item) bool { return item.Damage != nil }); damaged >= 0 {
		items = items[:damaged]
	}
	outcomes := r.events.send(ctx, items)
	if done = slices.IndexFunc(outcomes, isRetryable); done >= 0 {
		r.eventBreaker.trip(outcomes[done])
	} else {
		done = len(outcomes)
		r.eventBreaker.reset()
	}
	for _, outcome := range outcomes[:done] {
		if outcome == nil {
			r.eventsDelivered.Add(1)
		} else {
			r.eventsDropped.Add(1)
		}
	}
	return done
}

// beat reports whether it sent a heartbeat. One that cannot go now is never queued.
func (r *Reporter) beat(ctx context.Context) bool {
	conn, err := r.events.connection()
	if err != nil {
		return false
	}
	queued, err := r.Queue.Stats(ctx)
	if err != nil {
		return false
	}
	event, err := r.store.Heartbeat(ctx, queued.Waiting+queued.Running)
	return err == nil && conn.PublishMsg(natsMessage(outbox.Item{ID: event.ID, Body: []byte(outbox.Body(event))}, r.cfg.EventsSubject, "")) == nil
}
