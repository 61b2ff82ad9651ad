package window

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/streamgauge/streamgauge/testenv"
)

func TestMain(m *testing.M) {
	logging.Disable()
	goleak.VerifyTestMain(m)
}

// t0 is the start of a minute, long ago.
const t0 = 1772403000000

var camera = Stream{"cam", "1"}

// site is a store on a Redis of its own. Unless run is called, windows close only when a test says so.
type site struct {
	*Store
	t      *testing.T
	server *testenv.Redis

	mu       sync.Mutex
	triggers map[Trigger]int
}

type option func(*Config)

func shortWindows(c *Config) { c.Window, c.Grace = time.Second, 0 }

func newSite(t *testing.T, options ...option) *site {
	t.Helper()
	server := testenv.StartRedis(t)
	return openSite(t, server, server.Client(t), options...)
}

func openSite(t *testing.T, server *testenv.Redis, rdb redis.UniversalClient, options ...option) *site {
	t.Helper()
	s := &site{t: t, server: server, triggers: map[Trigger]int{}}
	cfg := DefaultConfig()
	cfg.Site = "edge"
	cfg.OnClose = func(by Trigger, _ time.Duration) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.triggers[by]++
	}
	for _, apply := range options {
		apply(&cfg)
	}
	var err error
	s.Store, err = New(rdb, cfg)
	require.NoError(t, err)
	require.NoError(t, s.Open(t.Context()))
	s.SetIntake(true)
	s.steadyFor(time.Hour)
	return s
}

// another is a second gateway, or the same one after a restart.
func (s *site) another(options ...option) *site {
	return openSite(s.t, s.server, s.server.Client(s.t), options...)
}

// steadyFor makes it look as if nothing has been away for that long.
func (s *site) steadyFor(d time.Duration) {
	require.NoError(s.t, s.syncClock(s.t.Context()))
	s.hold.mu.Lock()
	defer s.hold.mu.Unlock()
	s.hold.changed, s.hold.until, s.hold.refused = time.Now().Add(-d), time.Time{}, time.Time{}
}

func (s *site) run() { s.background(s.Run) }

func (s *site) background(run func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- run(ctx) }()
	s.t.Cleanup(func() {
		cancel()
		require.NoError(s.t, <-stopped)
	})
}

func (s *site) closedBy(by Trigger) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.triggers[by]
}

func sample(stream Stream, timestamp int64, lostRate float64) Sample {
	return Sample{Stream: stream, Timestamp: timestamp, LostRate: lostRate, Arrived: time.Now().UnixMilli()}
}

// seconds returns one sample a second of camera, from t0 + from.
func seconds(from, n int) (samples []Sample) {
	for i := from; i < from+n; i++ {
		samples = append(samples, sample(camera, t0+int64(i)*1000+int64(i*7%20), float64(i%10)))
	}
	return samples
}

// live makes samples arrive as they are taken. Otherwise they come long after t0, as a backlog.
func live(samples ...Sample) []Sample {
	for i := range samples {
		samples[i].Arrived = samples[i].Timestamp
	}
	return samples
}

// bothWays runs a test with samples that go in their window's index, and with ones that do not.
func bothWays(t *testing.T, test func(t *testing.T, arriving func(...Sample) []Sample)) {
	t.Parallel()
	for name, arriving := range map[string]func(...Sample) []Sample{"live": live, "backlog": func(s ...Sample) []Sample { return s }} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, arriving)
		})
	}
}

func (s *site) add(samples ...Sample) []Outcome {
	s.t.Helper()
	outcomes, err := s.Add(s.t.Context(), samples)
	require.NoError(s.t, err)
	return slices.Clone(outcomes)
}

// shiftDeadlines moves every deadline, as the passing of time or a step of the clock does.
func (s *site) shiftDeadlines(by time.Duration) {
	ctx := s.t.Context()
	due := s.rdb.ZRangeWithScores(ctx, s.keys.due(), 0, -1).Val()
	for i := range due {
		due[i].Score += float64(by.Milliseconds())
	}
	if len(due) > 0 {
		require.NoError(s.t, s.rdb.ZAdd(ctx, s.keys.due(), due...).Err())
	}
}

// ripen makes every open window due, and returns them.
func (s *site) ripen() []dueWindow {
	s.shiftDeadlines(-s.cfg.Window - s.cfg.Grace - time.Hour)
	s.steadyFor(time.Hour)
	due, _, err := s.dueBetween(s.t.Context(), unheld, s.clock.now(), 0)
	require.NoError(s.t, err)
	return due
}

func (s *site) closeDue() error { return (&closer{Store: s.Store}).step(s.t.Context()) }

// closeAll closes every open window, and takes the results.
func (s *site) closeAll() []Result {
	s.t.Helper()
	for range 5 {
		if len(s.ripen()) == 0 {
			return s.takeResults()
		}
		require.NoError(s.t, s.closeDue())
	}
	s.t.Fatal("windows stay open")
	return nil
}

func (s *site) take(outbox *Outbox) (all []string) {
	s.t.Helper()
	_, err := outbox.Process(s.t.Context(), 1<<20, func(items []string) int { all = items; return len(items) })
	require.NoError(s.t, err)
	return all
}

func (s *site) takeResults() []Result { return decodeAll[Result](s.t, s.take(s.Results)) }

func decodeAll[T Result | Event](t *testing.T, items []string) []T {
	t.Helper()
	values := make([]T, len(items))
	for i, item := range items {
		_, err := MessageID([]byte(item))
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal([]byte(item), &values[i]))
	}
	return values
}

// awaitClosed waits until no window is open, and takes the results.
func (s *site) awaitClosed() []Result {
	s.t.Helper()
	testenv.Eventually(s.t, "every window has closed", func() bool {
		open, err := s.rdb.ZCard(s.t.Context(), s.keys.due()).Result()
		return err == nil && open == 0
	})
	return s.takeResults()
}

// requireTidy fails if anything is left but what outlives a window.
func (s *site) requireTidy() {
	s.t.Helper()
	for _, key := range s.rdb.Keys(s.t.Context(), "*").Val() {
		kind, _, _ := strings.Cut(strings.TrimPrefix(key, string(s.keys)), ":")
		require.Contains(s.t, []string{"format", "heard", "silent", "clocks", "recent", "past", "damaged"}, kind, key)
	}
}

func counted(results []Result) (samples int) {
	for _, r := range results {
		samples += r.SampleCount
	}
	return samples
}

func one[T any](t *testing.T, values []T) T {
	t.Helper()
	require.Len(t, values, 1)
	return values[0]
}
