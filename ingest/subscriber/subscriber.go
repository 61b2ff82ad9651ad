// Package subscriber takes samples from an external MQTT broker, through a persistent session.
package subscriber

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"
	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/ingest/endpoint"
	"github.com/streamgauge/streamgauge/ingest/internal/mqttwire"
)

const (
	// MQTT 3.1.1 gives no reason when a second client takes over a session. The sign is that
	// contestedAfter connections in a row are accepted, then closed before they are steadyAfter old.
	contestedAfter = 3
	steadyAfter    = 10 * time.Second
	// goodbyeTimeout is how long a shutdown waits for the DISCONNECT packet to go out.
	goodbyeTimeout = 250 * time.Millisecond
)

// errProtocol is paho's own reason to hang up.
var errProtocol = errors.New("the broker broke the protocol")

// Config sets up a subscription.
type Config struct {
	Endpoint endpoint.Endpoint
	// ClientID names the persistent session. No two gateways may share one.
	ClientID string
	Filter   string
	// ShareGroup, if set, splits the messages among the gateways in that group.
	ShareGroup string
	// SubscriptionFile is where the session's subscriptions are noted, so that an old one
	// can be removed after the filter or group changes. MQTT has no way to ask the broker for them.
	SubscriptionFile string
	// SessionFile is where the session is noted, so that its loss is known after a restart too.
	SessionFile string
	// LoginName and ClientIDName are what messages call those settings.
	LoginName, ClientIDName string
	Log                     zerolog.Logger
}

// Subscriber is an ingest.Source. It makes a new paho client for each connection, so that it knows
// which one a message must be acknowledged on.
type Subscriber struct {
	cfg          Config
	subscription *subscription
	session      *session
	sink         *ingest.Sink

	loggedIn, heard atomic.Bool
	cutShort        int        // connections in a row that the broker closed early
	taking          sync.Mutex // keeps messages from overtaking the CONNACK
	receipts        mqttwire.Receipts
	reporting       sync.Mutex // guards the rest
	up              bool
	problem         string
	history         ingest.Subscription
}

// New returns a subscriber that has not connected yet.
func New(cfg Config) (*Subscriber, error) {
	subscription, err := newSubscription(shared(cfg.ShareGroup, cfg.Filter), cfg.SubscriptionFile)
	if err != nil {
		return nil, err
	}
	session, err := newSession(cfg)
	cfg.Log = cfg.Log.With().Stringer("broker", cfg.Endpoint).Logger()
	return &Subscriber{cfg: cfg, subscription: subscription, session: session, problem: fmt.Sprintf("not yet subscribed at %s", cfg.Endpoint)}, err
}

func newReconnectBackoff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval: 100 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.25, MaxInterval: 2 * time.Second,
	}
}

// Run stays subscribed until ctx ends.
func (s *Subscriber) Run(ctx context.Context, sink *ingest.Sink) {
	s.sink = sink
	defer s.report(false, "")
	retry := newReconnectBackoff()
	for {
		lasted, err := s.connectOnce(ctx)
		if ctx.Err() != nil {
			return
		}
		if s.cutShort++; lasted == 0 || lasted >= steadyAfter || errors.Is(err, errSilent) || errors.Is(err, errProtocol) {
			s.cutShort = 0
		}
		if lasted == 0 {
			s.report(false, fmt.Sprintf("cannot connect to %s: %s", s.cfg.Endpoint, s.advise(err)))
		} else {
			if s.cutShort < contestedAfter {
				retry.Reset()
			}
			s.report(false, cmp.Or(s.contested(), fmt.Sprintf("lost the connection to %s: %s", s.cfg.Endpoint, err)))
		}
		wake.Sleep(ctx.Done(), retry.NextBackOff())
	}
}

func (s *Subscriber) advise(err error) string {
	if errors.Is(err, packets.ErrorRefusedNotAuthorised) || errors.Is(err, packets.ErrorRefusedBadUsernameOrPassword) {
		return "the broker refused the login; check " + s.cfg.LoginName
	}
	return err.Error()
}

// contested describes the problem if another client seems to have our id, and is empty otherwise.
func (s *Subscriber) contested() string {
	if s.cutShort < contestedAfter {
		return ""
	}
	return fmt.Sprintf("the broker keeps closing the connection soon after accepting it: another gateway "+
		"probably uses the same client id %q; give each its own %s", s.cfg.ClientID, s.cfg.ClientIDName)
}

// connectOnce takes messages until the connection or ctx ends. It returns how long it was logged
// in, which is zero if it never was, and why that ended.
func (s *Subscriber) connectOnce(ctx context.Context) (time.Duration, error) {
	c, options, err := dial(ctx, s.cfg.Endpoint, s.cfg.ClientID)
	if err != nil {
		return 0, err
	}
	defer c.Close()
	defer context.AfterFunc(ctx, func() { // a stuck write must not hold up a shutdown
		wake.Sleep(c.ctx.Done(), goodbyeTimeout)
		_ = c.Close()
	})()
	c.inbox.Receipts = &s.receipts
	c.frames.Intercept = func(first byte, size int) (bool, error) {
		if first>>4 != packets.Publish {
			return c.countPongs(first, size)
		}
		return true, s.take(c, first, size)
	}
	lost := make(chan error, 1)
	client := paho.NewClient(options.SetCleanSession(false).SetStore(releaseWatcher{s}).
		SetConnectionLostHandler(func(_ paho.Client, err error) { lost <- err }))

	// A resumed backlog may come before Connect returns, but only after the CONNACK
	// has said whether the receipts still hold.
	s.taking.Lock()
	resumed, err := c.logIn(ctx, client)
	if err == nil && !resumed {
		s.receipts.Clear()
	}
	s.taking.Unlock()
	if err != nil {
		return 0, err
	}

	if s.session.loggedIn(resumed) {
		s.reportSessionLost()
	}

	began := time.Now()
	s.loggedIn.Store(true)
	defer s.loggedIn.Store(false)
	s.maintain(ctx, c, client)
	lasted := max(time.Since(began), 1)
	select {
	case <-ctx.Done():
		client.Disconnect(uint(goodbyeTimeout.Milliseconds()))
	case err := <-lost: // paho has stopped reading, so messages stay in order
		s.taking.Lock()
		c.inbox.Close()
		s.taking.Unlock()
		if !errors.Is(err, errConnDown) {
			return lasted, fmt.Errorf("%w: %w", errProtocol, err)
		}
	}
	return lasted, context.Cause(c.ctx)
}

// maintain subscribes and keeps the connection alive, until it or ctx ends.
func (s *Subscriber) maintain(ctx context.Context, c *conn, client paho.Client) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { c.ping(ctx) })

	// A refusal is retried on the same connection, where the session's backlog goes on draining:
	// mochi refuses a SUBSCRIBE whose packet id is also that of a message in flight.
	retry := newReconnectBackoff()
	for ctx.Err() == nil {
		warning, err := s.subscription.apply(ctx, c, client)
		if err == nil {
			if err := s.session.subscribed(); err != nil {
				warning = err.Error()
			}
			s.report(true, cmp.Or(s.contested(), warning))
			if !wake.Sleep(ctx.Done(), steadyAfter) {
				s.report(true, warning)
			}
			<-ctx.Done()
		} else if ctx.Err() == nil {
			s.report(false, err.Error())
			wake.Sleep(ctx.Done(), retry.NextBackOff())
		}
	}
}

// report records the state, and logs it if it is news.
func (s *Subscriber) report(up bool, problem string) {
	defer s.sink.StateChanged() // after the unlock, since it calls State
	s.reporting.Lock()
	defer s.reporting.Unlock()
	switch {
	case problem != "" && problem != s.problem:
		s.cfg.Log.Warn().Msg(problem)
	case problem == "" && up && (!s.up || s.problem != ""):
		s.cfg.Log.Info().Str("topic", s.subscription.filter).Str("clientId", s.cfg.ClientID).Msg("subscribed to the MQTT broker")
	}
	if s.up, s.problem = up, problem; up && s.history.UnheardSince.IsZero() {
		s.history.UnheardSince = time.Now()
	}
}

func (s *Subscriber) reportSessionLost() {
	s.reporting.Lock()
	defer s.reporting.Unlock()
	s.history.SessionsLost++
	s.history.LastSessionLost = time.Now()
	s.cfg.Log.Error().Msg("the broker has lost the gateway's session: samples that it took while the gateway was away are lost")
}

// State counts the one connection while it is logged in.
func (s *Subscriber) State() ingest.State {
	s.reporting.Lock()
	defer s.reporting.Unlock()
	state := ingest.State{Up: s.up, Problem: s.problem, Subscription: s.history}
	if s.heard.Load() {
		state.UnheardSince = time.Time{}
	}
	if s.loggedIn.Load() {
		state.Connections = 1
	}
	return state
}

func await(ctx context.Context, t paho.Token) error {
	select {
	case <-t.Done():
		return t.Error()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// releaseWatcher is a paho.Store that keeps nothing, since the broker holds each message until it
// is acknowledged. It is the only place where paho shows a PUBREL.
type releaseWatcher struct{ s *Subscriber }

func (w releaseWatcher) Put(_ string, p packets.ControlPacket) {
	if release, ok := p.(*packets.PubrelPacket); ok {
		w.s.receipts.Release(release.MessageID)
	}
}

func (releaseWatcher) Get(string) packets.ControlPacket { return nil }
func (releaseWatcher) All() []string                    { return nil }
func (releaseWatcher) Del(string)                       {}
func (releaseWatcher) Open()                            {}
func (releaseWatcher) Close()                           {}
func (releaseWatcher) Reset()                           {}
