package delay

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
)

func (f *fixture) awaitSubscriber() {
	channel := f.q.keys[readyKey]
	testenv.Eventually(f.t, "the worker listens", func() bool { return f.rdb.PubSubNumSub(f.ctx, channel).Val()[channel] > 0 })
}

func TestASoonerJobWakesTheWorker(t *testing.T) {
	f := newFixture(t)
	f.add(Job{ID: "far", Delay: time.Hour})
	runs := make(chan Job, 1)
	f.work(WorkOptions{PollInterval: time.Hour}, into(runs))
	f.awaitSubscriber()
	for _, wait := range []time.Duration{0, 30 * time.Millisecond, 0, time.Millisecond} {
		due := time.Now().Add(wait)
		f.add(Job{Delay: wait})
		receive(t, runs)
		require.False(t, time.Now().Before(due), "the job ran early")
	}
	_, err := f.q.Reschedule(f.ctx, Job{ID: "far"})
	require.NoError(t, err)
	require.Equal(t, "far", receive(t, runs).ID)
	f.awaitEmpty()
}

func TestPollingCoversForLostWakeUps(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.rdb.Do(f.ctx, "acl", "setuser", "default", "resetchannels").Err())
	runs := make(chan Job, 1)
	f.work(WorkOptions{PollInterval: 20 * time.Millisecond}, into(runs))
	for range 3 {
		f.add(Job{})
		receive(t, runs)
		f.awaitEmpty()
	}
}

func TestAnIdleWorkerSleeps(t *testing.T) {
	f := newFixture(t)
	var claims atomic.Int64
	runs := make(chan Job, 1)
	f.add(Job{Delay: 300 * time.Millisecond})
	f.work(WorkOptions{Workers: 50, PollInterval: time.Hour, Admit: func(context.Context) int {
		claims.Add(1)
		return 1
	}}, into(runs))
	receive(t, runs)
	require.Less(t, claims.Load(), int64(10))
}

func TestPauseAndResume(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.q.Pause(f.ctx))
	f.add(Job{})
	require.Empty(t, f.claim(1).jobs)
	runs := make(chan Job, 1)
	f.work(WorkOptions{PollInterval: time.Hour}, into(runs))
	f.awaitSubscriber()
	require.NoError(t, f.q.Resume(f.ctx))
	receive(t, runs)
	f.awaitEmpty()
}

func TestHandlersAnswers(t *testing.T) {
	f := newFixture(t)
	for _, id := range []string{"fails", "permanent", "later", "panics", "exits"} {
		f.add(Job{ID: id, Payload: []byte("1")})
	}
	f.add(Job{ID: "unreadable", Payload: []byte("{")})
	var putOff atomic.Int64
	f.work(WorkOptions{Retry: Retry{Immediate: 1, Backoff: time.Millisecond, MaxAttempts: 3}},
		JSON(func(_ context.Context, job Job, _ int) error {
			switch job.ID {
			case "permanent":
				return fmt.Errorf("wrapped: %w", Permanent(errBoom))
			case "later":
				if putOff.Add(1) < 10 {
					return Later(time.Millisecond, nil)
				}
			case "panics":
				panic("oops")
			case "exits":
				runtime.Goexit()
			}
			return errBoom
		}))
	f.awaitParked(6)
	for id, want := range map[string]string{
		"fails":      "3 boom",
		"permanent":  "1 wrapped: boom",
		"later":      "3 boom",
		"panics":     "3 panic: oops",
		"exits":      "3 the handler ended its goroutine",
		"unreadable": "1 decode the payload: unexpected end of JSON input",
	} {
		job := f.get(id)
		require.Equal(t, want, fmt.Sprint(job.Attempts, " ", job.LastError), id)
		require.Len(t, job.Payload, 1)
	}
	require.EqualValues(t, 12, putOff.Load())
}

func TestBatchesFollowAdmit(t *testing.T) {
	f := newFixture(t)
	f.add(numbered(5000)...)
	admit, sizes := make(chan int), make(chan int, 1)
	opts := WorkOptions{BatchSize: 4096, PollInterval: time.Millisecond, Admit: func(ctx context.Context) int {
		select {
		case n := <-admit:
			return n
		case <-ctx.Done():
			return 0
		}
	}}
	background(t, func(ctx context.Context) error {
		return f.q.WorkBatch(ctx, opts, func(_ context.Context, jobs []Job) []error {
			sizes <- len(jobs)
			if len(jobs) == 2 {
				return []error{nil, Permanent(errBoom)}
			}
			return nil
		})
	})
	admit <- 0
	for _, step := range [][2]int{{2, 2}, {1 << 30, 4096}, {4096, 902}} {
		admit <- step[0]
		require.Equal(t, step[1], receive(t, sizes))
	}
	f.awaitParked(1)
	require.Equal(t, Parked, f.get("1").State)
}

func TestAMiscountedBatchAnswerFinishesNothing(t *testing.T) {
	f := newFixture(t)
	f.add(numbered(3)...)
	background(t, func(ctx context.Context) error {
		return f.q.WorkBatch(ctx, WorkOptions{Retry: Retry{MaxAttempts: 1}}, func(context.Context, []Job) []error { return []error{nil} })
	})
	f.awaitParked(3)
	require.Contains(t, f.get("0").LastError, "1 errors for 3 jobs")
}

func TestASlowHandlerHoardsNoJobs(t *testing.T) {
	f := newFixture(t)
	f.add(numbered(3000)...)
	var calls atomic.Int64
	finish := make(chan struct{})
	f.work(WorkOptions{Workers: 3}, func(context.Context, Job) error {
		if calls.Add(1) > 1000 { // quick at first, so that claims grow large
			<-finish
		}
		return nil
	})
	testenv.Eventually(t, "only the three running jobs are held, and the finished ones are gone", func() bool {
		s := f.stats()
		return s.Running == 3 && s.Due == 1997 && calls.Load() == 1003
	})
	close(finish)
	f.awaitEmpty()
	require.EqualValues(t, 3000, calls.Load())
}

func TestTheLeaseIsRenewedWhileAHandlerRuns(t *testing.T) {
	f := newFixture(t)
	f.add(Job{})
	runs, finish := make(chan Job, 2), make(chan struct{})
	f.work(WorkOptions{Workers: 2, Lease: time.Second}, func(_ context.Context, job Job) error {
		runs <- job
		<-finish
		return nil
	})
	receive(t, runs)
	deadline := func() float64 {
		return f.rdb.ZRangeWithScores(f.ctx, testPrefix+"jobs:leases", 0, 0).Val()[0].Score
	}
	first := deadline()
	testenv.Eventually(t, "the job has outlived its first lease", func() bool { return deadline() > first+1500 })
	close(finish)
	f.awaitEmpty()
	require.Empty(t, runs)
}

func TestShutdownFinishesOrReturnsWhatIsRunning(t *testing.T) {
	f := newFixture(t)
	f.add(Job{ID: "finishes"}, Job{ID: "interrupted"}, Job{ID: "waits"})
	runs := make(chan Job, 3)
	stop := background(t, func(shutdown context.Context) error {
		return f.q.Work(shutdown, WorkOptions{Workers: 2, Grace: time.Second, Retry: Retry{MaxAttempts: 1}}, func(ctx context.Context, job Job) error {
			runs <- job
			if job.ID == "finishes" {
				<-shutdown.Done()
			} else {
				<-ctx.Done()
			}
			return ctx.Err()
		})
	})
	receive(t, runs)
	receive(t, runs)
	stop()
	left := f.claim(9).jobs
	require.Equal(t, []string{"interrupted", "waits"}, idsOf(left))
	require.Zero(t, left[0].Attempts)
}
