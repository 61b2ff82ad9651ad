// Package reporter carries results and events from Redis to NATS, and forgets each only once its
// delivery is confirmed. A result whose upload fails waits in a delay queue.
package reporter

import (
	"cmp"
	"context"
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

// QueuedResultBytes is the Redis memory that a result takes in that queue, with a 20-digit
// deviceNum and no extra fields. A test measures it.
const QueuedResultBytes = 800

// pollInterval is how soon work left by another gateway is found.
const pollInterval = time.Second

// Reporter is one gateway's sender.
type Reporter struct {
	// Queue holds the results that wait for another try, and the parked ones.
	Queue *delay.Queue

	store *window.Store
	cfg   Config
	// Events have a connection of their own, so that they cannot hold up results.
	results, events *uplink
	// fresh, retries and eventBreaker stop sending while it fails.
	fresh, retries, eventBreaker *breaker
	// freshFirst is full while fresh results are being sent.
	freshFirst chan struct{}
	pace       *rate.Limiter

	delivered, failed, eventsDelivered, eventsDropped atomic.Uint64
}

// New returns a reporter without touching Redis or NATS. The caller closes rdb.
func New(rdb redis.UniversalClient, store *window.Store, cfg Config) *Reporter {
	r := &Reporter{
		Queue: delay.New(rdb, QueuePrefix(cfg.Namespace), QueueName),
		store: store, cfg: cfg,
		fresh: newBreaker(), retries: newBreaker(), eventBreaker: newBreaker(),
		freshFirst: make(chan struct{}, 1),
		pace:       rate.NewLimiter(backlogRate, backlogBurst),
	}
	r.results = newUplink(rdb, cfg, cfg.Subject, cfg.Delivery)
	r.results.onConnect = func() { r.fresh.reset(); r.retries.reset() }

	r.events = newUplink(rdb, cfg, cfg.EventsSubject, Auto)
	r.events.onConnect = r.eventBreaker.reset
	// The other connection tells of the link, and finds out quickly when it is dead.
	r.events.log, r.events.options.PingInterval = zerolog.Nop(), heartbeatInterval
	return r
}

// Run delivers until ctx ends. It waits out any outage of NATS or Redis.
func (r *Reporter) Run(ctx context.Context) error {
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
	return senders.Wait()
}

// Status is the state of the uplink for results, and counts since the start.
type Status struct {
	Connected bool
	// Mode is the mode in use. It is Auto only until the server has been asked.
	Mode Mode
	// Problem says why results are not getting through, or is nil.
	Problem error

	Delivered, Failed              uint64
	EventsDelivered, EventsDropped uint64
}

// Status never blocks on the network.
func (r *Reporter) Status() Status {
	s := Status{
		Delivered: r.delivered.Load(), Failed: r.failed.Load(),
		EventsDelivered: r.eventsDelivered.Load(), EventsDropped: r.eventsDropped.Load(),
	}
	s.Mode, s.Problem = r.results.state()
	if s.Connected = s.Problem == nil; s.Connected {
		s.Problem = cmp.Or(r.fresh.problem(), r.retries.problem())
	}
	return s
}

// repeat runs step at once while it finds work, and otherwise when woken or after pollInterval.
// An error, which is always Redis's, is logged when it first appears.
func (r *Reporter) repeat(ctx context.Context, woken wake.Signal, step func() (more bool, err error)) error {
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for failing := false; ctx.Err() == nil; {
		more, err := step()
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
