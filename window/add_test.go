package window

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

func TestSampleBecomesAKeyWithATTLAndAHashField(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t), t.Context()
	reading := sample(telemetry.Stream{DeviceNum: "a:b", ChannelNum: "东 1"}, t0, 2.5)
	reading.UnitID = "u|1"
	require.Equal(t, []Outcome{Stored}, s.add(reading))

	const stream = "a%3Ab:%E4%B8%9C%201"
	require.Equal(t, "2.5", s.rdb.Get(ctx, "{streamgauge}:s:"+stream+":1772403000000").Val())
	require.InDelta(t, 65, s.rdb.TTL(ctx, "{streamgauge}:s:"+stream+":1772403000000").Val().Seconds(), 20)
	require.Equal(t, map[string]string{"1772403000000": "2.5|60000|u%7C1"}, s.rdb.HGetAll(ctx, "{streamgauge}:h:"+stream).Val())
	require.Equal(t, []string{stream + ":1772403000000:60000"}, s.rdb.ZRange(ctx, "{streamgauge}:due", 0, -1).Val())
}

func TestFirstCopyWinsWhereTimestampsAreBelieved(t *testing.T) {
	t.Parallel()
	believed := func(c *Config) { c.Timestamps = telemetry.DeviceTimestamps }
	s := newSite(t, believed)
	require.Equal(t, []Outcome{Stored, Duplicate}, s.add(sample(camera, t0, 9), sample(camera, t0, 50)))
	require.Equal(t, []Outcome{Duplicate, Stored}, s.add(sample(camera, t0, 60), sample(camera, t0+1000, 1)))
	result := one(t, s.closeAll())
	require.Equal(t, 2, result.SampleCount)
	require.Equal(t, 5.0, result.LostRate)

	restarted := s.another(believed)
	require.Equal(t, []Outcome{Duplicate}, restarted.add(sample(camera, t0+1000, 70)))
	require.Equal(t, []Outcome{Duplicate}, restarted.add(sample(camera, t0, 70)))
	require.Empty(t, restarted.closeAll())
	s.requireTidy()
}

// The look at the history in Add is only for the counters. It can miss what another gateway reported.
func TestRepeatThatSlipsPastAddIsStillNotCounted(t *testing.T) {
	t.Parallel()
	a := newSite(t)
	b := a.another()
	a.add(sample(camera, t0, 1))
	b.add(sample(camera, t0+1000, 3))
	require.Equal(t, 2, counted(b.closeAll()))

	require.Equal(t, []Outcome{Stored}, a.add(sample(camera, t0+1000, 3)))
	require.Empty(t, a.closeAll(), "a window of repeats has no result")
	a.requireTidy()
}

func TestSamplesWithoutAUsableTimestampNeverDisplaceEachOther(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	burst := []telemetry.Sample{sample(camera, 0, 2), sample(camera, 0, 2), sample(camera, 250_000, 5), sample(camera, 250_000, 7)}
	for i := range burst {
		burst[i].Arrived = t0 + 5
	}
	require.Equal(t, []Outcome{Stored, Stored, Stored, Stored}, s.add(slices.Clone(burst)...))
	s.another().add(slices.Clone(burst)...)

	result := one(t, s.closeAll())
	require.Equal(t, [3]int64{8, 8, t0}, [3]int64{int64(result.SampleCount), int64(result.RestampedCount), result.WindowStart})
	require.Equal(t, 4.0, result.LostRate)
}

func TestRetriedCommitCountsASampleWithoutATimestampOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	batch := []telemetry.Sample{sample(camera, 0, 2)}
	s.add(batch...)
	s.add(batch...)
	require.Equal(t, 1, counted(s.closeAll()))
	s.add(batch...)
	require.Empty(t, s.closeAll(), "also when its window closed before the retry")
}

func TestTimestampTooFarAheadDatesOnArrivalButStillIdentifies(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	at := func(arrived, timestamp int64) telemetry.Sample {
		return telemetry.Sample{Stream: camera, LostRate: 30, Arrived: arrived, Timestamp: timestamp}
	}
	const ahead = t0 + 3_600_000
	s.add(at(t0, ahead), at(t0+1, t0+1+600_000))
	require.Equal(t, []Outcome{Duplicate}, s.add(at(t0+60_000, ahead)), "its repeat arrives in the next window")
	results := s.closeAll()
	require.Len(t, results, 2)
	require.Equal(t, [2]int64{t0, 1}, [2]int64{results[0].WindowStart, int64(results[0].RestampedCount)})
	require.Equal(t, [2]int64{t0 + 600_000, 0}, [2]int64{results[1].WindowStart, int64(results[1].RestampedCount)})

	s.add(at(ahead, ahead))
	require.Empty(t, s.closeAll(), "its repeat arrives when that time has come")
	s.requireTidy()
}

func TestLimitsRefuseOnlyWhatIsPastThem(t *testing.T) {
	t.Parallel()
	s := newSite(t, func(c *Config) { c.MaxStreams, c.MaxWindowSamples = 2, 60 })
	require.Equal(t, []Outcome{Stored, Stored, TooManyStreams},
		s.add(sample(camera, t0+60_000, 1), sample(channel1("b"), t0, 1), sample(channel1("c"), t0, 1)))
	s.add(seconds(0, 60)...)
	require.Equal(t, []Outcome{WindowFull, Stored}, s.add(sample(camera, t0+500, 1), sample(camera, t0+61_000, 1)))
	require.Equal(t, 63, counted(s.closeAll()))
}

func TestFullRedisRefusesSamplesButStillCloses(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t), t.Context()
	s.add(seconds(0, 600)...)
	s.ripen()
	require.NoError(t, s.rdb.ConfigSet(ctx, "maxmemory", "1").Err())

	refused := seconds(600, 10)
	_, err := s.Add(ctx, refused)
	require.ErrorIs(t, err, ErrFull)
	require.NoError(t, s.server.step(ctx))
	require.ErrorIs(t, s.Health().Problem, ErrFull)
	require.NoError(t, s.closeDue())
	require.Equal(t, 600, counted(s.takeResults()))

	require.NoError(t, s.rdb.ConfigSet(ctx, "maxmemory", "0").Err())
	require.NotContains(t, s.add(refused...), Duplicate)
	require.Equal(t, 10, counted(s.closeAll()))
}

func TestServersThatCannotKeepThePromiseAreRefused(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t), t.Context()
	reopen := func() error { return New(s.rdb, *s.cfg).Open(ctx) }
	require.NoError(t, s.rdb.ConfigSet(ctx, "maxmemory-policy", "volatile-lru").Err())
	require.ErrorContains(t, reopen(), "maxmemory-policy is volatile-lru")
	require.NoError(t, s.server.step(ctx))
	_, err := s.Add(ctx, seconds(0, 1))
	require.ErrorIs(t, err, ErrUnusable, "a running gateway holds back")

	require.NoError(t, s.rdb.ConfigSet(ctx, "maxmemory-policy", "noeviction").Err())
	require.NoError(t, s.rdb.Set(ctx, s.keys.format(), "99", 0).Err())
	require.ErrorContains(t, reopen(), `format version "99"`)
	require.ErrorIs(t, Server{Version: "6.2.6"}.Usable(), ErrUnusable)
}

func TestNamespacesDoNotMeet(t *testing.T) {
	t.Parallel()
	a := newSite(t)
	b := a.another(func(c *Config) { c.Namespace, c.Site = "other site", "edge-2" })
	a.add(sample(camera, t0, 1))
	require.Equal(t, []Outcome{Stored}, b.add(sample(camera, t0, 1)))
	require.NotEqual(t, one(t, a.closeAll()).ID, one(t, b.closeAll()).ID)
}

func TestServerIsNotJudgedWhileItLoads(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t), t.Context()
	s.add(seconds(0, 2000)...)
	require.NoError(t, s.rdb.BgRewriteAOF(ctx).Err())
	testenv.Eventually(t, "the log is rewritten", func() bool { return strings.Contains(s.redis.Output(), "AOF rewrite finished") })
	s.redis.Kill()
	s.redis.Args = append(s.redis.Args, "--key-load-delay", "500", "--loading-process-events-interval-bytes", "1024")
	s.redis.Launch()
	var server Server
	testenv.Eventually(t, "Redis is inspected", func() bool {
		var err error
		server, err = Inspect(ctx, s.rdb, s.cfg.Namespace)
		return err == nil
	})
	require.Empty(t, server.Caution())
}
