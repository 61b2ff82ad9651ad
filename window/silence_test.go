package window

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// pass makes it look as if nothing has been heard for that long.
func (s *site) pass(d time.Duration) {
	ctx := s.t.Context()
	for _, set := range []string{s.keys.heard(), s.keys.silent()} {
		s.rdb.Eval(ctx, `for _, m in ipairs(redis.call('ZRANGE', KEYS[1], 0, -1)) do redis.call('ZINCRBY', KEYS[1], ARGV[1], m) end`,
			[]string{set}, -d.Milliseconds())
	}
	for _, stream := range s.adder.streams {
		stream.heard = stream.heard.Add(-d)
	}
	s.steadyFor(time.Hour)
}

func (s *site) events() []Event {
	s.t.Helper()
	require.NoError(s.t, s.watchSilence(s.t.Context()))
	return decodeAll[Event](s.t, s.take(s.Events))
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
	require.Equal(t, []any{EventSilent, "edge", "cam", "1"}, []any{silent.Type, silent.Site, silent.DeviceNum, silent.ChannelNum})
	require.InDelta(t, 40_000, silent.Time-silent.LastSeen, 10_000)
	require.Empty(t, append(a.events(), b.events()...))

	restarted := a.another()
	restarted.add(Sample{Stream: camera, Unmeasured: true})
	require.Empty(t, restarted.events(), "a sample without a reading does not end the silence")
	require.True(t, one(t, mustStreams(restarted)).Silent)

	restarted.add(sample(camera, t0+1000, 1))
	resumed := one(t, b.events())
	require.Equal(t, []any{EventResumed, silent.LastSeen}, []any{resumed.Type, resumed.LastSeen})
	require.Empty(t, append(a.events(), b.events()...))

	a.pass(time.Minute)
	again := one(t, a.events())
	require.Equal(t, EventSilent, again.Type)
	require.Len(t, map[string]bool{silent.ID: true, resumed.ID: true, again.ID: true}, 3)
}

func TestStreamThatNeverMeasuresFallsSilent(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.add(Sample{Stream: camera, Unmeasured: true})
	s.pass(time.Minute)
	s.add(Sample{Stream: camera, Unmeasured: true})
	require.Equal(t, EventSilent, one(t, s.events()).Type)
}

func TestOurOwnDowntimeMakesNoStreamSilent(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.addStreams(silencePage + 10)
	for name, away := range map[string]func(){
		"intake is away":     func() { s.SetIntake(false); s.steadyFor(time.Hour) },
		"intake is back":     func() { s.SetIntake(true) },
		"samples are held":   func() { s.hold.refuse() },
		"Redis was not seen": func() { s.clock.synced = time.Now().Add(-time.Minute) },
	} {
		s.SetIntake(name != "intake is back")
		s.pass(time.Hour)
		away()
		require.Empty(t, s.events(), name)
	}
	s.SetIntake(true)
	s.add(sample(Stream{"0", "1"}, t0+1, 1))
	s.steadyFor(31 * time.Second)
	require.Len(t, s.events(), silencePage+9, "those that stay away afterwards are reported")
}

func TestStreamIsForgottenAfterAWeekOfSilence(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.add(sample(camera, t0, 1))
	s.pass(6 * day)
	s.events()
	require.Len(t, mustStreams(s), 1)
	s.pass(day + time.Minute)
	s.events()
	require.Zero(t, s.rdb.Exists(t.Context(), s.keys.heard(), s.keys.silent(), s.keys.clocks()).Val())
}

func TestDamagedStreamNameDoesNotStopTheWatch(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.add(sample(camera, t0, 1))
	s.rdb.ZAdd(t.Context(), s.keys.heard(), redis.Z{Member: "%zz"})
	s.pass(time.Minute)
	require.Len(t, s.events(), 1)
	require.Contains(t, one(t, s.take(s.Results)), "does not name a stream")
}

func mustStreams(s *site) []StreamState {
	states, err := s.Streams(s.t.Context())
	require.NoError(s.t, err)
	return states
}

func TestOverviewShowsTrendClockAndBacklog(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for minute := range trendLength + 2 {
		at := t0 + int64(minute)*60_000
		s.add(Sample{Stream: camera, Timestamp: at, Arrived: at + 4200, LostRate: float64(minute) + 0.25})
	}
	s.ripen()
	require.NoError(t, s.closeDue())

	state := one(t, mustStreams(s))
	require.Equal(t, int64(-4200), *state.ClockOffset)
	require.Len(t, state.Recent, trendLength)
	require.Equal(t, []float32{2.25, 31.25}, []float32{state.Recent[0], state.Recent[29]})
	beat, err := s.Heartbeat(t.Context(), 8)
	require.NoError(t, err)
	require.Equal(t, Heartbeat{Streams: 1, Backlog: 40}, *beat.Heartbeat)
}
