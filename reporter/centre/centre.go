// Package centre is the other end of the uplink. It takes results and events from a JetStream stream
// into a store, where incidents are found, and has them notified.
package centre

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/reporter/centre/notify"
	"github.com/streamgauge/streamgauge/reporter/centre/store"
)

// Config holds what a Centre needs.
type Config struct {
	Store     *store.Store
	Keep      store.Retention
	JetStream jetstream.JetStream
	// Stream is made unless one covers its first subject. That one must cover the others too.
	Stream jetstream.StreamConfig
	// OwnsStream lets the centre keep the stream to those settings, and delete from it what has been stored.
	OwnsStream bool
	// ShortOfRoom, which is needed with that, has all of it deleted.
	ShortOfRoom func() bool
	Receivers   []*notify.Receiver
	Wording     notify.Wording
	Log         zerolog.Logger
}

// Centre may share its stream and its database with others.
type Centre struct {
	Config

	mu    sync.Mutex
	state State
}

// State is how a centre's own work stands.
type State struct {
	// StreamProblem and DatabaseProblem are nil while each works.
	StreamProblem, DatabaseProblem error
	// Waiting is how many messages in the stream are not stored yet.
	Waiting uint64
	// Outcomes are since this centre started.
	Outcomes store.Outcomes
}

// New starts nothing.
func New(cfg Config) *Centre {
	return &Centre{Config: cfg, state: State{StreamProblem: ErrStarting}}
}

// State returns a copy.
func (c *Centre) State() State {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state
}

func (c *Centre) update(change func(*State)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.state)
}

// Run works until ctx ends. It waits out every failure, and State tells of it.
func (c *Centre) Run(ctx context.Context) {
	var loops sync.WaitGroup
	for _, receiver := range c.Receivers {
		loops.Go(func() { (&notify.Sender{Receiver: receiver, Wording: c.Wording, Store: c.Store, Log: c.Log}).Run(ctx) })
	}
	loops.Go(func() { c.prune(ctx) })
	c.consume(ctx)
	loops.Wait()
}

// prune runs once an hour, which is the step that retention moves in.
func (c *Centre) prune(ctx context.Context) {
	for wait := time.Duration(0); !wake.Sleep(ctx.Done(), wait); {
		switch more, err := c.Store.Prune(ctx, time.Now(), c.Keep); {
		case err != nil:
			c.Log.Debug().Err(err).Msg("cannot delete what has expired")
			wait = 5 * time.Second
		case more:
			wait = time.Second / 4
		default:
			wait = time.Hour
		}
	}
}
