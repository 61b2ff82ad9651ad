package delay

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/streamgauge/streamgauge/testenv"
)

// A queue that uses the payload as the sorted set's member would keep one of these.
func TestEqualPayloadsStaySeparateJobs(t *testing.T) {
	f := newFixture(t)
	same := Job{Payload: []byte("same")}
	f.add(same, same)
	_, err := f.q.Add(f.ctx, same)
	require.NoError(t, err)
	c := f.claim(10)
	require.Len(t, c.jobs, 3)
	for _, job := range c.jobs {
		require.Equal(t, same.Payload, job.Payload)
	}
}

func TestAddingAgainIsHarmless(t *testing.T) {
	f := newFixture(t)
	jobs := make([]Job, 2*chunkJobs+1)
	for _, want := range []int{len(jobs), 0} {
		added, err := f.q.AddBatch(f.ctx, jobs)
		require.NoError(t, err)
		require.Equal(t, want, added)
	}
	require.EqualValues(t, len(jobs), f.stats().Waiting)

	running := f.claim(1).jobs[0]
	f.add(Job{ID: running.ID, Payload: []byte("other"), Delay: time.Hour})
	require.NoError(t, f.q.Park(f.ctx, running, errBoom))
	require.Equal(t, running, f.get(running.ID))
}

func TestOverlappingAddsEachGetTheirOwnAnswer(t *testing.T) {
	f := newFixture(t)
	var adders errgroup.Group
	for i := range 500 {
		adders.Go(func() error {
			if i%2 == 0 {
				_, err := f.q.Add(f.ctx, Job{ID: strconv.Itoa(i), Payload: []byte(strconv.Itoa(i))})
				return err
			}
			// These give up at all stages, and must not take the others with them.
			ctx, cancel := context.WithTimeout(f.ctx, time.Duration(i)*5*time.Microsecond)
			defer cancel()
			_, _ = f.q.Add(ctx, Job{})
			return nil
		})
	}
	require.NoError(t, adders.Wait())
	for i := 0; i < 500; i += 2 {
		require.Equal(t, strconv.Itoa(i), string(f.get(strconv.Itoa(i)).Payload))
	}
}

func TestIdsPayloadsAndNamesAreAnyBytes(t *testing.T) {
	f := newFixture(t)
	const odd = "a:{b} \x00\xff\n相机"
	f.add(Job{ID: odd, Payload: []byte(odd)})
	job := f.claim(1).jobs[0]
	require.Equal(t, odd, job.ID)
	require.Equal(t, odd, string(job.Payload))

	_, err := New(f.rdb, testPrefix, "jobs:"+odd).Get(f.ctx, odd)
	require.ErrorIs(t, err, ErrNotFound)
}

func TestDueTimesRoundUpToTheMillisecond(t *testing.T) {
	f := newFixture(t)
	f.setClock(epoch.Add(300 * time.Microsecond))
	farthest := time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)
	f.add(
		Job{ID: "after", Delay: 1500 * time.Microsecond},
		Job{ID: "at", At: epoch.Add(2*time.Millisecond + 1)},
		Job{ID: "far", At: farthest},
		Job{ID: "past", At: time.Date(1900, 1, 1, 0, 0, 0, 0, time.UTC)},
	)
	require.True(t, farthest.Equal(f.get("far").At))
	f.setClock(epoch.Add(2999 * time.Microsecond))
	require.Equal(t, []string{"past"}, idsOf(f.claim(9).jobs))
	f.setClock(epoch.Add(3 * time.Millisecond))
	require.Equal(t, []string{"after", "at"}, idsOf(f.claim(9).jobs))
}

func TestAClockSteppedBack(t *testing.T) {
	f := newFixture(t)
	f.setClock(epoch)
	f.add(Job{ID: "held"})
	f.claim(1)
	f.add(Job{ID: "now"}, Job{ID: "soon", Delay: time.Second})

	back := epoch.Add(-time.Hour)
	f.setClock(back)
	require.Equal(t, Stats{Waiting: 2, Due: 1, Running: 1}, f.stats())
	c := f.claim(9)
	require.Equal(t, []string{"now"}, idsOf(c.jobs), "a job added with no delay stays due")
	f.settle(c, outcome{verdict: succeeded})

	f.setClock(back.Add(10 * time.Second))
	require.Empty(t, f.claim(9).jobs)
	f.setClock(back.Add(12 * time.Second))
	require.Equal(t, []string{"held"}, idsOf(f.claim(9).jobs), "the step does not lengthen a lease")
}

func TestABacklogDoesNotStarveTimedJobs(t *testing.T) {
	f := newFixture(t)
	f.setClock(epoch)
	f.add(Job{ID: "timed", Delay: time.Second})
	f.setClock(epoch.Add(2 * time.Second))
	f.add(numbered(5)...)
	require.Equal(t, []string{"timed", "0"}, idsOf(f.claim(2).jobs))
}

func TestOldestSurvivesRetries(t *testing.T) {
	f := newFixture(t)
	f.setClock(epoch)
	f.add(Job{ID: "old"})
	f.setClock(epoch.Add(time.Minute))
	f.settle(f.claim(1), outcome{verdict: failed})
	f.add(Job{ID: "young", Delay: time.Hour})
	f.setClock(epoch.Add(3 * time.Minute))
	c := f.claim(1)
	require.Equal(t, 3*time.Minute, f.stats().Oldest)
	f.settle(c, outcome{verdict: succeeded})
	require.Equal(t, 2*time.Minute, f.stats().Oldest)
}

func TestListRequeueAndPurgeInBulk(t *testing.T) {
	f := newFixture(t)
	const n = 9000 // more than Lua can unpack at once
	f.setClock(epoch)
	f.add(numbered(n)...)
	f.settle(f.claim(n), outcome{verdict: givenUp, cause: "bad"})
	all, err := f.q.List(f.ctx, Parked, 0, 2*n)
	require.NoError(t, err)
	require.Len(t, all, n)
	page, err := f.q.List(f.ctx, Parked, 1500, 3)
	require.NoError(t, err)
	require.Equal(t, all[1500:1503], page)

	moved, err := f.q.RequeueAll(f.ctx)
	require.NoError(t, err)
	require.Equal(t, n, moved)
	f.add(Job{ID: "later", Delay: time.Hour}, Job{ID: "latest", Delay: 2 * time.Hour})
	page, err = f.q.List(f.ctx, Waiting, n-1, 2)
	require.NoError(t, err)
	require.Equal(t, []string{"999", "later"}, idsOf(page))

	running := f.claim(n - 10)
	page, err = f.q.List(f.ctx, Running, 5, 2)
	require.NoError(t, err)
	require.Equal(t, running.jobs[5:7], page)
	purged, err := f.q.PurgeAll(f.ctx, Waiting)
	require.NoError(t, err)
	require.Equal(t, 12, purged)
	require.True(t, f.settle(running, outcome{verdict: succeeded}))
	require.Empty(t, f.keys())
}

func TestParkKeepsTheEvidence(t *testing.T) {
	f := newFixture(t)
	cause := errors.New(strings.Repeat("é", 70_000))
	for range 2 {
		require.NoError(t, f.q.Park(f.ctx, Job{ID: "p", Payload: []byte("data"), Attempts: 2}, cause))
	}
	require.Equal(t, Stats{Parked: 1}, f.stats())
	job := f.get("p")
	require.Equal(t, "data", string(job.Payload))
	require.Equal(t, 2, job.Attempts)
	require.Equal(t, strings.Repeat("é", maxErrorSize/2)+"…", job.LastError)

	wasParked, err := f.q.Purge(f.ctx, "p")
	require.NoError(t, err)
	require.True(t, wasParked)
	require.Empty(t, f.keys())
}

func TestAClaimIsBoundedInBytes(t *testing.T) {
	f := newFixture(t)
	big := Job{Payload: make([]byte, chunkBytes/2)}
	f.add(big, big, big)
	c := f.claim(100)
	require.Len(t, c.jobs, 2)
	require.Zero(t, c.more)
}

func TestBadArgumentsAreNamed(t *testing.T) {
	f := newFixture(t)
	_, err := f.q.AddBatch(f.ctx, []Job{{ID: "good"}, {ID: "bad", Delay: time.Second, At: epoch}})
	require.ErrorContains(t, err, `job 1 (id "bad"): both Delay and At`)
	_, err = f.q.Add(f.ctx, Job{At: time.Unix(epoch.UnixMilli(), 0)})
	require.ErrorContains(t, err, "after 9999")
	_, err = New(f.rdb, testPrefix, "").Add(f.ctx, Job{})
	require.ErrorContains(t, err, "name is empty")
	_, err = New(f.rdb, "a{}:", "jobs").Stats(f.ctx)
	require.ErrorContains(t, err, "empty hash tag")
	_, err = f.q.PurgeAll(f.ctx, Running)
	require.ErrorContains(t, err, `not "running"`)
	require.ErrorContains(t, f.q.Work(f.ctx, WorkOptions{Lease: 10}, into(nil)), "Lease is 10ns")
	require.ErrorContains(t, f.q.Work(f.ctx, WorkOptions{}, nil), "handler is nil")
	require.Empty(t, f.keys())
}

func TestOnACluster(t *testing.T) {
	t.Parallel()
	group := testenv.StartRedisCluster(t, testPrefix)
	rdb := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{group.Nodes[0].Addr}})
	t.Cleanup(func() { rdb.Close() })
	for _, prefix := range []string{testPrefix, "shop:", "", "odd{", "odd}"} {
		q := New(rdb, prefix, "}orders{")
		for _, key := range q.keys {
			require.True(t, strings.HasPrefix(key, prefix))
		}
		runs := make(chan Job, 1)
		stop := background(t, func(ctx context.Context) error { return q.Work(ctx, WorkOptions{}, into(runs)) })
		_, err := q.AddBatch(t.Context(), []Job{{ID: "run"}, {ID: "cancel", Delay: time.Hour}})
		require.NoError(t, err)
		wasWaiting, err := q.Cancel(t.Context(), "cancel")
		require.NoError(t, err)
		require.True(t, wasWaiting)
		require.Equal(t, "run", receive(t, runs).ID)
		stop()
	}
}
