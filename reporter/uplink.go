package reporter

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/delay/wake"
)

// uplink is a connection to NATS for one subject.
type uplink struct {
	subject  string
	delivery Mode
	options  nats.Options
	dialer   dialer
	// pingAfter is how long the link may be idle before it is tested.
	pingAfter time.Duration
	onConnect func()
	// streamFound fires when a stream first answers.
	streamFound wake.Signal
	log         zerolog.Logger

	// streamSeen is set once a stream has answered. lastAnswered is Reply or Core, for a service or nobody.
	streamSeen   atomic.Bool
	lastAnswered atomic.Pointer[Mode]
	// compressed is set while the connection is a WebSocket.
	compressed atomic.Bool

	mu      sync.Mutex
	current *session
	// down is why there is no connection, or nil.
	down error
}

func newUplink(cfg Config, subject string, delivery Mode, pingAfter time.Duration) *uplink {
	u := &uplink{subject: subject, delivery: delivery, options: cfg.NATS, pingAfter: pingAfter, log: cfg.Log, down: noConnection(errNotYet)}
	o := &u.options
	o.AllowReconnect, o.MaxReconnect, o.RetryOnFailedConnect, o.IgnoreAuthErrorAbort = true, -1, true, true
	o.CustomDialer, o.CustomReconnectDelayCB, o.FlusherTimeout, o.ReconnectOnFlusherError = &u.dialer, reconnectDelay, stallAfter, true
	// On a thin link, the TLS handshakes of both connections take seconds.
	o.Timeout = 3 * stallAfter
	// With a buffer, a publish would seem to work while disconnected.
	o.ReconnectBufSize = -1
	// Each write is compressed by itself, so a burst should fit in one.
	o.WriteBufferSize = 256 << 10
	// The library would ping a busy link too, and take a thin one for dead.
	o.PingInterval = -1
	return u
}

// reconnectDelay slows down after half a minute, since each try may cost a TLS handshake on a metered link.
func reconnectDelay(tries int) time.Duration {
	return time.Duration(min(max(tries-30, 1), 15)) * time.Second
}

// stayConnected keeps a connection until ctx ends. The library reconnects by itself, but gives up
// for good on an error from the server that it does not know.
func (u *uplink) stayConnected(ctx context.Context) {
	u.dialer.ctx = ctx
	for tries := 1; ctx.Err() == nil; tries++ {
		closed, connected := make(chan struct{}), wake.New()
		lost := func(err error) {
			if ctx.Err() == nil {
				u.lost(err)
			}
		}
		options := u.options
		options.ConnectedCB = func(*nats.Conn) { connected.Notify() }
		options.ReconnectedCB = options.ConnectedCB
		options.DisconnectedErrCB = func(_ *nats.Conn, err error) { lost(err) }
		options.ReconnectErrCB = options.DisconnectedErrCB
		options.ClosedCB = func(*nats.Conn) { close(closed) }
		options.AsyncErrorCB = func(conn *nats.Conn, _ *nats.Subscription, err error) {
			if !conn.IsConnected() {
				lost(err)
			}
		}
		began := time.Now()
		if conn, err := options.Connect(); err != nil {
			lost(err)
		} else {
			u.attend(ctx, conn, connected, closed)
		}
		if time.Since(began) > time.Minute {
			tries = 1
		}
		wake.Sleep(ctx.Done(), reconnectDelay(tries))
	}
}

// attend starts a session each time that the connection comes up, and tests it when idle, until it is closed.
func (u *uplink) attend(ctx context.Context, conn *nats.Conn, connected, closed <-chan struct{}) {
	defer context.AfterFunc(ctx, conn.Close)()
	for idle := time.After(u.pingAfter); ; {
		select {
		case <-closed:
			return
		case <-connected:
			u.begin(conn)
		case <-idle:
			next := u.pingAfter
			if s, err := u.session(); err == nil {
				next = s.keepAlive(u.pingAfter)
			}
			idle = time.After(next)
		}
	}
}

func (u *uplink) begin(conn *nats.Conn) {
	roundTrip, _ := conn.RTT() // If the link is gone again, it is measured next time.
	u.compressed.Store(strings.HasPrefix(conn.ConnectedUrl(), "ws"))
	s := u.newSession(conn, roundTrip)
	u.mu.Lock()
	before := u.current
	u.current, u.down = s, nil
	u.mu.Unlock()
	if before != nil {
		before.end(nats.ErrDisconnected)
	}
	// If it is lost from here on, the library says so.
	if !conn.IsConnected() {
		u.lost(nats.ErrDisconnected)
		return
	}
	u.log.Info().Str("server", conn.ConnectedAddr()).Str("delivery", string(u.mode())).Msg("connected to NATS")
	u.onConnect()
}

func (u *uplink) lost(err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	switch {
	case u.down != nil && errors.Is(err, net.ErrClosed):
		return // We have hung up, and said why.
	case err == nil:
		err = nats.ErrConnectionClosed
	}
	if u.down == nil || errors.Is(u.down, errNotYet) {
		u.log.Warn().Err(err).Msg("no connection to NATS; results wait in Redis")
	}
	if u.down = noConnection(err); u.current != nil {
		u.current.end(u.down)
	}
}

var errNotYet = errors.New("not connected yet")

func noConnection(cause error) error { return fmt.Errorf("no connection to NATS: %w", cause) }

// problem says why there is no connection, or is nil.
func (u *uplink) problem() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.down
}

// session returns the current session, or a new one if the server's complaint has ended that.
func (u *uplink) session() (*session, error) {
	u.mu.Lock()
	s, down := u.current, u.down
	u.mu.Unlock()
	if down != nil {
		return nil, down
	} else if s.alive.Err() == nil {
		return s, nil
	}
	// Without the lock, as the library blocks while it connects.
	next := u.newSession(s.conn, s.roundTrip)
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.current == s && u.down == nil {
		u.current = next
	} else {
		next.end(nats.ErrDisconnected)
	}
	return u.current, nil
}
