package chaos

import (
	"fmt"
	"slices"
	"time"

	"github.com/streamgauge/streamgauge/testenv"
)

// Soak keeps one gateway running through faults of all else, and fails t unless its memory and
// goroutines are flat: no higher in the last third than in the middle one, give or take noise.
func Soak(t testenv.TB, cfg Config, length time.Duration) Report {
	t.Helper()
	l := layoutOf(cfg.Seed)
	l.pair, l.shared = false, false
	s := startSite(t, cfg, l)
	others := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return f.target == gateway })

	type gauge struct {
		name, series string
		unit, noise  float64
		thirds       [3][]float64
	}
	gauges := []*gauge{
		{name: "resident MiB", series: "process_resident_memory_bytes", unit: 1 << 20, noise: 3},
		{name: "heap goal MiB", series: "go_memstats_next_gc_bytes", unit: 1 << 20, noise: 2},
		{name: "goroutines", series: "go_goroutines", unit: 1, noise: 3},
	}
	s.storm(func() bool {
		// Between faults the gateway has time to catch up, as it would in use.
		time.Sleep(15 * time.Second)
		third := min(int(3*time.Since(s.began)/length), 2)
		for _, g := range gauges {
			g.thirds[third] = append(g.thirds[third], s.total(g.series)/g.unit)
		}
		return time.Since(s.began) < length
	}, others)

	for _, g := range gauges {
		var medians [3]float64
		for i, values := range g.thirds {
			if slices.Sort(values); len(values) == 0 || values[0] <= 0 {
				s.fail("no reading of %s in a third of the soak", g.series)
			}
			medians[i] = values[len(values)/2]
		}
		summary := fmt.Sprintf("%s, median of each third: %.1f", g.name, medians)
		if s.Logf("seed %d: %s", s.Seed, summary); medians[2] > medians[1]+g.noise {
			s.fail("it grows: %s", summary)
		}
	}
	return s.finish()
}
