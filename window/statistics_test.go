package window

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func summariseSamples(t *testing.T, cfg Config, samples []Sample) Result {
	var records []record
	for i := range samples {
		text, _ := formatRecord(&samples[i], 60_000)
		r, err := parseRecord(sampleID(samples[i].Timestamp), text)
		require.NoError(t, err)
		records = append(records, r)
	}
	return cfg.summarise(camera, bounds{t0, 60_000}, records)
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
		random, cfg := rand.New(rand.NewPCG(seed, 0)), DefaultConfig()
		cfg.Degraded, cfg.Severe = float64(1+random.IntN(3)), float64(5+random.IntN(10))
		var samples []Sample
		var rates, bitrates []float64
		var degraded, severe string // an x for each sample at or above the threshold
		mark := func(reached bool) string { return map[bool]string{true: "x", false: " "}[reached] }
		for i := range 1 + random.IntN(120) {
			rate := []float64{0, cfg.Degraded, cfg.Severe, 100, random.Float64() * 4, random.Float64() * 100}[random.IntN(6)]
			s := sample(camera, t0+int64(i)*400, rate)
			if random.IntN(3) > 0 {
				s.Extras = []Extra{{"bit|rate=", random.NormFloat64() * 1e6}}
				bitrates = append(bitrates, s.Extras[0].Value)
			}
			samples, rates = append(samples, s), append(rates, rate)
			degraded, severe = degraded+mark(rate >= cfg.Degraded), severe+mark(rate >= cfg.Severe)
		}
		inOrder := summariseSamples(t, cfg, samples)
		random.Shuffle(len(samples), func(i, j int) { samples[i], samples[j] = samples[j], samples[i] })
		r := summariseSamples(t, cfg, samples)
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
	cfg := DefaultConfig()
	burst, steady := seconds(0, 60), seconds(0, 60)
	for i := range burst {
		burst[i].LostRate, steady[i].LostRate = 0, 5
	}
	burst[7].LostRate, burst[8].LostRate, burst[9].LostRate = 100, 100, 100
	b, s := summariseSamples(t, cfg, burst), summariseSamples(t, cfg, steady)
	require.Equal(t, []float64{5, 5, 0, 5}, []float64{b.LostRate, s.LostRate, b.LostRateP95, s.LostRateP95})
	require.Equal(t, []int{3, 3, 3}, []int{b.DegradedCount, b.SevereCount, b.LongestDegradedRun})
	require.Equal(t, []int{60, 0, 60}, []int{s.DegradedCount, s.SevereCount, s.LongestDegradedRun})
	require.NotEqual(t, b.ID, s.ID)

	cfg.SampleInterval *= 5
	require.Equal(t, 12, summariseSamples(t, cfg, steady).ExpectedCount)
}

func TestExtremeExtrasStayFinite(t *testing.T) {
	t.Parallel()
	samples := seconds(0, 3)
	for i, value := range []float64{math.MaxFloat64, math.MaxFloat64, -math.MaxFloat64} {
		samples[i].Extras = []Extra{{"x", value}}
	}
	require.InEpsilon(t, math.MaxFloat64/3, summariseSamples(t, DefaultConfig(), samples).Extras["x"].Mean, 1e-9)
}
