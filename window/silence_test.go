package window

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/window/outbox"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

func (s *site) events() []telemetry.Event {
	s.t.Helper()
	require.NoError(s.t, s.silence.step(s.t.Context()))
	return decodeAll[telemetry.Event](s.t, s.take(s.Events))
}

func TestSilentAndResumedComeOnceOverGatewaysAndRestarts(t *testing.T) {
	t.Parallel()
	a := newSite(t)
	b := a.another()
	a.add(sample(camera, t0, 1))
	a.pass(10 * time.Second)
	require.Empty(t, a.events())

	a.pass(30 * time.Second)
	silent := one(t, a.events())
	require.Equal(t, []any{telemetry.EventSilent, "edge", "cam", "1"}, []any{silent.Type, silent.Site, silent.DeviceNum, silent.ChannelNum})
	require.EqualValues(t, 40_000, silent.Time-silent.LastSeen)
	require.Empty(t, append(a.events(), b.events()...))

	restarted := a.another()
	restarted.add(telemetry.Sample{Stream: camera, Unmeasured: true})
	require.Empty(t, restarted.events(), "a sample without a reading does not end the silence")
	require.True(t, one(t, mustStreams(restarted)).Silent)

	restarted.add(sample(camera, t0+1000, 1))
	resumed := one(t, b.events())
	require.Equal(t, []any{telemetry.EventResumed, silent.LastSeen}, []any{resumed.Type, resumed.LastSeen})
	require.Empty(t, append(a.events(), b.events()...))

	a.pass(time.Minute)
	again := one(t, a.events())
	require.Equal(t, telemetry.EventSilent, again.Type)
	require.Len(t, map[string]bool{silent.ID: true, resumed.ID: true, again.ID: true}, 3)
}

func TestStreamThatNeverMeasuresFallsSilent(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.add(telemetry.Sample{Stream: camera, Unmeasured: true})
	s.pass(time.Minute)
	s.add(telemetry.Sample{Stream: camera, Unmeasured: true})
	require.Equal(t, telemetry.EventSilent, one(t, s.events()).Type)
}

func TestOurOwnDowntimeMakesNoStreamSilent(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.addStreams(silencePage + 10)
	ctx := t.Context()
	for name, away := range map[string]func(){
		"intake is away": func() { s.SetIntake(false); s.pass(time.Hour) },
		"intake is back": func() { s.SetIntake(false); s.pass(time.Hour); s.SetIntake(true) },
		"samples are refused": func() {
			require.NoError(t, s.rdb.ConfigSet(ctx, "maxmemory", "1").Err())
			_, err := s.Add(ctx, seconds(0, 1))
			require.ErrorIs(t, err, ErrFull)
			require.NoError(t, s.rdb.ConfigSet(ctx, "maxmemory", "0").Err())
		},
		"Redis was not seen": func() { s.jump(time.Minute) },
	} {
		s.SetIntake(true)
		s.pass(time.Hour)
		away()
		require.Empty(t, s.events(), name)
	}
	s.SetIntake(true)
	s.pass(time.Minute)
	s.add(sample(channel1("0"), t0+1, 1))
	require.Len(t, s.events(), silencePage+9, "those that stay away afterwards are reported")
}

func TestStreamIsForgottenAfterAWeekOfSilence(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.add(sample(camera, t0, 1))
	s.closeAll()
	s.pass(6 * day)
	s.events()
	require.Len(t, mustStreams(s), 1)
	s.pass(day + time.Minute)
	s.events()
	require.Zero(t, s.rdb.Exists(t.Context(), s.keys.heard(), s.keys.silent(), s.keys.clocks(), s.keys.dating(), string(s.keys)+"device:cam").Val())
}

func TestDamagedStreamNameDoesNotStopTheWatch(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.add(sample(camera, t0, 1))
	s.rdb.ZAdd(t.Context(), s.keys.heard(), redis.Z{Member: "%zz"})
	s.pass(time.Minute)
	require.Len(t, s.events(), 1)
	require.ErrorContains(t, one(t, s.take(s.Results)).Damage, "does not name a stream")
}

func mustStreams(s *site) []StreamState {
	states, err := s.Streams(s.t.Context())
	require.NoError(s.t, err)
	return states
}

func TestOverviewShowsTrendClockAndBacklog(t *testing.T) {
	t.Parallel()
	const trendLength = 30
	s := newSite(t)
	for minute := range trendLength + 2 {
		at := t0 + int64(minute)*60_000
		s.add(telemetry.Sample{Stream: camera, Timestamp: at, Arrived: at + 4200, LostRate: float64(minute) + 0.25})
	}
	s.ripen()
	require.NoError(t, s.closeDue())

	state := one(t, mustStreams(s))
	require.Equal(t, int64(-4200), *state.ClockOffset)
	require.Len(t, state.Recent, trendLength)
	require.Equal(t, []float32{2.25, 31.25}, []float32{state.Recent[0], state.Recent[29]})
	s.pass(time.Minute)
	counts, err := s.Counts(t.Context())
	require.NoError(t, err)
	results := outbox.Stats{Items: 32, Oldest: s.db.clock.now() - time.Minute.Milliseconds()}
	require.Equal(t, Counts{Streams: 1, Results: results, OldestResult: time.Minute}, counts)
	beat, err := s.Heartbeat(t.Context(), 8)
	require.NoError(t, err)
	require.Equal(t, telemetry.Heartbeat{Streams: 1, Backlog: 40}, *beat.Heartbeat)
}
