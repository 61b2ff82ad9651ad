package window

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// sendLive gives each of the gateways a healthy camera's sample a second, in whole seconds, and returns them.
func (s *site) sendLive(n int, ahead time.Duration, gateways ...*site) (sent []telemetry.Sample) {
	for range n {
		s.pass(time.Second)
		reading := telemetry.Sample{Stream: camera, Timestamp: s.now().Add(ahead).Unix() * 1000, Arrived: s.now().UnixMilli()}
		for _, g := range gateways {
			g.add(reading)
		}
		sent = append(sent, reading)
	}
	return sent
}

func (s *site) resend(samples []telemetry.Sample) []Outcome {
	samples = slices.Clone(samples)
	for i := range samples {
		samples[i].Arrived = s.now().UnixMilli()
	}
	return s.add(samples...)
}

func restamped(results []telemetry.Result) (samples int) {
	for _, r := range results {
		samples += r.RestampedCount
	}
	return samples
}

func TestAnotherReadingUnderATimestampCountsAndItsResendDoesNot(t *testing.T) {
	bothWays(t, func(t *testing.T, arriving func(...telemetry.Sample) []telemetry.Sample) {
		s := newSite(t)
		readings := func(lostRates ...float64) (samples []telemetry.Sample) {
			for _, lostRate := range lostRates {
				samples = append(samples, sample(camera, t0, lostRate))
			}
			return arriving(samples...)
		}
		require.Equal(t, []Outcome{Stored, Stored, Duplicate, Duplicate}, s.add(readings(9, 51, 9, 51)...))
		first := one(t, s.closeAll())
		require.Equal(t, []any{2, 30.0, 0}, []any{first.SampleCount, first.LostRate, first.RestampedCount})

		require.Equal(t, []Outcome{Duplicate, Stored, Duplicate}, s.another().add(readings(51, 7, 9)...))
		late := one(t, s.closeAll())
		require.Equal(t, []any{1, 7.0, true}, []any{late.SampleCount, late.LostRate, late.Late})
		s.requireTidy()

		other := newSite(t)
		other.add(readings(51, 9)...)
		require.Equal(t, first.ID, one(t, other.closeAll()).ID, "whichever reading came first")
	})
}

func TestIDRestsOnValuesAndNotOnTheirStoredText(t *testing.T) {
	t.Parallel()
	id := func(text string) string {
		r, err := parseRecord(t0, text)
		require.NoError(t, err)
		return DefaultConfig().Summarise(camera, telemetry.Bounds{Start: t0, Length: 60_000}, []telemetry.Reading{r.Reading}).ID
	}
	require.Equal(t, id("2.5|60000|u||a=1|b=2"), id("25e-1|060000|%75||b=2.0|a=1"))
	require.Equal(t, id("2.5|60000"), id("2.50|60000||"))
	require.NotEqual(t, id("2.5|60000|u||a=1|b=2"), id("2.5|60000|u||a=2|b=1"))
}

func TestGatewaysAgreeOnAClockThatIsSetBack(t *testing.T) {
	t.Parallel()
	a := newSite(t)
	b := a.another()
	before := a.sendLive(200, 0, a, b)
	// The second one misses the start, so that only the first has the proof.
	after := append(a.sendLive(5, -3*time.Minute, a), a.sendLive(25, -3*time.Minute, b, a)...)
	restarted := a.another()
	after = append(after, a.sendLive(10, -3*time.Minute, restarted)...)
	require.Equal(t, telemetry.ClockOffset, one(t, mustStreams(b)).ClockFault)
	require.NotContains(t, b.resend(append(before[195:], after...)), Stored)

	results := a.closeAll()
	require.Equal(t, []int{200 + 31, 31}, []int{counted(results), restamped(results)}, "nine pass for repeats")
	require.NotContains(t, a.another().resend(after), Stored)
	require.NoError(t, b.closeDue())
	a.requireTidy()
}

func TestCommitThatFailsDatesTheSameSamplesTheSameAgain(t *testing.T) {
	t.Parallel()
	for _, step := range []int64{0, 1000} { // a stuck clock, and one that is behind
		s, ctx := newSite(t), t.Context()
		s.add(sample(channel1("first"), t0, 1))
		var batch []telemetry.Sample
		for i := range int64(20) {
			batch = append(batch, telemetry.Sample{Stream: camera, LostRate: float64(i), Timestamp: t0 + i*step, Arrived: s.now().UnixMilli() + i*1000})
		}
		// The script stores the samples, and then fails.
		s.add(telemetry.Sample{Stream: camera, Unmeasured: true})
		require.NoError(t, s.rdb.Set(ctx, s.keys.clocks(), "junk", 0).Err())
		_, err := s.Add(ctx, batch)
		require.Error(t, err)
		require.Positive(t, s.rdb.HLen(ctx, s.keys.hash(camera.Key())).Val())
		s.take(s.Results)
		s.add(batch[:10]...)
		s.add(batch[10:]...)
		results := s.closeAll()
		require.Equal(t, []int{21, 12}, []int{counted(results), restamped(results)})
	}
}

func TestLiveSamplesAtOneGatewayKeepAnotherFromRedatingABuffer(t *testing.T) {
	t.Parallel()
	a := newSite(t)
	b := a.another()
	for range 40 {
		now := a.sendLive(1, 0, a)[0]
		now.Timestamp -= 600_000
		b.add(now)
	}
	results := a.closeAll()
	require.Equal(t, []int{80, 0}, []int{counted(results), restamped(results)})
}

func TestSamplesThatAnOutageHeldUpKeepTheirDatesThoughTheyNeverCatchUp(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.sendLive(10, 0, s)
	s.pass(5 * time.Minute)
	for range 2 {
		s.sendLive(30, -5*time.Minute, s.another())
	}
	results := s.closeAll()
	require.Equal(t, []int{70, 0}, []int{counted(results), restamped(results)})
}

func TestTimestampsCanBeBelievedOrIgnored(t *testing.T) {
	t.Parallel()
	for timestamps, want := range map[telemetry.Timestamps][]int{telemetry.DeviceTimestamps: {20, 0}, telemetry.ArrivalTimestamps: {40, 40}} {
		s := newSite(t, func(c *Config) { c.Timestamps = timestamps })
		s.resend(s.sendLive(20, -time.Hour, s))
		results := s.closeAll()
		require.Equal(t, want, []int{counted(results), restamped(results)}, timestamps)
	}
}

func TestGatewayWithAStaleClockBelievesItsDevices(t *testing.T) {
	t.Parallel()
	for _, synchronised := range []bool{false, true} {
		s := newSite(t, func(c *Config) { c.Synchronised = func() bool { return synchronised } })
		const stale = 3 * day
		for range 30 {
			s.pass(time.Second)
			samples := []telemetry.Sample{{Stream: channel1("undated"), Arrived: s.now().UnixMilli()}}
			for i := range 3 {
				samples = append(samples, telemetry.Sample{Stream: channel1(strconv.Itoa(i)), Timestamp: s.now().Add(stale).UnixMilli(), Arrived: s.now().UnixMilli()})
			}
			s.add(samples...)
		}
		want := map[bool]time.Duration{false: stale}[synchronised]
		require.Equal(t, want, s.Health().ClockBehind)
		now := s.now()
		results := s.closeAll()
		require.Equal(t, []int{120, map[bool]int{false: 30, true: 120}[synchronised]}, []int{counted(results), restamped(results)})
		for _, r := range results {
			require.WithinDuration(t, now.Add(want), time.UnixMilli(r.WindowStart), 2*time.Minute)
		}
	}
}
