package window

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

func total(second, lost, received int64, session uint32) telemetry.Sample {
	s := sample(camera, t0+second*1000, 0)
	s.Counts = &telemetry.Counts{Packets: telemetry.Packets{Lost: lost, Received: received}, Totals: true, Unrated: true, Session: session}
	return s
}

// steady are the totals of a stream that loses 2 of 100 packets each second.
func steady(from, to int64) (samples []telemetry.Sample) {
	for second := from; second < to; second++ {
		samples = append(samples, total(second, 2*second, 98*second, 0))
	}
	return samples
}

func requireSteady(t *testing.T, seconds int, results []telemetry.Result) {
	t.Helper()
	var sum telemetry.Packets
	for _, r := range results {
		require.InDelta(t, 2, r.LostRate, 1e-9)
		sum.Lost, sum.Received = sum.Lost+r.Lost, sum.Received+r.Received
	}
	require.Equal(t, telemetry.Packets{Lost: 2 * int64(seconds), Received: 98 * int64(seconds)}, sum)
	require.Equal(t, seconds, counted(results))
}

func TestTotalsSurviveDisorderRepeatsAndRestarts(t *testing.T) {
	bothWays(t, func(t *testing.T, arriving func(...telemetry.Sample) []telemetry.Sample) {
		s, random := newSite(t), rand.New(rand.NewPCG(1, 2))
		var results []telemetry.Result
		for minute := range int64(3) {
			samples := slices.Concat(steady(max(60*minute-5, 0), 60*minute+60), steady(60*minute, 60*minute+9))
			random.Shuffle(len(samples), func(i, j int) { samples[i], samples[j] = samples[j], samples[i] })
			s.add(arriving(samples[:30]...)...)
			s = s.another()
			s.add(arriving(samples[30:]...)...)
			results = append(results, one(t, s.closeAll()))
		}
		requireSteady(t, 179, results)
		s.add(steady(0, 180)...)
		require.Empty(t, s.closeAll())
		s.requireTidy()
	})
}

func TestBufferOfTotalsIsMeasuredInAnyOrderOfItsWindows(t *testing.T) {
	t.Parallel()
	for name, parts := range map[string][][2]int64{
		"live first, then the buffer": {{0, 10}, {330, 360}, {10, 60}, {60, 180}, {180, 300}, {300, 330}},
		"newest first":                {{300, 360}, {240, 300}, {120, 240}, {0, 120}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			var results []telemetry.Result
			for _, part := range parts {
				s.add(steady(part[0], part[1])...)
				results = append(results, s.closeAll()...)
			}
			requireSteady(t, 359, results)
		})
	}
}

func TestTotalThatOnlySetsTheBase(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.add(total(0, 500, 9000, 1))
	require.Empty(t, s.closeAll())
	s.add(
		total(1, 510, 9090, 1), // 10 %
		total(2, 0, 50, 1),     // the received fall
		total(3, 0, 150, 1),    // 0 %
		total(4, 900, 9000, 2), // another session
		total(5, 890, 9100, 2), // the lost fall: 0 %
		total(6, 890, 9100, 2), // nothing was expected
		total(7, 920, 9170, 2), // 30 %
		total(68, 9999, 99999, 2),
	)
	r := one(t, s.closeAll())
	require.Equal(t, []any{4, 10.0, telemetry.Packets{Lost: 40, Received: 360}, false}, []any{r.SampleCount, r.LostRate, *r.Packets, r.Late})
}

func TestLateTotalCountsNoSpanTwice(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.add(append(steady(0, 10), steady(20, 30)...)...)
	require.Equal(t, telemetry.Packets{Lost: 58, Received: 2842}, *one(t, s.closeAll()).Packets)
	s.add(steady(10, 20)...)
	require.Empty(t, s.closeAll())
}

func TestLostRateStandsBesideCounts(t *testing.T) {
	t.Parallel()
	s, samples := newSite(t), append(steady(0, 3), sample(camera, t0+3000, 7), sample(camera, t0+4000, 7))
	for i := range 3 {
		samples[i].LostRate, samples[i].Counts.Unrated = 7, false
	}
	samples[3].Counts = &telemetry.Counts{Packets: telemetry.Packets{Lost: 1, Received: 4}}
	s.add(samples...)
	r := one(t, s.closeAll())
	require.Equal(t, []any{5, 7.0, telemetry.Packets{Lost: 5, Received: 200}}, []any{r.SampleCount, r.LostRate, *r.Packets})
}

func TestTotalsWithoutTimestampsGoByArrival(t *testing.T) {
	t.Parallel()
	s, samples := newSite(t), append(steady(5, 8), steady(0, 3)...)
	for i := range samples {
		samples[i].Timestamp, samples[i].Arrived = 0, t0
	}
	s.adder.counter = 0
	s.add(samples...)
	requireSteady(t, 4, s.closeAll())
}

func TestTotalsThatStandStillFallSilent(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for second := range int64(5) {
		s.add(total(10*second, 1, 100, 0))
		s.pass(10 * time.Second)
	}
	require.Equal(t, telemetry.EventSilent, one(t, s.events()).Type)
}
