package window

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/window/outbox"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

func TestMain(m *testing.M) {
	logging.Disable()
	goleak.VerifyTestMain(m)
}

// t0 is the start of a minute, long ago.
const t0 = 1772403000000

func channel1(device string) telemetry.Stream {
	return telemetry.Stream{DeviceNum: device, ChannelNum: "1"}
}

var camera = channel1("cam")

// testClock is the time of the gateways on one Redis, and what that Redis answers to TIME.
type testClock struct {
	base func() time.Time
	// passed is added to base, and redisAhead besides for Redis.
	passed, redisAhead atomic.Int64
	sites              []*site
}

// stoppedClock moves only when a test says so.
func stoppedClock() *testClock {
	start := time.Now()
	return &testClock{base: func() time.Time { return start }}
}

// runningClock is for tests in which Redis expires keys. It is a minute slow until catchUp.
func runningClock() *testClock {
	c := &testClock{base: time.Now}
	c.jump(-time.Minute)
	return c
}

// catchUp ends the grace that follows a start.
func (c *testClock) catchUp() { c.pass(-time.Duration(c.passed.Load())) }

func (c *testClock) now() time.Time { return c.base().Add(time.Duration(c.passed.Load())) }

// jump lets time pass in which no gateway sees Redis.
func (c *testClock) jump(d time.Duration) { c.passed.Add(int64(d)) }

// pass lets time pass, of which at least the last two minutes are without an outage.
func (c *testClock) pass(d time.Duration) {
	c.jump(max(d-2*time.Minute, 0))
	for d = min(d, 2*time.Minute); d > 0; d -= time.Second {
		c.jump(min(d, time.Second))
		for _, s := range c.sites {
			require.NoError(s.t, s.clockWatch.sync(s.t.Context()))
		}
	}
}

func (c *testClock) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if asked, isTime := cmd.(*redis.TimeCmd); isTime {
			asked.SetVal(c.now().Add(time.Duration(c.redisAhead.Load())).Round(0))
			return nil
		}
		return next(ctx, cmd)
	}
}

func (*testClock) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*testClock) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

// site is a store on a Redis of its own. Unless run is called, windows close only when a test says so.
type site struct {
	*Store
	*database
	*testClock
	t     *testing.T
	redis *testenv.Redis

	mu       sync.Mutex
	triggers map[Trigger]int
}

type option func(*Config)

func shortWindows(c *Config) { c.Window, c.Grace = time.Second, 0 }

func newSite(t *testing.T, options ...option) *site {
	t.Helper()
	server := testenv.StartRedis(t)
	return openSite(t, stoppedClock(), server, server.Client(t), options...)
}

// newTimelySite has short windows that come due in real time.
func newTimelySite(t *testing.T, redisArgs ...string) *site {
	t.Helper()
	server := testenv.StartRedis(t, redisArgs...)
	s := openSite(t, runningClock(), server, server.Client(t), shortWindows)
	s.catchUp()
	return s
}

func openSite(t *testing.T, clock *testClock, server *testenv.Redis, rdb redis.UniversalClient, options ...option) *site {
	t.Helper()
	s := &site{t: t, testClock: clock, redis: server, triggers: map[Trigger]int{}}
	cfg := DefaultConfig()
	cfg.Site, cfg.Now = "edge", clock.now
	cfg.OnClose = func(by Trigger, _ time.Duration) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.triggers[by]++
	}
	for _, apply := range options {
		apply(&cfg)
	}
	rdb.AddHook(clock)
	s.Store = New(rdb, cfg)
	s.database, clock.sites = s.db, append(clock.sites, s)
	require.NoError(t, s.Open(t.Context()))
	s.SetIntake(true)
	return s
}

// another is a second gateway, or the same one after a restart.
func (s *site) another(options ...option) *site {
	return openSite(s.t, s.testClock, s.redis, s.redis.Client(s.t), options...)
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

func sample(stream telemetry.Stream, timestamp int64, lostRate float64) telemetry.Sample {
	return telemetry.Sample{Stream: stream, Timestamp: timestamp, LostRate: lostRate, Arrived: time.Now().UnixMilli()}
}

// seconds returns one sample a second of camera, from t0 + from.
func seconds(from, n int) (samples []telemetry.Sample) {
	for i := from; i < from+n; i++ {
		samples = append(samples, sample(camera, t0+int64(i)*1000+int64(i*7%20), float64(i%10)))
	}
	return samples
}

// live makes samples arrive as they are taken. Otherwise they come long after t0, as a backlog.
func live(samples ...telemetry.Sample) []telemetry.Sample {
	for i := range samples {
		samples[i].Arrived = samples[i].Timestamp
	}
	return samples
}

// bothWays runs a test with samples that go in their window's index, and with ones that do not.
func bothWays(t *testing.T, test func(t *testing.T, arriving func(...telemetry.Sample) []telemetry.Sample)) {
	t.Parallel()
	for name, arriving := range map[string]func(...telemetry.Sample) []telemetry.Sample{"live": live, "backlog": func(s ...telemetry.Sample) []telemetry.Sample { return s }} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, arriving)
		})
	}
}

func (s *site) add(samples ...telemetry.Sample) []Outcome {
	s.t.Helper()
	outcomes, err := s.Add(s.t.Context(), samples)
	require.NoError(s.t, err)
	return slices.Clone(outcomes)
}

// ripen makes every open window due, and returns them.
func (s *site) ripen() []dueWindow {
	s.pass(70 * time.Second)
	due, _, err := s.dueBetween(s.t.Context(), anyDeadline, s.clock.now(), 0)
	require.NoError(s.t, err)
	return due
}

func (s *site) closeDue() error { return s.closer.step(s.t.Context()) }

// closeAll closes every open window, and takes the results.
func (s *site) closeAll() []telemetry.Result {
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

func (s *site) take(list *outbox.List) (all []outbox.Item) {
	s.t.Helper()
	stats, err := list.Stats(s.t.Context())
	require.NoError(s.t, err)
	reader := list.NewReader()
	defer reader.Close()
	claim, err := reader.Claim(s.t.Context(), 1<<20)
	if require.NoError(s.t, err); claim != nil {
		all = outbox.Unpack(claim.Entries...)
		require.NoError(s.t, claim.Done(s.t.Context(), len(claim.Entries)))
	}
	require.GreaterOrEqual(s.t, int64(len(all)), stats.Items)
	return all
}

func (s *site) takeResults() []telemetry.Result {
	return decodeAll[telemetry.Result](s.t, s.take(s.Results))
}

func decodeAll[T telemetry.Result | telemetry.Event](t *testing.T, items []outbox.Item) []T {
	t.Helper()
	values := make([]T, len(items))
	for i, item := range items {
		require.NoError(t, item.Damage)
		require.NoError(t, json.Unmarshal(item.Body, &values[i]))
	}
	return values
}

// awaitClosed waits until no window is open, and takes the results.
func (s *site) awaitClosed() []telemetry.Result {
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
		require.Contains(s.t, []string{"format", "site", "heard", "silent", "clocks", "dating", "redated", "listed", "units", "device", "id", "summary", "history", "damaged"}, kind, key)
	}
}

func counted(results []telemetry.Result) (samples int) {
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
