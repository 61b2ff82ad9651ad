package delay

import (
	"context"
	"errors"
	"os"
	"strconv"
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

const testPrefix = "{site}:delay:"

var errBoom = errors.New("boom")

func TestMain(m *testing.M) {
	logging.Disable()
	if addr := os.Getenv(victimRedis); addr != "" {
		runVictim(addr)
	}
	// After failed dials, go-redis keeps a goroutine that notices a closed client only each second.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/redis/go-redis/v9/internal/pool.(*ConnPool).tryDial"))
}

// fixture is a queue on a Redis of its own. Its methods fail the test on any error.
type fixture struct {
	t      *testing.T
	ctx    context.Context
	server *testenv.Redis
	rdb    *redis.Client
	q      *Queue
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	server := testenv.StartRedis(t)
	rdb := server.Client(t)
	return &fixture{t, t.Context(), server, rdb, New(rdb, testPrefix, "jobs")}
}

var epoch = time.UnixMilli(1_800_000_000_000)

// fakeClockScripts read the time from a key, since a test cannot set Redis's clock.
var fakeClockScripts = loadScripts(strings.Replace(commonLua, "redis.call('TIME')", "redis.call('HMGET', 'clock', 's', 'us')", 1))

func (f *fixture) setClock(now time.Time) {
	f.q.scripts = fakeClockScripts
	require.NoError(f.t, f.rdb.HSet(f.ctx, "clock", "s", now.Unix(), "us", now.Nanosecond()/1000).Err())
}

func (f *fixture) add(jobs ...Job) {
	f.t.Helper()
	_, err := f.q.AddBatch(f.ctx, jobs)
	require.NoError(f.t, err)
}

// numbered makes jobs with the ids "0", "1" and so on.
func numbered(n int) []Job {
	jobs := make([]Job, n)
	for i := range jobs {
		jobs[i].ID = strconv.Itoa(i)
	}
	return jobs
}

func (f *fixture) claim(most int) claim {
	f.t.Helper()
	return f.claimAs(claimRequest{token: newToken(10 * time.Second), most: most, started: most})
}

func (f *fixture) claimAs(r claimRequest) claim {
	f.t.Helper()
	c, err := f.q.claim(f.ctx, r)
	require.NoError(f.t, err)
	return c
}

// settle gives every job of a claim the same outcome.
func (f *fixture) settle(c claim, o outcome) (held bool) {
	f.t.Helper()
	outcomes := make([]outcome, len(c.jobs))
	for slot := range outcomes {
		o.slot = slot
		outcomes[slot] = o
	}
	held, err := f.q.settle(f.ctx, c, outcomes)
	require.NoError(f.t, err)
	return held
}

func (f *fixture) stats() Stats {
	f.t.Helper()
	s, err := f.q.Stats(f.ctx)
	require.NoError(f.t, err)
	return s
}

func (f *fixture) get(id string) Job {
	f.t.Helper()
	job, err := f.q.Get(f.ctx, id)
	require.NoError(f.t, err)
	return job
}

func (f *fixture) keys() []string {
	f.t.Helper()
	keys, err := f.rdb.Keys(f.ctx, testPrefix+"*").Result()
	require.NoError(f.t, err)
	return keys
}

// awaitEmpty waits until every job is done, when the queue must have no key left.
func (f *fixture) awaitEmpty() {
	f.t.Helper()
	testenv.Eventually(f.t, "the queue has no keys", func() bool { return len(f.keys()) == 0 })
}

func (f *fixture) awaitParked(n int64) {
	f.t.Helper()
	testenv.Eventually(f.t, "jobs are parked and the rest done", func() bool { return f.stats() == Stats{Parked: n} })
}

func (f *fixture) work(opts WorkOptions, handle Handler) {
	background(f.t, func(ctx context.Context) error { return f.q.Work(ctx, opts, handle) })
}

// background runs a worker until stop is called or the test ends.
func background(t *testing.T, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error, 1)
	go func() { result <- run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(t, receive(t, result))
	})
	t.Cleanup(stop)
	return stop
}

// into is a handler that passes each job to a channel.
func into(runs chan<- Job) Handler {
	return func(_ context.Context, job Job) error {
		runs <- job
		return nil
	}
}

func receive[T any](t *testing.T, ch <-chan T) T {
	t.Helper()
	select {
	case value := <-ch:
		return value
	case <-time.After(testenv.Patience):
		require.FailNow(t, "nothing came")
		panic("unreachable")
	}
}

func idsOf(jobs []Job) []string {
	ids := make([]string, len(jobs))
	for i, job := range jobs {
		ids[i] = job.ID
	}
	return ids
}

// logLines is a log that a test can read while it is being written.
type logLines struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logLines) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logLines) count(text string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), text)
}
