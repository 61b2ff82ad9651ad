package window

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

func (s *site) addStreams(n int) {
	var samples []telemetry.Sample
	for i := range n {
		stream := channel1(strconv.Itoa(i))
		samples = append(samples, sample(stream, t0+900, 1), sample(stream, t0, 2))
	}
	s.add(samples...)
}

func TestListenerAloneOnAnotherDatabase(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr, DB: 3})
	t.Cleanup(func() { rdb.Close() })
	s := openSite(t, runningClock(), server, rdb, shortWindows)
	s.catchUp()
	listener := s.listener
	patient := &closer{
		database: s.db, cfg: s.cfg, grace: s.grace, pacer: s.closer.pacer, expired: listener.expired, results: s.Results, patience: math.MaxInt64,
		listedUnit: s.lister.unitOf,
	}
	require.NoError(t, listener.step(t.Context()))
	t.Cleanup(listener.unsubscribe)
	testenv.Eventually(t, "it has subscribed", func() bool {
		return rdb.PubSubNumSub(t.Context(), "__keyevent@3__:expired").Val()["__keyevent@3__:expired"] == 1
	})
	s.background(func(ctx context.Context) error {
		return s.loops.repeat(ctx, "closing", tick, listener.expired.wake, func(ctx context.Context) error {
			return cmp.Or(s.clockWatch.sync(ctx), patient.step(ctx))
		})
	})

	// One lock is busy when its event comes, and for longer than the events of the others are kept.
	rdb.Set(t.Context(), s.keys.lock("0:1"), "another", 3*time.Second)
	s.addStreams(20)
	results := s.awaitClosed()
	require.Len(t, results, 20)
	require.Equal(t, 40, counted(results))
	testenv.Eventually(t, "all are counted as the listener's", func() bool { return s.closedBy(ByListener) == 20 })
}

func TestDeadlinesAloneWhereConfigIsDisabled(t *testing.T) {
	t.Parallel()
	s := newTimelySite(t, "--rename-command", "CONFIG", "")
	s.run()
	testenv.Eventually(t, "it has subscribed", func() bool { return s.listener.expired.latest.Load() > 0 })
	s.addStreams(20)
	results := s.awaitClosed()
	require.Len(t, results, 20)
	require.Equal(t, 40, counted(results))
	testenv.Eventually(t, "all are counted as closed by their deadline", func() bool { return s.closedBy(ByDeadline) == 20 })
	require.True(t, s.Health().EventsMissing)
}

func TestEventsThatComeAreNotMissingWhereConfigIsDisabled(t *testing.T) {
	t.Parallel()
	s := newTimelySite(t, "--rename-command", "CONFIG", "", "--notify-keyspace-events", "Ex")
	s.run()
	require.False(t, s.Health().EventsMissing)
	s.addStreams(20)
	require.Len(t, s.awaitClosed(), 20)
	require.False(t, s.Health().EventsMissing)
}

func TestExpirerMakesRedisSendEventsThatItWouldNot(t *testing.T) {
	t.Parallel()
	s, ctx := newTimelySite(t, "--enable-debug-command", "yes", "--notify-keyspace-events", "Ex"), t.Context()
	require.NoError(t, s.rdb.Do(ctx, "debug", "set-active-expire", "0").Err())
	s.addStreams(duePage + 10)
	deadline := int64(one(t, s.rdb.ZRangeWithScores(ctx, s.keys.due(), -1, -1).Val()).Score)
	testenv.Eventually(t, "they are due", func() bool { return s.clock.now() > deadline+1 })
	expired := func() string { return s.rdb.InfoMap(ctx, "stats").Item("Stats", "expired_keys") }
	require.Equal(t, "0", expired())

	require.NoError(t, s.expirer.step(ctx))
	require.Equal(t, strconv.Itoa(duePage+10), expired(), "one key a window")
}

func TestWindowsThatExpiredWhileNobodyListenedAreClosed(t *testing.T) {
	t.Parallel()
	s := newTimelySite(t)
	s.addStreams(5)
	testenv.Eventually(t, "the keys have expired", func() bool { return len(s.rdb.Keys(t.Context(), string(s.keys)+"s:*").Val()) == 0 })
	s.run()
	require.Equal(t, 10, counted(s.awaitClosed()))
}

func TestEventsComeBackAfterARestartOfRedisAndKeepOthersFlags(t *testing.T) {
	t.Parallel()
	s := newTimelySite(t, "--notify-keyspace-events", "Kl")
	s.run()
	eventsOn := func() bool {
		return s.rdb.ConfigGet(t.Context(), "notify-keyspace-events").Val()["notify-keyspace-events"] == "lxKE"
	}
	testenv.Eventually(t, "events are on", eventsOn)
	s.redis.Kill()
	s.redis.Start()
	testenv.Eventually(t, "events are on again", eventsOn)
	second := 0
	testenv.Eventually(t, "the listener closes a window", func() bool {
		second++
		s.add(seconds(second, 1)...)
		s.awaitClosed()
		return s.closedBy(ByListener) > 0
	})
}

func TestOverdueWindowsWaitForTheBacklogAfterAnOutage(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]func(*site){
		"broker": func(s *site) { s.SetIntake(false); s.SetIntake(true) },
		"Redis or this process": func(s *site) {
			s.jump(time.Minute)
			require.NoError(t, s.closeDue(), "even before the outage has been noticed")
			require.NoError(t, s.clockWatch.sync(t.Context()))
		},
	} {
		s := newSite(t)
		s.add(seconds(0, 20)...)
		s.ripen()
		outage(s)
		require.NoError(t, s.closeDue())
		require.Empty(t, s.takeResults(), name)

		s.add(seconds(20, 40)...)
		s.pass(backlogWait)
		require.NoError(t, s.closeDue())
		require.Equal(t, 60, one(t, s.takeResults()).SampleCount, name)
	}
}

func TestWindowsCloseInTheEndThoughIntakeStaysAway(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.add(seconds(0, 20)...)
	s.ripen()
	s.SetIntake(false)
	s.pass(longestGrace - time.Second)
	require.NoError(t, s.closeDue())
	require.Empty(t, s.takeResults())
	s.pass(time.Second)
	require.NoError(t, s.closeDue())
	require.Len(t, s.takeResults(), 1)
}

func (s *site) stepRedisClock(by time.Duration) {
	s.redisAhead.Add(int64(by))
	require.NoError(s.t, s.clockWatch.step(s.t.Context()))
}

func TestClockSteppedAheadDoesNotCutWindowsShort(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.add(seconds(0, 20)...)
	s.stepRedisClock(time.Hour)
	s.pass(64 * time.Second)
	require.NoError(t, s.closeDue())
	require.Empty(t, s.takeResults())
	s.add(seconds(20, 40)...)
	require.Equal(t, 60, one(t, s.closeAll()).SampleCount)
}

func TestClockSteppedBackDoesNotStrandWindows(t *testing.T) {
	t.Parallel()
	s := newSite(t, shortWindows)
	s.addStreams(duePage + 10)
	s.stepRedisClock(-time.Hour)
	s.pass(backlogWait)
	require.NoError(t, s.closeDue())
	require.Len(t, s.takeResults(), duePage+10)
}

func TestDeadlineCountsFromArrivalAndWaitsForWhatArrivedInTime(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t), t.Context()
	s.pass(time.Minute)
	s.closer.patience = 0
	arrived := s.now().UnixMilli() - 600
	s.add(telemetry.Sample{Stream: camera, Timestamp: t0, Arrived: arrived})
	require.InDelta(t, arrived+65_000, one(t, s.rdb.ZRangeWithScores(ctx, s.keys.due(), 0, -1).Val()).Score, 1)

	s.Pending(arrived + 64_900)
	s.pass(65 * time.Second)
	require.NoError(t, s.closeDue())
	require.Empty(t, s.takeResults())
	s.add(telemetry.Sample{Stream: camera, Timestamp: t0 + 1000, Arrived: arrived + 64_900})
	s.Pending(arrived + 65_100)
	require.NoError(t, s.closeDue())
	require.Equal(t, 2, one(t, s.takeResults()).SampleCount)

	s.add(sample(camera, t0+60_000, 1))
	s.pass(68 * time.Second)
	require.NoError(t, s.closeDue())
	require.Len(t, s.takeResults(), 1, "intake that is held back does not stop closing")
}

func TestOutagesThatFollowEachOtherHoldAWindowOnlySoLong(t *testing.T) {
	t.Parallel()
	for name, flap := range map[string]func(*site){
		"broker": func(s *site) { s.SetIntake(false); s.pass(time.Second); s.SetIntake(true) },
		"Redis":  func(s *site) { s.jump(3 * time.Second); require.NoError(t, s.clockWatch.sync(t.Context())) },
	} {
		s := newSite(t)
		s.pass(time.Minute)
		s.add(seconds(0, 20)...)
		s.pass(time.Minute)
		var overdue time.Duration
		for range 20 {
			flap(s)
			s.pass(3 * time.Second)
			require.NoError(t, s.closeDue())
			counts, err := s.Counts(t.Context())
			require.NoError(t, err)
			overdue = max(overdue, counts.Overdue)
		}
		require.Equal(t, 20, one(t, s.takeResults()).SampleCount, name)
		require.Greater(t, overdue, longestGrace-5*time.Second, name)
		require.Less(t, overdue, map[string]time.Duration{"broker": longestGrace, "Redis": 2 * longestGrace}[name])
	}
}

// onEachNode puts a hook on the clients of a Cluster's nodes.
func onEachNode(t *testing.T, group *testenv.RedisGroup, hook func(addr string) redis.Hook) *redis.ClusterClient {
	options, err := redis.ParseClusterURL(group.URL)
	require.NoError(t, err)
	rdb := redis.NewClusterClient(options)
	t.Cleanup(func() { rdb.Close() })
	rdb.OnNewNode(func(node *redis.Client) { node.AddHook(hook(node.Options().Addr)) })
	return rdb
}

func TestClusterGoesByTheClockOfTheNamespacesNodeAndOutlastsAMove(t *testing.T) {
	t.Parallel()
	ctx, clock, cfg := t.Context(), stoppedClock(), DefaultConfig()
	group := testenv.StartRedisCluster(t, Prefix(cfg.Namespace))
	holder := group.Master(Prefix(cfg.Namespace))
	ahead := &testClock{base: clock.now}
	ahead.redisAhead.Store(int64(3 * time.Second))
	cfg.Now = clock.now
	s := New(onEachNode(t, group, func(addr string) redis.Hook {
		if addr == holder.Addr {
			return clock
		}
		return ahead
	}), cfg)
	require.NoError(t, s.Open(ctx))
	s.SetIntake(true)
	_, err := s.Add(ctx, seconds(0, 5))
	require.NoError(t, err)
	for range 70 {
		clock.jump(time.Second)
		require.NoError(t, s.clockWatch.sync(ctx))
		require.Equal(t, clock.now().UnixMilli(), s.db.clock.now())
	}
	require.NoError(t, s.closer.step(ctx))
	counts, err := s.Counts(ctx)
	require.NoError(t, err)
	require.EqualValues(t, 1, counts.Results.Items)

	// This client takes another node for the holder, as one does while a slot moves.
	other := group.Nodes[slices.IndexFunc(group.Nodes, func(node *testenv.Redis) bool { return node != holder })]
	misled := redis.NewClusterClient(&redis.ClusterOptions{MaxRedirects: -1, ClusterSlots: func(context.Context) ([]redis.ClusterSlot, error) {
		return []redis.ClusterSlot{{End: 16383, Nodes: []redis.ClusterNode{{Addr: other.Addr}}}}, nil
	}})
	defer misled.Close()
	_, err = CheckFormat(ctx, misled, cfg.Namespace)
	require.ErrorContains(t, err, "MOVED")
	require.NotErrorIs(t, err, ErrUnusable)
	_, err = CheckFormat(ctx, other.Client(t), cfg.Namespace)
	require.ErrorIs(t, err, ErrUnusable, "a client of one node will never find it")
}
