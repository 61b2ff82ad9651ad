package window

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// listener receives Redis's expiry events. An event is only a hint: one that is lost costs a second.
type listener struct {
	*database
	cfg     *Config
	expired *expiredStreams

	// enabled is set while CONFIG shows that events are on.
	enabled  atomic.Bool
	node     *redis.Client
	pubsub   *redis.PubSub
	receiver sync.WaitGroup
	// refused is when Redis last refused CONFIG.
	refused time.Time
}

// step keeps events on and the subscription on the right node. A restart of Redis turns events off,
// and a Cluster failover moves the namespace, without any error on the subscription.
func (l *listener) step(ctx context.Context) error {
	node, err := Node(ctx, l.rdb, l.cfg.Namespace)
	if err != nil {
		return err
	}
	if node != l.node {
		l.unsubscribe()
		l.subscribe(ctx, node)
	}
	if l.cfg.Now().Sub(l.refused) < time.Minute {
		return nil
	}
	err = enableEvents(ctx, node)
	l.enabled.Store(err == nil)
	if _, answered := errors.AsType[redis.Error](err); answered && !redis.IsLoadingError(err) {
		if l.refused.IsZero() {
			l.cfg.Log.Info().Err(err).Msg("Redis refuses CONFIG; unless notify-keyspace-events has Ex, windows close a second later")
		}
		l.refused = l.cfg.Now()
		return nil
	}
	return err
}

// enableEvents adds to the server's flags, which others may depend on.
func enableEvents(ctx context.Context, node *redis.Client) error {
	const setting = "notify-keyspace-events"
	settings, err := node.ConfigGet(ctx, setting).Result()
	if err != nil {
		return err
	}
	flags := settings[setting]
	if strings.Contains(flags, "E") && strings.ContainsAny(flags, "xA") {
		return nil
	}
	return node.ConfigSet(ctx, setting, flags+"Ex").Err()
}

func (l *listener) subscribe(ctx context.Context, node *redis.Client) {
	l.node, l.pubsub = node, node.Subscribe(ctx, fmt.Sprintf("__keyevent@%d__:expired", node.Options().DB))
	l.expired.latest.Store(l.clock.now())
	events := l.pubsub.Channel()
	l.receiver.Go(func() {
		for event := range events {
			if stream, ours := l.keys.sampleStream(event.Payload); ours {
				l.expired.add(stream, l.clock.now())
			}
		}
	})
}

func (l *listener) unsubscribe() {
	if l.pubsub != nil {
		l.pubsub.Close()
		l.receiver.Wait()
	}
}

// expiredStreams holds the streams of which a key has just expired, and when, in Redis's time.
type expiredStreams struct {
	mu      sync.Mutex
	streams map[telemetry.StreamKey]int64
	// wake fires shortly after the first of a burst of events, so that its windows close together.
	wake   wake.Signal
	waking bool
	// latest is when the last event came, or the subscription began. missed is when a window
	// was opened that has since closed without one. They tell whether events are on where CONFIG does not.
	latest, missed atomic.Int64
}

const (
	gatherEvents = 10 * time.Millisecond
	// eventSlack, in ms, is how much later than its first key's event a window may be due.
	eventSlack = 250
)

func (e *expiredStreams) add(stream telemetry.StreamKey, now int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.streams[stream] = now
	e.latest.Store(now)
	if !e.waking {
		e.waking = true
		time.AfterFunc(gatherEvents, func() {
			e.mu.Lock()
			defer e.mu.Unlock()
			e.waking = false
			e.wake.Notify()
		})
	}
}

// missing reports whether no event has come in the whole life of a window.
func (e *expiredStreams) missing() bool {
	return e.missed.Load()+eventSlack > max(e.latest.Load(), eventSlack)
}

// covers reports whether an event has come for a window with this deadline.
func (e *expiredStreams) covers(stream telemetry.StreamKey, deadline int64) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return deadline <= e.streams[stream]+eventSlack
}

// dropBefore forgets the events that a finished pass, which began at now, has dealt with.
func (e *expiredStreams) dropBefore(now int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	maps.DeleteFunc(e.streams, func(_ telemetry.StreamKey, at int64) bool { return at+eventSlack < now })
}
