// Package window keeps samples in Redis and turns each stream's window into one result.
//
// Add stores samples. Run closes windows, when a key's expiry event says so or when the sweeper
// finds them overdue, and watches for silent streams. Results and Events are the lists that they
// fill. Any number of stores may work on one namespace.
package window

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

// Store is one gateway's view of a namespace.
type Store struct {
	// Results and Events hold what waits to be sent to the centre.
	Results, Events *Outbox

	rdb  redis.UniversalClient
	cfg  Config
	keys keyspace

	clock   clock
	hold    hold
	expired expiredStreams
	firsts  firstKeys
	adder   adder

	// server is the latest look at Redis, and nil until Open has accepted it.
	server         atomic.Pointer[Server]
	listening      atomic.Bool
	lastSlowCommit atomic.Pointer[time.Time]

	mu       sync.Mutex
	problems map[string]error // by the name of the loop
}

// New returns a store without touching Redis. The caller closes rdb.
func New(rdb redis.UniversalClient, cfg Config) (*Store, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	s := &Store{rdb: rdb, cfg: cfg, keys: keyspace(Prefix(cfg.Namespace)), problems: map[string]error{}}
	s.Results, s.Events = newOutbox(s, s.keys.results()), newOutbox(s, s.keys.events())
	s.hold.init()
	s.expired.init()
	s.adder.init(s)
	return s, nil
}

// ErrUnusable marks a Redis on which the promise cannot be kept. Waiting will not mend it.
var ErrUnusable = errors.New("this Redis cannot be used")

// Open waits until Redis answers and has been checked. Until then, Add fails.
func (s *Store) Open(ctx context.Context) error {
	for {
		err := s.open(ctx)
		if errors.Is(err, ErrUnusable) {
			return err
		}
		if s.note(ctx, reaching, err); err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(tick):
		}
	}
}

func (s *Store) open(ctx context.Context) error {
	server, err := Inspect(ctx, s.rdb, s.cfg.Namespace)
	if err != nil {
		return err
	}
	if err := server.Usable(); err != nil {
		return err
	}
	if err := s.claimFormat(ctx); err != nil {
		return err
	}
	if err := s.syncClock(ctx); err != nil {
		return err
	}
	if caution := server.Caution(); caution != "" {
		s.cfg.Log.Warn().Msg(caution)
	}
	s.server.Store(&server)
	return nil
}

// tick is how often Redis is asked for its time, which also shows that it is there.
const tick = 200 * time.Millisecond

// reaching names the loop whose error says that Redis is away.
const reaching = "reaching Redis"

// Run closes windows and watches for silence until ctx ends. Call Open first.
func (s *Store) Run(ctx context.Context) error {
	loops, ctx := errgroup.WithContext(ctx)
	start := func(name string, interval time.Duration, wake <-chan struct{}, step func(context.Context) error) {
		loops.Go(func() error { return s.repeat(ctx, name, interval, wake, step) })
	}
	listener, sweeper, closer := &listener{Store: s}, &sweeper{Store: s}, &closer{Store: s, patience: sweeperPatience}
	defer listener.unsubscribe()

	start(reaching, tick, nil, sweeper.step)
	start("touching expired keys", tick/5, nil, sweeper.touch)
	start("listening for expiry events", 2*time.Second, nil, listener.step)
	start("closing windows", 2*tick, s.expired.wake, closer.step)
	start("watching for silence", min(time.Second, s.cfg.SilentAfter/6), nil, s.watchSilence)
	start("checking Redis's settings", 2*time.Second, nil, s.recheck)
	return loops.Wait()
}

func (s *Store) repeat(ctx context.Context, name string, interval time.Duration, wake <-chan struct{}, step func(context.Context) error) error {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		err := step(ctx)
		if errors.Is(err, ErrUnusable) {
			return err
		}
		s.note(ctx, name, err)
		select {
		case <-ctx.Done():
		case <-ticker.C:
		case <-wake:
		}
	}
	return nil
}

// note logs when a loop starts and stops failing. While Redis is away, one loop speaks for all.
func (s *Store) note(ctx context.Context, loop string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	failing := s.problems[loop] != nil
	if ctx.Err() != nil || err != nil && loop != reaching && s.problems[reaching] != nil {
		return
	}
	if err != nil && !failing {
		s.cfg.Log.Warn().Err(err).Msg(loop + " fails; trying on")
	} else if err == nil && failing {
		s.cfg.Log.Info().Msg(loop + " works again")
	}
	s.problems[loop] = err
}

// Health is what the store knows of Redis without asking it.
type Health struct {
	// Problem says why samples cannot be stored now, or is nil.
	Problem error
	// Listening reports whether expiry events are on and subscribed to. Without them the sweeper closes windows.
	Listening bool
	Server    Server
}

// Health never blocks.
func (s *Store) Health() Health {
	h := Health{Listening: s.listening.Load()}
	s.mu.Lock()
	unreachable := s.problems[reaching]
	s.mu.Unlock()
	server := s.server.Load()
	if server != nil {
		h.Server = *server
	}
	switch {
	case unreachable != nil:
		h.Problem = fmt.Errorf("cannot reach Redis: %w", unreachable)
	case server == nil:
		h.Problem = errNotOpen
	case s.clock.age() > awayAfter:
		h.Problem = errors.New("no answer from Redis")
	case server.MaxMemory > 0 && server.UsedMemory >= server.MaxMemory:
		h.Problem = ErrFull
	default:
		h.Problem = server.Usable()
	}
	return h
}

var errNotOpen = errors.New("waiting for Redis")
