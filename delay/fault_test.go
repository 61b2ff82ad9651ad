package delay

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/delay/script"
	"github.com/streamgauge/streamgauge/testenv"
)

// With these variables set, the test binary is a worker that notes each job's id in a file.
const victimRedis, victimLedger = "DELAY_TEST_REDIS", "DELAY_TEST_LEDGER"

func runVictim(addr string) {
	ledger, err := os.OpenFile(os.Getenv(victimLedger), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		log.Fatal(err)
	}
	q := New(redis.NewClient(&redis.Options{Addr: addr}), testPrefix, "jobs")
	log.Fatal(q.Work(context.Background(), WorkOptions{Workers: 4, Lease: time.Second}, func(_ context.Context, job Job) error {
		if job.ID == "fatal" && job.Attempts == 0 {
			os.Exit(3)
		}
		_, err := fmt.Fprintln(ledger, job.ID)
		return err
	}))
}

// victims returns a way to make worker processes, and one to read the ids they have handled.
func (f *fixture) victims() (start func() *testenv.Process, handled func() []string) {
	ledger := filepath.Join(f.t.TempDir(), "ledger")
	require.NoError(f.t, os.WriteFile(ledger, nil, 0o600))
	start = func() *testenv.Process {
		p := testenv.NewProcess(f.t, nil, os.Args[0])
		p.Env = []string{victimRedis + "=" + f.server.Addr, victimLedger + "=" + ledger}
		p.Launch()
		return p
	}
	return start, func() []string {
		text, err := os.ReadFile(ledger)
		require.NoError(f.t, err)
		return strings.Fields(string(text))
	}
}

// A queue that deletes a job before running it would lose this one.
func TestAJobOutlivesTheProcessThatRanIt(t *testing.T) {
	f := newFixture(t)
	f.add(Job{ID: "fatal"})
	start, handled := f.victims()
	require.Equal(t, 3, start().ExitCode())
	require.Empty(t, handled())
	start()
	f.awaitEmpty()
	require.Equal(t, []string{"fatal"}, handled())
}

func TestWorkersKilledUnderLoadLoseNothing(t *testing.T) {
	f := newFixture(t)
	const total, kills = 100_000, 8
	f.add(numbered(total)...)
	start, handled := f.victims()
	var stranded int64
	for range kills {
		before := f.stats().Waiting
		a, b := start(), start()
		// No pause between looks: two workers would finish the whole queue in a few.
		for deadline := time.Now().Add(testenv.Patience); f.stats().Waiting > max(before-total/(2*kills), 0); {
			require.True(t, time.Now().Before(deadline), "the workers make no progress")
		}
		a.Kill()
		b.Kill()
		stranded += f.stats().Running
	}
	require.Positive(t, stranded, "no kill caught a worker with jobs")
	start()
	f.awaitEmpty()
	distinct := map[string]bool{}
	for _, id := range handled() {
		distinct[id] = true
	}
	require.Equal(t, total, len(distinct))
}

func TestAJobThatKillsWorkersIsParkedAlone(t *testing.T) {
	f := newFixture(t)
	now := epoch
	f.setClock(now)
	f.add(Job{ID: "a"}, Job{ID: "b-fatal"}, Job{ID: "c"})
	request := func() claimRequest {
		return claimRequest{token: newToken(time.Second), most: 9, started: 1, maxAttempts: 2}
	}
	for range 20 {
		if c := f.claimAs(request()); len(c.jobs) > 0 && !strings.Contains(fmt.Sprint(idsOf(c.jobs)), "fatal") {
			f.settle(c, outcome{verdict: succeeded})
		}
		now = now.Add(time.Second)
		f.setClock(now)
	}
	require.Equal(t, Stats{Parked: 1}, f.stats())
	require.Equal(t, 2, f.get("b-fatal").Attempts)
}

func TestADamagedRecordIsParkedAndTheRestFlow(t *testing.T) {
	f := newFixture(t)
	f.add(numbered(10)...)
	records := f.q.keys[0]
	require.NoError(t, f.rdb.HSet(f.ctx, records, "0", "junk", "4", strings.Repeat("\x01\xff", 20)).Err())
	require.NoError(t, f.rdb.HDel(f.ctx, records, "7").Err())
	runs := make(chan Job, 10)
	f.work(WorkOptions{}, into(runs))
	f.awaitParked(3)
	require.Equal(t, Job{ID: "0", State: Parked, Payload: []byte("junk"), LastError: errDamaged.Error()}, f.get("0"))

	_, err := f.q.RequeueAll(f.ctx)
	require.NoError(t, err)
	f.awaitParked(3)
	require.Len(t, runs, 7, "a damaged job never reaches the handler")
	_, err = f.q.PurgeAll(f.ctx, Parked)
	require.NoError(t, err)
	require.Empty(t, f.keys())
}

func TestAFullRedisRefusesAddsButDrains(t *testing.T) {
	f := newFixture(t)
	f.add(numbered(100)...)
	require.NoError(t, f.rdb.ConfigSet(f.ctx, "maxmemory", "1").Err())
	_, err := f.q.Add(f.ctx, Job{})
	require.ErrorContains(t, err, "OOM")
	require.EqualValues(t, 100, f.stats().Waiting)

	c := f.claim(1)
	held, err := f.q.renew(f.ctx, c)
	require.NoError(t, err)
	require.True(t, held)
	require.NoError(t, f.q.release(f.ctx, c.token))
	f.work(WorkOptions{Retry: Retry{Immediate: 1}}, func(_ context.Context, job Job) error {
		if job.Attempts == 0 {
			return errBoom
		}
		return nil
	})
	f.awaitEmpty()
}

func TestScriptsSurviveAFlush(t *testing.T) {
	f := newFixture(t)
	for range 2 {
		f.add(numbered(2)...)
		wasWaiting, err := f.q.Cancel(f.ctx, "0")
		require.NoError(t, err)
		require.True(t, wasWaiting)
		require.True(t, f.settle(f.claim(1), outcome{verdict: succeeded}))
		require.NoError(t, f.rdb.ScriptFlush(f.ctx).Err())
	}
}

func TestAJobFinishedDuringAnOutageIsNotRunAgain(t *testing.T) {
	f := newFixture(t)
	var logged logLines
	var calls, failedCalls atomic.Int64
	rdb := redis.NewClient(&redis.Options{Addr: f.server.Addr, MaxRetries: -1, DialerRetries: 1, PoolSize: 1000})
	t.Cleanup(func() { rdb.Close() })
	rdb.AddHook(afterEach(func(cmd redis.Cmder, err error) error {
		if err != nil && !redis.HasErrorPrefix(err, "NOSCRIPT") && cmd.Name() == "evalsha" {
			failedCalls.Add(1)
		}
		return err
	}))
	started, finish := make(chan struct{}, 9), make(chan struct{})
	f.add(Job{})
	opts := WorkOptions{Workers: 2, PollInterval: 10 * time.Millisecond, Log: zerolog.New(&logged)}
	background(t, func(ctx context.Context) error {
		return New(rdb, testPrefix, "jobs").Work(ctx, opts, func(context.Context, Job) error {
			calls.Add(1)
			started <- struct{}{}
			<-finish
			return nil
		})
	})
	receive(t, started)
	f.server.Stop()
	close(finish)
	testenv.Eventually(t, "the worker has tried several times", func() bool { return failedCalls.Load() > 6 })
	require.Equal(t, 1, logged.count("\n"))
	require.Equal(t, 1, logged.count("cannot use Redis"))

	f.server.Start()
	f.awaitEmpty()
	require.EqualValues(t, 1, calls.Load())
	f.add(Job{})
	receive(t, started)
	require.Positive(t, logged.count("can use Redis again"))
}

// afterEach is a go-redis hook that sees each command's result, and may change its error.
type afterEach func(redis.Cmder, error) error

func (afterEach) DialHook(next redis.DialHook) redis.DialHook { return next }

func (afterEach) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (h afterEach) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error { return h(cmd, next(ctx, cmd)) }
}

func TestLostRepliesStrandNoJobAndRepeatNone(t *testing.T) {
	f := newFixture(t)
	f.add(numbered(2)...)
	var claims, settles atomic.Int64
	rdb := f.server.Client(t)
	for _, s := range []script.Script{f.q.scripts.claim, f.q.scripts.settle} {
		require.NoError(t, s.Load(f.ctx, rdb).Err())
	}
	rdb.AddHook(afterEach(func(cmd redis.Cmder, err error) error {
		if cmd.Name() == "evalsha" && (cmd.Args()[1] == f.q.scripts.claim.Hash() && claims.Add(1) == 1 ||
			cmd.Args()[1] == f.q.scripts.settle.Hash() && settles.Add(1) == 1) {
			return os.ErrDeadlineExceeded
		}
		return err
	}))
	runs := make(chan Job, 9)
	background(t, func(ctx context.Context) error {
		return New(rdb, testPrefix, "jobs").Work(ctx, WorkOptions{Lease: time.Hour}, into(runs))
	})
	f.awaitEmpty()
	require.Len(t, runs, 2)
	require.Greater(t, settles.Load(), int64(2))
}

// go-redis would send it again, and the second answer would be "it was not waiting".
func TestACancelIsSentOnlyOnce(t *testing.T) {
	f := newFixture(t)
	f.add(numbered(2)...)
	link := testenv.StartLink(t, f.server.Addr)
	rdb := redis.NewClient(&redis.Options{Addr: link.Addr, ReadTimeout: testenv.Patience})
	t.Cleanup(func() { rdb.Close() })
	q := New(rdb, testPrefix, "jobs")
	_, err := q.Cancel(f.ctx, "0")
	require.NoError(t, err)

	link.SwallowReplies()
	result := make(chan error, 1)
	go func() {
		_, err := q.Cancel(f.ctx, "1")
		result <- err
	}()
	f.awaitEmpty()
	link.Restore()
	require.Error(t, receive(t, result))
}

func TestAWorkerCutOffStopsItsHandlerAndCanShutDown(t *testing.T) {
	f := newFixture(t)
	f.add(Job{})
	link := testenv.StartLink(t, f.server.Addr)
	// This client never times out and ignores contexts, so only the worker can end the waiting.
	rdb := redis.NewClient(&redis.Options{Addr: link.Addr, ReadTimeout: -1})
	t.Cleanup(func() { rdb.Close() })
	interrupted := make(chan struct{})
	stop := background(t, func(ctx context.Context) error {
		opts := WorkOptions{Lease: time.Second, Grace: time.Millisecond}
		return New(rdb, testPrefix, "jobs").Work(ctx, opts, func(ctx context.Context, _ Job) error {
			link.Swallow()
			<-ctx.Done()
			close(interrupted)
			return ctx.Err()
		})
	})
	receive(t, interrupted)
	stop()
	link.Cut()

	runs := make(chan Job, 1)
	f.work(WorkOptions{}, into(runs))
	require.Equal(t, 1, receive(t, runs).Attempts)
}
