package telemetry

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const t0 = 1772403000000

func defaults() Rules { return Rules{SampleInterval: time.Second, Degraded: 1, Severe: 10} }

func reading(timestamp int64, lostRate float64) Reading {
	return Reading{ID: SampleID(timestamp), DatedAt: timestamp, LostRate: lostRate}
}

func seconds(n int) (readings []Reading) {
	for i := range int64(n) {
		readings = append(readings, reading(t0+i*1000, 0))
	}
	return readings
}

func summarise(rules Rules, readings []Reading) Result {
	return rules.Summarise(Stream{"cam", "1"}, Bounds{t0, 60_000}, readings)
}

func exactMean(values []float64) float64 {
	sum := new(big.Rat)
	for _, value := range values {
		sum.Add(sum, new(big.Rat).SetFloat64(value))
	}
	mean, _ := sum.Quo(sum, big.NewRat(int64(len(values)), 1)).Float64()
	return mean
}

func TestStatisticsMatchAPlainReference(t *testing.T) {
	t.Parallel()
	for seed := range uint64(500) {
		random, rules := rand.New(rand.NewPCG(seed, 0)), defaults()
		rules.Degraded, rules.Severe = float64(1+random.IntN(3)), float64(5+random.IntN(10))
		var samples []Reading
		var rates, bitrates []float64
		var degraded, severe string // an x for each sample at or above the threshold
		mark := func(reached bool) string { return map[bool]string{true: "x", false: " "}[reached] }
		for i := range 1 + random.IntN(120) {
			rate := []float64{0, rules.Degraded, rules.Severe, 100, random.Float64() * 4, random.Float64() * 100}[random.IntN(6)]
			s := reading(t0+int64(i)*400, rate)
			if random.IntN(3) > 0 {
				s.Extras = []Extra{{"bit|rate=", random.NormFloat64() * 1e6}}
				bitrates = append(bitrates, s.Extras[0].Value)
			}
			samples, rates = append(samples, s), append(rates, rate)
			degraded, severe = degraded+mark(rate >= rules.Degraded), severe+mark(rate >= rules.Severe)
		}
		inOrder := summarise(rules, samples)
		random.Shuffle(len(samples), func(i, j int) { samples[i], samples[j] = samples[j], samples[i] })
		r := summarise(rules, samples)
		require.Equal(t, inOrder, r, "seed %d: the order of arrival must not matter", seed)

		sort.Float64s(rates)
		p95 := 0
		for 100*(p95+1) < 95*len(rates) {
			p95++
		}
		longest := 0
		for run := range strings.FieldsSeq(degraded) {
			longest = max(longest, len(run))
		}
		require.InDelta(t, exactMean(rates), r.LostRate, 1e-9, "seed %d", seed)
		require.Equal(t, []float64{rates[0], rates[p95], rates[len(rates)-1]}, []float64{r.LostRateMin, r.LostRateP95, r.LostRateMax}, "seed %d", seed)
		require.Equal(t, []int{len(rates), strings.Count(degraded, "x"), strings.Count(severe, "x"), longest},
			[]int{r.SampleCount, r.DegradedCount, r.SevereCount, r.LongestDegradedRun}, "seed %d", seed)
		extra := r.Extras["bit|rate="]
		if require.Equal(t, len(bitrates), extra.Count, "seed %d", seed); len(bitrates) > 0 {
			require.InDelta(t, exactMean(bitrates), extra.Mean, 1e-6, "seed %d", seed)
			require.Equal(t, []float64{slices.Min(bitrates), slices.Max(bitrates)}, []float64{extra.Min, extra.Max}, "seed %d", seed)
		}
	}
}

func TestBurstAndSteadyLossShareAMeanButNothingElse(t *testing.T) {
	t.Parallel()
	rules := defaults()
	burst, steady := seconds(60), seconds(60)
	for i := range burst {
		burst[i].LostRate, steady[i].LostRate = 0, 5
	}
	burst[7].LostRate, burst[8].LostRate, burst[9].LostRate = 100, 100, 100
	b, s := summarise(rules, burst), summarise(rules, steady)
	require.Equal(t, []float64{5, 5, 0, 5}, []float64{b.LostRate, s.LostRate, b.LostRateP95, s.LostRateP95})
	require.Equal(t, []int{3, 3, 3}, []int{b.DegradedCount, b.SevereCount, b.LongestDegradedRun})
	require.Equal(t, []int{60, 0, 60}, []int{s.DegradedCount, s.SevereCount, s.LongestDegradedRun})
	require.NotEqual(t, b.ID, s.ID)

	rules.SampleInterval *= 5
	require.Equal(t, 12, summarise(rules, steady).ExpectedCount)
}

func TestExtremeExtrasStayFinite(t *testing.T) {
	t.Parallel()
	samples := seconds(3)
	for i, value := range []float64{math.MaxFloat64, math.MaxFloat64, -math.MaxFloat64} {
		samples[i].Extras = []Extra{{"x", value}}
	}
	require.InEpsilon(t, math.MaxFloat64/3, summarise(defaults(), samples).Extras["x"].Mean, 1e-9)
}
