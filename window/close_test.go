package window

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

func TestMeanIsNotAnInteger(t *testing.T) {
	bothWays(t, func(t *testing.T, arriving func(...telemetry.Sample) []telemetry.Sample) {
		s := newSite(t)
		s.add(arriving(sample(camera, t0, 0), sample(camera, t0+1000, 0), sample(camera, t0+59_999, 1), sample(camera, t0+60_000, 8))...)
		results := s.closeAll()
		require.Len(t, results, 2)
		require.InDelta(t, 1.0/3, results[0].LostRate, 1e-9)
		require.Equal(t, [3]int64{t0, t0 + 60_000, 60}, [3]int64{results[0].WindowStart, results[0].WindowEnd, int64(results[0].ExpectedCount)})
		require.Equal(t, 8.0, results[1].LostRate)
		s.requireTidy()
	})
}

func TestEmptyWindowIsNotReportedAsNoLoss(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	require.Equal(t, []Outcome{Unmeasured}, s.add(telemetry.Sample{Stream: camera, Timestamp: t0, Arrived: t0, Unmeasured: true}))
	require.Empty(t, s.closeAll())
}

func TestIDsMayHoldAnyCharacterThatKeysUse(t *testing.T) {
	t.Parallel()
	s := newTimelySite(t)
	streams := [][2]string{{"a:b", "c"}, {"a", "b:c"}, {"a%3Ab", "c"}, {"a b", "{x}"}, {"a+b", "{x}"}, {"*", "\r\n\x00"}, {"A", "东门:1:2"}}
	for i, ids := range streams {
		s.add(sample(telemetry.Stream{DeviceNum: ids[0], ChannelNum: ids[1]}, t0, float64(i)))
	}
	s.run()
	results := s.awaitClosed()
	require.Len(t, results, len(streams))
	for _, r := range results {
		require.Equal(t, streams[int(r.LostRate)], [2]string{r.DeviceNum, r.ChannelNum})
	}
}

func TestThousandsOfStreamsOnTwoGatewaysGetOneResultAWindow(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	a := openSite(t, runningClock(), server, server.Client(t), shortWindows)
	b := a.another(shortWindows)
	a.catchUp()
	var samples []telemetry.Sample
	for i := range 3000 {
		stream := channel1(strconv.Itoa(i))
		samples = append(samples, sample(stream, t0, 1), sample(stream, t0+500, 2))
	}
	a.add(samples...)
	a.run()
	b.run()
	seen := map[telemetry.Stream]bool{}
	for _, r := range a.awaitClosed() {
		require.False(t, seen[r.Stream], "a second result for %v", r.Stream)
		require.Equal(t, 1.5, r.LostRate)
		seen[r.Stream] = true
	}
	require.Len(t, seen, 3000)
}

// begin claims and reads every open window, and leaves the commit to the test.
func (s *site) begin(token string) *closeBatch {
	c := &closeBatch{closer: s.closer, token: token}
	if due := s.ripen(); len(due) > 0 {
		_, err := c.claim(s.t.Context(), due)
		require.NoError(s.t, err)
	}
	require.NoError(s.t, c.read(s.t.Context()))
	return c
}

func TestSamplesThatArriveWhileTheirWindowClosesMakeALateResult(t *testing.T) {
	bothWays(t, func(t *testing.T, arriving func(...telemetry.Sample) []telemetry.Sample) {
		s := newSite(t)
		s.add(arriving(sample(camera, t0, 1), sample(camera, t0+1000, 3))...)
		closing := s.begin("token")
		s.add(arriving(sample(camera, t0+1000, 3), sample(camera, t0+2000, 7))...)
		require.NoError(t, closing.commit(t.Context()))
		first := one(t, s.takeResults())

		require.NoError(t, s.closeDue())
		require.Empty(t, s.takeResults(), "the newcomer gets a full wait of its own")
		second := one(t, s.closeAll())
		require.Equal(t, []any{2, 2.0, false}, []any{first.SampleCount, first.LostRate, first.Late})
		require.Equal(t, []any{1, 7.0, true, 60}, []any{second.SampleCount, second.LostRate, second.Late, second.ExpectedCount})
		require.NotEqual(t, first.ID, second.ID)
		s.requireTidy()
	})
}

func TestWindowOutlastsABusyLockAndItsStaleHolderChangesNothing(t *testing.T) {
	bothWays(t, func(t *testing.T, arriving func(...telemetry.Sample) []telemetry.Sample) {
		a, ctx := newSite(t), t.Context()
		b := a.another()
		a.add(arriving(seconds(0, 5)...)...)
		paused := a.begin("paused")
		ttl := a.rdb.PTTL(ctx, a.keys.lock(camera.Key())).Val()
		require.True(t, ttl > 0 && ttl < 15*time.Second, ttl)

		b.ripen()
		require.NoError(t, b.closeDue())
		require.Empty(t, b.takeResults())

		a.rdb.Del(ctx, a.keys.lock(camera.Key())) // It lapses.
		taken := b.begin("successor")
		require.NoError(t, paused.commit(ctx))
		require.Empty(t, b.takeResults())
		require.Equal(t, []int64{1, 0}, []int64{a.Health().LocksLost, b.Health().LocksLost})
		require.Equal(t, "successor", a.rdb.Get(ctx, a.keys.lock(camera.Key())).Val())
		require.NoError(t, taken.commit(ctx))
		require.Equal(t, 5, one(t, b.takeResults()).SampleCount)
		require.NoError(t, b.closeDue()) // It deletes the keys.
		a.requireTidy()
	})
}

func TestFiftyMinuteBacklogNewestFirstThenPartlyReplayed(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	backlog := seconds(0, 3000)
	slices.Reverse(backlog)
	for batch := range slices.Chunk(backlog, 170) {
		s.add(batch...)
	}
	results := s.closeAll()
	require.Len(t, results, 50)
	for _, r := range results {
		require.Equal(t, []any{60, 4.5, false}, []any{r.SampleCount, r.LostRate, r.Late})
	}

	s.add(seconds(3000, 1)...)
	s.closeAll()
	require.NotContains(t, s.add(seconds(30, 2000)...), Stored)
	s.add(sample(camera, t0+500, 42))
	late := one(t, s.closeAll())
	require.Equal(t, []any{int64(t0), 1, 42.0, true}, []any{late.WindowStart, late.SampleCount, late.LostRate, late.Late})
	require.NotContains(t, s.add(append(seconds(0, 60), sample(camera, t0+500, 42))...), Stored)
	s.requireTidy()
}

func TestHistoryIsBoundedSmallAndKeepsWholeWindows(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t), t.Context()
	var results []telemetry.Result
	for minute := range 90 {
		s.add(seconds(60*minute, 60)...)
		results = append(results, one(t, s.closeAll()))
	}
	summary, history := s.keys.summary(camera.Key()), s.keys.history(camera.Key())
	list := s.rdb.LRange(ctx, history, 0, -1).Val()
	require.Len(t, list, 61)
	require.Less(t, int(s.rdb.StrLen(ctx, summary).Val())+len(strings.Join(list, "")), 13_000, "with a fingerprint of each reading")
	for _, key := range []string{summary, history} {
		require.InDelta(t, 7*24, s.rdb.TTL(ctx, key).Val().Hours(), 1)
	}
	require.NotContains(t, s.another().add(seconds(30*60, 3600)...), Stored)

	s.add(seconds(0, 60)...)
	require.Equal(t, results[0].ID, one(t, s.closeAll()).ID, "a forgotten window that comes again whole has its old id")
}

func TestLargeWindowClosesWhole(t *testing.T) {
	bothWays(t, func(t *testing.T, arriving func(...telemetry.Sample) []telemetry.Sample) {
		s := newSite(t)
		samples := make([]telemetry.Sample, 12_000)
		for i := range samples {
			samples[i] = sample(camera, t0+int64(i), float64(i%2))
		}
		s.add(arriving(samples...)...)
		result := one(t, s.closeAll())
		require.Equal(t, []any{12_000, 0.5}, []any{result.SampleCount, result.LostRate})
		s.requireTidy()
	})
}

func TestOpenWindowsKeepTheirBoundsWhenTheSettingChanges(t *testing.T) {
	bothWays(t, func(t *testing.T, arriving func(...telemetry.Sample) []telemetry.Sample) {
		before := newSite(t)
		before.add(arriving(seconds(0, 25)...)...)
		after := before.another(func(c *Config) { c.Window = 10 * time.Second })
		after.add(arriving(seconds(25, 10)...)...)
		var got [][3]int64
		for _, r := range after.closeAll() {
			got = append(got, [3]int64{r.WindowStart - t0, r.WindowEnd - t0, int64(r.SampleCount)})
		}
		require.ElementsMatch(t, [][3]int64{{0, 60_000, 25}, {20_000, 30_000, 5}, {30_000, 40_000, 5}}, got)
		after.requireTidy()
	})
}

func TestLiveSamplesAndABacklogMakeOneResultAWindow(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t), t.Context()
	s.add(live(seconds(0, 10)...)...)
	require.Empty(t, s.rdb.Keys(ctx, "*:w:*").Val(), "live samples need no index")
	s.add(seconds(10, 3*scanPage)...)
	s.add(live(seconds(3*scanPage+10, 50)...)...)
	results := s.closeAll()
	require.Len(t, results, 3*scanPage/60+1)
	require.Equal(t, 3*scanPage+60, counted(results))
	s.requireTidy()
}

func TestRepeatInTwoWindowsTakesNoOtherSampleWithIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	farAhead := func(arrived int64) telemetry.Sample {
		return telemetry.Sample{Stream: camera, Arrived: arrived, Timestamp: t0 + 3_600_000}
	}
	s.add(farAhead(t0), farAhead(t0+60_000))
	closing := s.begin("token")
	s.add(sample(camera, t0+120_000, 1))
	require.NoError(t, closing.commit(t.Context()))
	require.Equal(t, 2, counted(s.closeAll()))
	s.requireTidy()
}

func TestNextWindowsSamplesDoNotReopenOneThatCloses(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t), t.Context()
	s.add(live(seconds(0, 60)...)...)
	closing := s.begin("token")
	s.add(live(seconds(60, 5)...)...)
	require.NoError(t, closing.commit(ctx))
	require.Equal(t, []string{"cam:1:1772403060000:60000:live"}, s.rdb.ZRange(ctx, s.keys.due(), 0, -1).Val())
	require.Equal(t, 65, counted(s.closeAll()))
	s.requireTidy()
}

// Keys and locks are kept out of the log, and a hash that closing trims is logged as what is left of it.
func TestRedisLogsNoMoreThanARestartNeeds(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t), t.Context()
	logged := func() string { return s.rdb.InfoMap(ctx, "persistence").Item("Persistence", "aof_current_size") }
	s.add(live(seconds(0, 65)...)...)
	before, closing := logged(), &closeBatch{closer: s.closer, token: "token"}
	_, err := closing.claim(ctx, s.ripen()[:1])
	require.NoError(t, err)
	require.NoError(t, closing.read(ctx))
	require.Equal(t, before, logged(), "a claim costs no sync")
	require.NoError(t, closing.commit(ctx))
	left := s.rdb.HGetAll(ctx, s.keys.hash(camera.Key())).Val()
	require.Len(t, left, 5)
	before = logged()
	require.NoError(t, s.closer.dropSpent(ctx, func() bool { return false }))
	require.Len(t, s.rdb.Keys(ctx, "*:s:*").Val(), 5)
	reader := s.Results.NewReader()
	defer reader.Close()
	claim, err := reader.Claim(ctx, 1)
	require.NoError(t, err)
	require.Len(t, claim.Entries, 1)
	require.Equal(t, before, logged(), "nor does deleting keys, or taking a result")
	size, err := strconv.Atoi(before)
	require.NoError(t, err)
	require.Less(t, size, 65*110)

	s.redis.Kill()
	s.redis.Start()
	require.Equal(t, left, s.rdb.HGetAll(ctx, s.keys.hash(camera.Key())).Val())
	require.Empty(t, s.rdb.Keys(ctx, "*:s:*").Val())
	require.Equal(t, 65, counted(s.closeAll()))
	s.requireTidy()
}

// Two gateways add, repeat, begin, commit and lose locks in a random order.
func TestAnyInterleavingCountsEachSampleOnce(t *testing.T) {
	t.Parallel()
	first := newSite(t)
	gateways, ctx := []*site{first, first.another(func(c *Config) { c.Window = 20 * time.Second })}, t.Context()
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		stream, sent := telemetry.Stream{DeviceNum: "seed", ChannelNum: strconv.FormatUint(seed, 10)}, map[int64]float64{}
		var begun []*closeBatch
		for step := range 150 {
			switch s := gateways[random.IntN(2)]; random.IntN(6) {
			case 0:
				begun = append(begun, s.begin(strconv.Itoa(step)))
			case 1:
				if len(begun) > 0 {
					require.NoError(t, begun[0].commit(ctx))
					begun = begun[1:]
				}
			case 2:
				s.rdb.Del(ctx, s.keys.lock(stream.Key()))
			default:
				for range 8 {
					second := int64(5*step) + random.Int64N(40) - random.Int64N(int64(5*step+1))*random.Int64N(2)
					sent[second] = float64(second) / 10
					reading := sample(stream, t0+second*1000, sent[second])
					if random.IntN(3) > 0 {
						reading.Arrived = reading.Timestamp
					}
					s.add(reading)
				}
			}
		}
		first.rdb.Del(ctx, first.keys.lock(stream.Key()))
		var want, got float64
		for _, lostRate := range sent {
			want += lostRate
		}
		results := first.closeAll()
		require.NoError(t, gateways[1].closeDue()) // It deletes the keys of what it has closed.
		for _, r := range results {
			got += r.LostRate * float64(r.SampleCount)
		}
		require.Equal(t, len(sent), counted(results), "seed %d", seed)
		require.InDelta(t, want, got, 1e-5, "seed %d", seed)
		first.requireTidy()
	}
}
