package reporter

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"
)

// detector finds out, for Auto, whether a stream covers the subject.
type detector struct {
	auto bool
	rdb  redis.UniversalClient
	key  string
	// unsaved is set while a stream has been seen that Redis does not know of.
	unsaved atomic.Bool

	mu sync.Mutex
	// nextLook is when the last answer goes stale.
	nextLook time.Time
}

// lookupTimeout is how long the server has to say whether there is a stream, beyond the round trip.
const lookupTimeout = 2 * time.Second

func (d *detector) forget() { d.lookAgainIn(0) }

func (d *detector) lookAgainIn(wait time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.nextLook = time.Now().Add(wait)
}

func (d *detector) stale() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !time.Now().Before(d.nextLook)
}

// resolve returns the mode for the next upload. It is unsure where the server did not say whether
// there is a stream, as when we may not ask: then the upload itself watches for an acknowledgement.
func (u *uplink) resolve(ctx context.Context, conn *nats.Conn) (mode Mode, unsure bool, err error) {
	u.mu.Lock()
	mode, timeout := u.mode, lookupTimeout+u.roundTrip
	u.mu.Unlock()
	d := &u.detector
	if d.unsaved.Load() {
		return u.stepUp(ctx), false, nil
	}
	if !d.auto || mode == JetStream || !d.stale() {
		return mode, false, nil
	}
	if seen, err := d.rdb.SIsMember(ctx, d.key, u.subject).Result(); err != nil {
		return mode, false, fmt.Errorf("look up the delivery mode in Redis: %w", err)
	} else if seen {
		return u.setMode(JetStream), false, nil
	}

	switch _, err = FindJetStream(ctx, conn, u.subject, timeout); {
	case err == nil:
		return u.stepUp(ctx), false, nil
	case errors.Is(err, ErrNoJetStream):
		d.lookAgainIn(5 * time.Second)
		return u.setMode(Core), false, nil
	case errors.Is(err, context.DeadlineExceeded):
		return u.setMode(Core), true, nil
	}
	return mode, false, fmt.Errorf("ask whether a stream covers %s: %w", u.subject, err)
}

// stepUp switches to JetStream for good. Until Redis has noted that, each upload tries again.
func (u *uplink) stepUp(ctx context.Context) Mode {
	d := &u.detector
	d.unsaved.Store(d.rdb.SAdd(ctx, d.key, u.subject).Err() != nil)
	return u.setMode(JetStream)
}

func (u *uplink) setMode(mode Mode) Mode {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.mode == Core && mode == JetStream {
		u.log.Info().Msg("a stream now covers the subject; deliveries wait for its acknowledgement")
	}
	if u.mode != JetStream {
		u.mode = mode
	}
	return u.mode
}

// ErrNoJetStream means that the server has no JetStream, or no stream that covers a subject.
var ErrNoJetStream = errors.New("no JetStream stream covers")

// FindJetStream returns the name of the JetStream stream that covers a subject.
func FindJetStream(ctx context.Context, conn *nats.Conn, subject string, timeout time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	js, _ := jetstream.New(conn) // Only a bad option fails it.
	name, err := js.StreamNameBySubject(ctx, subject)
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, nats.ErrNoResponders) ||
		errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		return "", fmt.Errorf("%w %s", ErrNoJetStream, subject)
	}
	return name, err
}
