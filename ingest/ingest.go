// Package ingest takes samples over MQTT, as a broker or as a subscriber to one, and acknowledges
// each message only after the store has its samples.
//
// Both ways in put raw messages on one bounded queue. A single writer decodes them, commits them in
// batches and writes the acknowledgements, so these keep the order of arrival.
package ingest

import (
	"context"
	"crypto/tls"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/ingest/decode"
	"github.com/streamgauge/streamgauge/window"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// drainTimeout is how long a shutdown may spend on committing what has been taken.
const drainTimeout = 3 * time.Second

// Store keeps samples. It is a *window.Store.
type Store interface {
	// Add commits the samples. After an error it is called again with the same slice, or in parts.
	Add(ctx context.Context, samples []telemetry.Sample) ([]window.Outcome, error)
	// SetIntake is told whether the gateway is listening or subscribed.
	SetIntake(up bool)
	// GiveWay is told that intake is behind, and should come first for that long.
	GiveWay(time.Duration)
}

// Config chooses a way in: the subscriber if its URL is set, else the built-in broker.
type Config struct {
	Decoder    *decode.Decoder
	Broker     BrokerConfig
	Subscriber SubscriberConfig
	Log        zerolog.Logger
}

// BrokerConfig sets up the built-in broker.
type BrokerConfig struct {
	// Listen and TLSListen are host:port addresses. An empty one is not opened.
	Listen, TLSListen string
	// TLS is for TLSListen. With ClientCAs set, every client there must show a certificate.
	TLS *tls.Config
	// CredentialsFile lists the devices that may connect. See package credentials.
	CredentialsFile string
	// AllowAnonymous permits a listener beyond loopback with no credentials or client certificates.
	AllowAnonymous bool
	// MaxConnections is DefaultMaxConnections if zero.
	MaxConnections int
}

// SubscriberConfig sets up the subscription to an external broker.
type SubscriberConfig struct {
	// URL has the scheme tcp, mqtt, ssl, mqtts, ws or wss, and may hold user:password.
	URL string
	// ClientID names the persistent session. No two gateways may share one.
	ClientID string
	// Username and Password take the place of those in the URL.
	Username, Password string
	// ShareGroup, if set, splits the messages among the gateways in that group.
	ShareGroup string
	TLS        *tls.Config
	// SubscriptionFile, if set, is where the session's subscriptions are noted, so that an old one
	// can be removed after the topic or group changes. MQTT has no way to ask the broker for them.
	SubscriptionFile string
}

// Status is the state of the intake at one moment.
type Status struct {
	// Up is true while the gateway is listening or subscribed.
	Up bool
	// Problem says what is wrong with the way in. It can be set while Up is true.
	Problem string
	// HeldBack says why the store is refusing samples, and is empty when it is not.
	HeldBack string
	// Connections counts connected devices, or the one link to an external broker.
	Connections int
	// Samples by outcome, since the start.
	Stored, Duplicate, Unmeasured, Rejected uint64
}

// source is a way in.
type source interface {
	// run takes messages until ctx ends, then closes its connections.
	run(ctx context.Context)
	// describe fills in Up, Problem and Connections.
	describe(*Status)
}

// Intake is a running way in with its writer.
type Intake struct {
	source  source
	broker  *broker // nil when subscribing
	queue   *queue
	writer  *writer
	rejects *rejectLog
}

// New checks the settings and, for the built-in broker, binds the listeners. Run releases them.
func New(store Store, cfg Config) (*Intake, error) {
	if err := cfg.checkWayIn(); err != nil {
		return nil, err
	}
	in := &Intake{queue: newQueue(), rejects: newRejectLog(cfg.Log)}
	in.writer = &writer{store: store, decoder: cfg.Decoder, queue: in.queue, rejects: in.rejects, log: cfg.Log}
	if cfg.Subscriber.URL != "" {
		s, err := newSubscriber(cfg, in.queue, store.SetIntake)
		if err != nil {
			return nil, err
		}
		in.source, in.writer.linger.nudge = s, s.nudge
		return in, nil
	}
	b, err := newBroker(cfg, in.queue, in.rejects, store.SetIntake)
	if err != nil {
		return nil, err
	}
	in.source, in.broker = b, b
	return in, nil
}

// checkWayIn refuses settings of the way in that is not used: ignored, they would seem to guard it.
func (c *Config) checkWayIn() error {
	b, s := &c.Broker, &c.Subscriber
	switch {
	case s.URL != "" && b.CredentialsFile != "":
		return errors.New("--mqtt-credentials is for the built-in broker, which --mqtt-url turns off")
	case s.URL != "" && b.TLSListen != "":
		return errors.New("--mqtt-tls-listen is for the built-in broker, which --mqtt-url turns off")
	case s.URL == "" && (s.Username != "" || s.Password != ""):
		return errors.New("--mqtt-username and --mqtt-password need --mqtt-url; the built-in broker takes its users from --mqtt-credentials")
	case s.URL == "" && s.ShareGroup != "":
		return errors.New("--mqtt-share needs --mqtt-url")
	}
	return nil
}

// Run takes samples until ctx ends. Then it stops taking, commits and acknowledges what it can
// within 3 s, and closes the connections last, since the acknowledgements travel on them. A call to
// Store.Add that is stuck on a stalled Redis is not waited for: closing the Redis client ends it.
func (in *Intake) Run(ctx context.Context) error {
	open, closeAll := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer closeAll()
		in.writer.run(open)
	}()
	go func() {
		defer closeAll()
		<-ctx.Done()
		in.queue.close()
		sleep(open, drainTimeout)
	}()
	in.source.run(open)
	return nil
}

// Addr returns the address of the built-in broker's plain listener, or "" if there is none.
func (in *Intake) Addr() string {
	if in.broker == nil {
		return ""
	}
	return in.broker.addr(false)
}

// TLSAddr returns the address of the built-in broker's TLS listener, or "" if there is none.
func (in *Intake) TLSAddr() string {
	if in.broker == nil {
		return ""
	}
	return in.broker.addr(true)
}

// Reload reads the credentials file again, if there is one, and disconnects the devices that were
// removed or changed. After an error the old credentials stay in force.
func (in *Intake) Reload() error {
	if in.broker == nil {
		return nil
	}
	return in.broker.reload()
}

// Status returns the present state and the counts.
func (in *Intake) Status() Status {
	var s Status
	in.source.describe(&s)
	in.writer.describe(&s)
	s.Rejected = in.rejects.samples.Load()
	return s
}

// Rejects returns the counts by reason and the latest rejects.
func (in *Intake) Rejects() Rejects { return in.rejects.snapshot() }
