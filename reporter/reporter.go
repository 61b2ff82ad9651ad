// Package reporter carries results and events from Redis to NATS, and forgets each only once its
// delivery is confirmed. A result whose upload fails waits in a delay queue, and one that a
// subscriber took without a word is kept as unconfirmed.
package reporter

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/streamgauge/streamgauge/delay"
	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/window"
)

// QueueName is the name of the delay queue that holds failed uploads.
const QueueName = "results"

// QueuePrefix starts the keys of a namespace's delay queues.
func QueuePrefix(namespace string) string { return window.Prefix(namespace) + "delay:" }

// pollInterval is how soon work left by another gateway is found.
const pollInterval = time.Second

// idlePing is how long the uplink stays quiet when there is nothing to send.
const idlePing = 20 * time.Second

// Reporter is one gateway's sender.
type Reporter struct {
	// Queue holds the results that wait for another try, and the parked ones.
	Queue *delay.Queue

	rdb   redis.UniversalClient
	store *window.Store
	cfg   Config
	// Events have a connection of their own, so that they cannot hold up results.
	results, events           *uplink
	fresh, retries, eventLane *lane
	eventsConnected           wake.Signal
	// Where a stream takes heartbeats, heartbeatStored is set when it has one, and heartbeatLost while it lacks the latest.
	heartbeatStored, heartbeatLost atomic.Bool
	// hurried is set while the next heartbeat is wanted at once.
	hurried atomic.Bool
	// reporting makes the breakers of results change together.
	reporting sync.Mutex
	queued    queuedSizes

	delivered, failed, eventsDelivered, eventsDropped atomic.Uint64
}

// New returns a reporter without touching Redis or NATS. The caller closes rdb.
func New(rdb redis.UniversalClient, store *window.Store, cfg Config) *Reporter {
	r := &Reporter{
		Queue: delay.New(rdb, QueuePrefix(cfg.Namespace), QueueName),
		rdb:   rdb, store: store, cfg: cfg, eventsConnected: wake.New(),
	}
	r.fresh = &lane{breaker: newBreaker(), urgent: true}
	r.retries = &lane{breaker: newBreaker(), pace: rate.NewLimiter(backlogRate, backlogBurst)}
	for _, l := range []*lane{r.fresh, r.retries} {
		l.report = func(ctx context.Context, outcomes []error) { r.report(ctx, l.breaker, outcomes) }
	}
	r.results = newUplink(cfg, cfg.Subject, cfg.Delivery, idlePing)
	r.results.onConnect = func() { r.fresh.reset(); r.retries.reset() }

	r.eventLane = &lane{breaker: newBreaker(), ordered: true, report: r.reportEvents}
	// Heartbeats test this connection, and the other one tells of the link.
	r.events = newUplink(cfg, cfg.EventsSubject, Auto, 2*heartbeatInterval)
	r.events.log, r.events.onConnect = zerolog.Nop(), func() { r.eventLane.reset(); r.eventsConnected.Notify() }
	r.results.streamFound = wake.New()
	r.events.streamFound = r.results.streamFound
	return r
}

// Run delivers until ctx ends. It waits out any outage of NATS or Redis.
func (r *Reporter) Run(ctx context.Context) error {
	// Nothing is sent before it is known where only a stream confirms.
	streams := &streamMemory{Reporter: r, saved: map[*uplink]bool{}}
	for _, err := streams.step(ctx); err != nil; _, err = streams.step(ctx) {
		if wake.Sleep(ctx.Done(), pollInterval) {
			return nil
		}
	}
	r.results.options.Name, r.events.options.Name = "streamgauge "+r.store.Site(), "streamgauge "+r.store.Site()

	// Connections close last, so that what is in flight at a shutdown can still be confirmed.
	connected, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	var connections sync.WaitGroup
	connections.Go(func() { r.results.stayConnected(connected) })
	connections.Go(func() { r.events.stayConnected(connected) })
	defer connections.Wait()
	defer disconnect()

	senders, ctx := errgroup.WithContext(ctx)
	senders.Go(func() error { return r.relayFresh(ctx) })
	senders.Go(func() error { return r.relayRetries(ctx) })
	senders.Go(func() error { return r.relayEvents(ctx) })
	senders.Go(func() error { return r.sendHeartbeats(ctx) })
	senders.Go(func() error { return r.repeat(ctx, r.results.streamFound, streams.step) })
	return senders.Wait()
}

// Status is the state of the uplink for results, and counts since the start.
type Status struct {
	Connected bool
	// Mode is the mode in use. For Auto it says who answers: a stream, a service (Reply) or nobody (Core).
	// It goes by the heartbeat until a result has been sent, and is Auto before both.
	Mode Mode
	// Problem says why results are not getting through, or is nil.
	Problem error

	// Delivered and EventsDelivered include what is unconfirmed.
	Delivered, Failed              uint64
	EventsDelivered, EventsDropped uint64
}

// ErrCentreUnheard means that results are probably going nowhere, though the server takes them.
var ErrCentreUnheard = errors.New("nobody answers results, and the stream no longer acknowledges heartbeats")

// Status never blocks on the network.
func (r *Reporter) Status() Status {
	s := Status{
		Delivered: r.delivered.Load(), Failed: r.failed.Load(),
		EventsDelivered: r.eventsDelivered.Load(), EventsDropped: r.eventsDropped.Load(),
	}
	if s.Mode = r.results.apparentMode(); s.Mode == Auto {
		s.Mode = r.events.apparentMode()
	}
	s.Problem = r.results.problem()
	if s.Connected = s.Problem == nil; s.Connected {
		s.Problem = cmp.Or(r.fresh.problem(), r.retries.problem())
	}
	if s.Problem == nil && r.heartbeatLost.Load() && r.results.mode() == Auto && r.results.apparentMode() == Core {
		s.Problem = ErrCentreUnheard
	}
	return s
}

// repeat runs step at once while it finds work, and otherwise when woken or after pollInterval.
// An error, which is always Redis's, is logged when it first appears.
func (r *Reporter) repeat(ctx context.Context, woken wake.Signal, step func(context.Context) (more bool, err error)) error {
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for failing := false; ctx.Err() == nil; {
		more, err := step(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			r.cfg.Log.Warn().Err(err).Msg("cannot work on what waits in Redis; retrying")
		}
		if failing = err != nil; more && !failing {
			continue
		}
		woken.Wait(ctx, poll.C)
	}
	return nil
}
