package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"
	"github.com/rs/zerolog"
)

const (
	// keepAlive is what the broker is told. It drops a gateway that is silent for 1.5 times as long.
	keepAlive = 10 * time.Second
	// MQTT 3.1.1 gives no reason when a second client takes over a session. The sign is that
	// contestedAfter connections in a row are accepted, then closed before they are steadyAfter old.
	contestedAfter = 3
	steadyAfter    = 10 * time.Second
	// goodbyeTimeout is how long a shutdown waits for the DISCONNECT packet to go out.
	goodbyeTimeout = 250 * time.Millisecond
)

// errProtocol is paho's own reason to hang up.
var errProtocol = errors.New("the broker broke the protocol")

// subscriber takes messages from an external broker, through a persistent session. It makes a new
// paho client for each connection, so that it knows which one a message must be acknowledged on.
type subscriber struct {
	endpoint     *endpoint
	clientID     string
	subscription *subscription
	queue        *queue
	log          zerolog.Logger
	setIntake    func(up bool)

	link      atomic.Pointer[link] // set while logged in
	cutShort  int                  // connections in a row that the broker closed early
	taking    sync.Mutex           // guards receipts
	receipts  receipts
	reporting sync.Mutex // guards up and problem
	up        bool
	problem   string
}

func newSubscriber(cfg Config, q *queue, setIntake func(bool)) (*subscriber, error) {
	c := cfg.Subscriber
	if c.ClientID == "" {
		return nil, errors.New("--gateway-id must not be empty: it names the MQTT session")
	}
	endpoint, err := newEndpoint(c)
	if err != nil {
		return nil, err
	}
	subscription, err := newSubscription(cfg.Decoder.Filter(), c.ShareGroup, c.SubscriptionFile)
	if err != nil {
		return nil, err
	}
	return &subscriber{
		endpoint: endpoint, clientID: c.ClientID, subscription: subscription, queue: q, setIntake: setIntake,
		log:     cfg.Log.With().Stringer("broker", endpoint).Logger(),
		problem: fmt.Sprintf("not yet subscribed at %s", endpoint),
	}, nil
}

func newReconnectBackoff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval: 100 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.25, MaxInterval: 2 * time.Second,
	}
}

func (s *subscriber) run(ctx context.Context) {
	defer s.report(false, "")
	retry := newReconnectBackoff()
	for {
		lasted, err := s.connectOnce(ctx)
		if ctx.Err() != nil {
			return
		}
		switch {
		case lasted == 0:
			s.cutShort = 0
			s.report(false, fmt.Sprintf("cannot connect to %s: %s", s.endpoint, advise(err)))
		case lasted >= steadyAfter || errors.Is(err, errSilent) || errors.Is(err, errProtocol):
			s.cutShort = 0
			retry.Reset()
			s.report(false, fmt.Sprintf("lost the connection to %s: %s", s.endpoint, err))
		default:
			if s.cutShort++; s.cutShort < contestedAfter {
				retry.Reset()
			}
			s.report(false, cmp.Or(s.contested(), fmt.Sprintf("lost the connection to %s: %s", s.endpoint, err)))
		}
		sleep(ctx, retry.NextBackOff())
	}
}

func advise(err error) string {
	if errors.Is(err, packets.ErrorRefusedNotAuthorised) || errors.Is(err, packets.ErrorRefusedBadUsernameOrPassword) {
		return "the broker refused the login; check --mqtt-username and --mqtt-password"
	}
	return err.Error()
}

// contested describes the problem if another client seems to have our id, and is empty otherwise.
func (s *subscriber) contested() string {
	if s.cutShort < contestedAfter {
		return ""
	}
	return fmt.Sprintf("the broker keeps closing the connection soon after accepting it: another gateway "+
		"probably uses the same client id %q; give each its own --gateway-id", s.clientID)
}

// connectOnce takes messages until the connection or ctx ends. It returns how long it was logged
// in, which is zero if it never was, and why that ended.
func (s *subscriber) connectOnce(ctx context.Context) (time.Duration, error) {
	conn, err := s.endpoint.dial(ctx, &s.queue.paced)
	if err != nil {
		return 0, err
	}
	l := newLink(conn)
	defer l.Close()
	defer context.AfterFunc(ctx, func() { // a stuck write must not hold up a shutdown
		sleep(l.ctx, goodbyeTimeout)
		_ = l.Close()
	})()
	lost := make(chan error, 1)
	client := paho.NewClient(s.options(l).SetConnectionLostHandler(func(_ paho.Client, err error) { lost <- err }))

	// A resumed backlog may reach the handler before Connect returns, but only after the CONNACK
	// has said whether the receipts still hold.
	s.taking.Lock()
	login := client.Connect().(*paho.ConnectToken)
	err = await(ctx, login)
	if err == nil && !login.SessionPresent() {
		s.receipts = receipts{}
	}
	s.taking.Unlock()
	if errors.Is(err, errLinkDown) {
		err = context.Cause(l.ctx)
	}
	if err != nil {
		return 0, err
	}

	began := time.Now()
	s.link.Store(l)
	defer s.link.Store(nil)
	s.maintain(ctx, l, client)
	lasted := max(time.Since(began), 1)
	select {
	case <-ctx.Done():
		client.Disconnect(uint(goodbyeTimeout.Milliseconds()))
	case err := <-lost: // the handler has returned for the last time, so messages stay in order
		if !errors.Is(err, errLinkDown) {
			return lasted, fmt.Errorf("%w: %w", errProtocol, err)
		}
	}
	return lasted, context.Cause(l.ctx)
}

func (s *subscriber) options(l *link) *paho.ClientOptions {
	from := &sender{conn: l}
	return paho.NewClientOptions().
		AddBroker(s.endpoint.String()).
		SetCustomOpenConnectionFn(func(*url.URL, paho.ClientOptions) (net.Conn, error) { return l, nil }).
		SetProtocolVersion(4).
		SetClientID(s.clientID).SetUsername(s.endpoint.username).SetPassword(s.endpoint.password).
		SetCleanSession(false).
		SetAutoReconnect(false).
		SetKeepAlive(keepAlive).SetPingTimeout(math.MaxInt64). // see link
		SetAutoAckDisabled(true).
		SetStore(releaseWatcher{s}).
		SetLogger(slog.New(slog.DiscardHandler)). // it logs several lines a message; its errors reach us anyway
		SetDefaultPublishHandler(func(_ paho.Client, m paho.Message) {
			s.taking.Lock()
			defer s.taking.Unlock()
			// This fails only when the link or the gateway is going down. The broker then sends it again.
			_ = s.receipts.put(l.ctx, s.queue, &message{
				from: from, topic: m.Topic(), payload: m.Payload(), size: min(len(m.Topic())+len(m.Payload()), maxPacketSize),
				id: m.MessageID(), qos: m.Qos(),
				replayed: m.Retained(), // the flag is cleared on a live message [MQTT-3.3.1-9]
			}, 0)
		})
}

// maintain subscribes and keeps the link alive, until it or ctx ends.
func (s *subscriber) maintain(ctx context.Context, l *link, client paho.Client) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { l.ping(ctx) })

	// A refusal is retried on the same connection, where the session's backlog goes on draining:
	// mochi refuses a SUBSCRIBE whose packet id is also that of a message in flight.
	retry := newReconnectBackoff()
	for ctx.Err() == nil {
		warning, err := s.subscription.apply(ctx, client)
		if err == nil {
			s.report(true, cmp.Or(s.contested(), warning))
			if sleep(ctx, steadyAfter); ctx.Err() == nil {
				s.report(true, warning)
			}
			<-ctx.Done()
		} else if ctx.Err() == nil {
			s.report(false, err.Error())
			sleep(ctx, retry.NextBackOff())
		}
	}
}

func (s *subscriber) nudge() {
	if l := s.link.Load(); l != nil {
		sendTCPAck(l.Conn)
	}
}

// report records the state, and logs it if it is news.
func (s *subscriber) report(up bool, problem string) {
	s.reporting.Lock()
	defer s.reporting.Unlock()
	switch {
	case problem != "" && problem != s.problem:
		s.log.Warn().Msg(problem)
	case problem == "" && up && (!s.up || s.problem != ""):
		s.log.Info().Str("topic", s.subscription.filter).Str("clientId", s.clientID).Msg("subscribed to the MQTT broker")
	}
	if up != s.up {
		s.setIntake(up)
	}
	s.up, s.problem = up, problem
}

func (s *subscriber) describe(status *Status) {
	s.reporting.Lock()
	defer s.reporting.Unlock()
	status.Up, status.Problem = s.up, s.problem
	if s.link.Load() != nil {
		status.Connections = 1
	}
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
type releaseWatcher struct{ s *subscriber }

func (w releaseWatcher) Put(_ string, p packets.ControlPacket) {
	if release, ok := p.(*packets.PubrelPacket); ok {
		w.s.taking.Lock()
		defer w.s.taking.Unlock()
		w.s.receipts.release(release.MessageID)
	}
}

func (releaseWatcher) Get(string) packets.ControlPacket { return nil }
func (releaseWatcher) All() []string                    { return nil }
func (releaseWatcher) Del(string)                       {}
func (releaseWatcher) Open()                            {}
func (releaseWatcher) Close()                           {}
func (releaseWatcher) Reset()                           {}
