// Package window keeps samples in Redis and turns each stream's window into one result.
//
// Add stores samples. Run closes windows, when a key's expiry event says so or else soon after their
// deadline, and watches for silent streams. Results and Events are the lists that they fill. Any
// number of stores may work on one namespace.
package window

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/window/internal/dating"
	"github.com/streamgauge/streamgauge/window/outbox"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Store is one gateway's view of a namespace. It wires the parts together, and none of them knows it.
type Store struct {
	// Results and Events hold what waits to be sent to the centre.
	Results, Events *outbox.List

	db    *database
	cfg   *Config
	grace *outageGrace
	loops *supervisor

	adder      *adder
	server     *serverCheck
	clockWatch *clockWatch
	expirer    *expirer
	listener   *listener
	closer     *closer
	silence    *silenceWatch
	lister     *lister
}

// New returns a store without touching Redis. The caller closes rdb.
func New(rdb redis.UniversalClient, cfg Config) *Store {
	db := &database{rdb: rdb, keys: keyspace(Prefix(cfg.Namespace)), clock: &redisClock{local: cfg.Now}}
	repair := func(ctx context.Context, err error, keys outbox.Keys) error {
		return db.quarantineWrongType(ctx, err,
			typedKey{keys.List, "list"}, typedKey{keys.Lock, "string"}, typedKey{keys.Unconfirmed, "list"}, typedKey{keys.Counts, "hash"})
	}
	results, events := outbox.New(rdb, db.keys.results(), repair), outbox.New(rdb, db.keys.events(), repair)
	grace, server := newOutageGrace(cfg.Now), &serverCheck{database: db, cfg: &cfg, results: results, events: events, id: cfg.LastID}
	expiries, expired := new(expiryQueue), &expiredStreams{streams: map[telemetry.StreamKey]int64{}, wake: wake.New()}
	pacer := &closePacer{now: cfg.Now, window: cfg.Window, sampleInterval: cfg.SampleInterval}
	dater := &dater{database: db, cfg: &cfg, Gateway: dating.Gateway{Interval: cfg.SampleInterval.Milliseconds(), Shared: cfg.SharedSamples}}
	lister := &lister{database: db, cfg: &cfg, server: server, pacer: pacer, events: events}
	return &Store{
		Results: results, Events: events, db: db, cfg: &cfg, grace: grace, server: server,
		loops: &supervisor{log: cfg.Log, problems: map[string]error{}},
		adder: &adder{
			database: db, cfg: &cfg, grace: grace, server: server, expiries: expiries, pacer: pacer,
			dater: dater, poll: &poll{cfg: &cfg, site: &dater.SiteClock},
			streams: map[telemetry.Stream]*tracked{}, counter: rand.Uint32(), full: map[string]time.Time{},
			unmeasured: unmeasuredStreams{last: map[telemetry.Stream]time.Time{}},
		},
		clockWatch: &clockWatch{database: db, cfg: &cfg, grace: grace},
		expirer:    &expirer{database: db, ttl: cfg.ttl(), queue: expiries, pacer: pacer},
		listener:   &listener{database: db, cfg: &cfg, expired: expired},
		closer:     &closer{database: db, cfg: &cfg, grace: grace, pacer: pacer, expired: expired, results: results, patience: eventPatience, listedUnit: lister.unitOf},
		silence:    &silenceWatch{database: db, cfg: &cfg, grace: grace, events: events},
		lister:     lister,
	}
}

// Site is the site's name. It is empty until Open has returned.
func (s *Store) Site() string {
	if s.server.latest.Load() == nil {
		return ""
	}
	return s.cfg.Site
}

// SetIntake tells the store whether samples can reach it. It starts with false.
func (s *Store) SetIntake(up bool) { s.grace.setIntake(up) }

// Pending tells the store when the oldest sample arrived that has yet to be added, in epoch ms, or 0 if there is none.
// Windows that came due since then wait for it, for up to two seconds.
func (s *Store) Pending(since int64) { s.closer.pacer.pendingSince.Store(since) }

// GiveWay makes closing leave most of Redis's time to Add for a while, because intake is behind.
func (s *Store) GiveWay(d time.Duration) { s.closer.pacer.giveWay(d) }

// Open waits until Redis answers and has been checked. Until then, Add fails.
func (s *Store) Open(ctx context.Context) error {
	for {
		server, err := s.server.open(ctx)
		if errors.Is(err, ErrUnusable) {
			return err
		} else if err == nil {
			err = s.clockWatch.sync(ctx)
		}
		if s.loops.note(ctx, reaching, err); err == nil {
			if caution := server.Caution(); caution != "" {
				s.cfg.Log.Warn().Msg(caution)
			}
			s.server.latest.Store(&server)
			return nil
		}
		if wake.Sleep(ctx.Done(), tick) {
			return ctx.Err()
		}
	}
}

// tick is how often Redis is asked for its time, which also shows that it is there.
const tick = 200 * time.Millisecond

// Run closes windows and watches for silence until ctx ends. Call Open first.
func (s *Store) Run(ctx context.Context) error {
	running, ctx := errgroup.WithContext(ctx)
	start := func(name string, interval time.Duration, woken wake.Signal, step func(context.Context) error) {
		running.Go(func() error { return s.loops.repeat(ctx, name, interval, woken, step) })
	}
	defer s.listener.unsubscribe()
	start(reaching, tick, nil, s.clockWatch.step)
	start("touching expired keys", tick/5, nil, s.expirer.step)
	start("listening for expiry events", 2*time.Second, nil, s.listener.step)
	start("closing windows", 2*tick, s.closer.expired.wake, s.closer.step)
	start("watching for silence", min(time.Second, s.cfg.heardStep()), nil, s.silence.step)
	start("listing streams", tick, nil, s.lister.step)
	start("checking Redis's settings", 2*time.Second, nil, s.server.step)
	return running.Wait()
}

// Health is what the store knows of Redis without asking it.
type Health struct {
	// Problem says why samples cannot be stored now, or is nil.
	Problem error
	// EventsMissing is set if expiry events cannot be turned on, and do not come. Windows then close a second later.
	EventsMissing bool
	Server        Server
	// Emptied is how often Redis was found to have lost the namespace, most recently at LastEmptied.
	Emptied     int64
	LastEmptied time.Time
	// LocksLost is how often a batch of windows lost a lock, and had to be closed again.
	LocksLost int64
	// ClockBehind is how far the gateway's clock is behind the time by which samples are dated: that which most devices agree on.
	ClockBehind time.Duration
}

// Health never blocks.
func (s *Store) Health() Health {
	h := Health{EventsMissing: !s.listener.enabled.Load() && s.listener.expired.missing(), LocksLost: s.closer.locksLost.Load()}
	h.ClockBehind = time.Duration(s.adder.poll.skew.Load()) * time.Millisecond
	server := s.server.latest.Load()
	if server != nil {
		h.Server = *server
	}
	if h.Emptied = s.server.emptied.Load(); h.Emptied > 0 {
		h.LastEmptied = *s.server.lastEmptied.Load()
	}
	switch unreachable, backpressure := s.loops.unreachable(), s.server.backpressure(); {
	case backpressure != nil: // first, as a full disk may be why Redis is away
		h.Problem = backpressure
	case unreachable != nil:
		h.Problem = fmt.Errorf("cannot reach Redis: %w", unreachable)
	case server == nil:
		h.Problem = errNotOpen
	case s.db.clock.age() > awayAfter:
		h.Problem = errors.New("no answer from Redis")
	case server.MaxMemory > 0 && server.UsedMemory >= server.MaxMemory:
		h.Problem = ErrFull
	default:
		h.Problem = server.Usable()
	}
	return h
}
