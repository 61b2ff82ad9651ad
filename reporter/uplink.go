package reporter

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/window"
)

// uplink is a connection to NATS for one subject.
type uplink struct {
	subject    string
	options    nats.Options
	onConnect  func()
	log        zerolog.Logger
	detector   detector
	coreSendMu sync.Mutex

	mu   sync.Mutex
	conn *nats.Conn
	// down is why there is no connection, or nil.
	down error
	mode Mode
	// limit is the size of the next batch, and roundTrip the link's when idle.
	limit     int
	roundTrip time.Duration
}

func newUplink(rdb redis.UniversalClient, cfg Config, subject string, mode Mode) *uplink {
	u := &uplink{subject: subject, options: cfg.NATS, log: cfg.Log, mode: mode, limit: firstBatch, down: errNotYet}
	u.detector = detector{rdb: rdb, key: JetStreamKey(cfg.Namespace), auto: mode == Auto}

	o := &u.options
	o.AllowReconnect, o.MaxReconnect, o.RetryOnFailedConnect, o.IgnoreAuthErrorAbort = true, -1, true, true
	o.ReconnectWait, o.Timeout, o.FlusherTimeout, o.ReconnectOnFlusherError = time.Second, stallAfter, stallAfter, true
	// With a buffer, a publish would seem to work while disconnected.
	o.ReconnectBufSize = -1
	// The third unanswered ping ends the connection: a link that swallows bytes is noticed in 6 to 9 s.
	o.PingInterval, o.MaxPingsOut = 3*time.Second, 2
	return u
}

// JetStreamKey names the set of subjects that a stream has been seen to cover.
func JetStreamKey(namespace string) string { return window.Prefix(namespace) + "jetstream" }

// stayConnected keeps a connection until ctx ends. The library reconnects by itself, but gives up
// for good on an error from the server that it does not know.
func (u *uplink) stayConnected(ctx context.Context) {
	for ctx.Err() == nil {
		closed, connected := make(chan struct{}), wake.New()
		options := u.options
		options.ConnectedCB = func(*nats.Conn) { connected.Notify() }
		options.ReconnectedCB = options.ConnectedCB
		options.DisconnectedErrCB = func(_ *nats.Conn, err error) { u.lost(ctx, err) }
		options.ReconnectErrCB = options.DisconnectedErrCB
		options.ClosedCB = func(*nats.Conn) { close(closed) }
		options.AsyncErrorCB = func(conn *nats.Conn, _ *nats.Subscription, err error) {
			if !conn.IsConnected() {
				u.lost(ctx, err)
			}
		}
		if conn, err := options.Connect(); err != nil {
			u.lost(ctx, err)
		} else {
			u.attend(ctx, conn, connected, closed)
		}
		wake.Sleep(ctx.Done(), options.ReconnectWait)
	}
}

// attend prepares the connection each time that it comes up, until it is closed.
func (u *uplink) attend(ctx context.Context, conn *nats.Conn, connected, closed <-chan struct{}) {
	defer context.AfterFunc(ctx, conn.Close)()
	for {
		select {
		case <-closed:
			return
		case <-connected:
		}
		roundTrip, _ := conn.RTT() // If the link is gone again, it is measured next time.
		u.detector.forget()
		mode, _, _ := u.resolve(ctx, conn) // An upload asks again, and reports the error.
		u.mu.Lock()
		up := conn.IsConnected()
		if up {
			u.conn, u.down, u.roundTrip = conn, nil, roundTrip
		}
		u.mu.Unlock()
		if up {
			u.log.Info().Str("server", conn.ConnectedAddr()).Str("delivery", string(mode)).Msg("connected to NATS")
			u.onConnect()
		}
	}
}

func (u *uplink) lost(ctx context.Context, err error) {
	if err == nil {
		err = nats.ErrConnectionClosed
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if (u.down == nil || errors.Is(u.down, errNotYet)) && ctx.Err() == nil {
		u.log.Warn().Err(err).Msg("no connection to NATS; results wait in Redis")
	}
	u.down = err
}

var errNotYet = errors.New("not connected yet")

func (u *uplink) connection() (*nats.Conn, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.down != nil {
		return nil, fmt.Errorf("no connection to NATS: %w", u.down)
	}
	return u.conn, nil
}

// state returns the mode in use, and why there is no connection, if there is none.
func (u *uplink) state() (Mode, error) {
	_, err := u.connection()
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.mode, err
}

const (
	firstBatch = 32
	maxBatch   = 2048
)

func (u *uplink) batchLimit() int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.limit
}

// adapt sizes batches to about a second of the link's capacity. On a thin uplink a larger one would
// hold up the pings behind it, look like a dead link, and be sent again for ever.
func (u *uplink) adapt(sent int, took time.Duration, stalled bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	busy := max(took-u.roundTrip, time.Second/4)
	switch fits := int(time.Duration(sent) * time.Second / busy); {
	case stalled:
		u.limit = min(u.limit/2, firstBatch)
	case busy > time.Second || sent >= u.limit:
		u.limit = min(fits, maxBatch)
	}
	u.limit = max(u.limit, 1)
}
