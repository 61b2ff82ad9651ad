// Command run is the fault run behind `make chaos` and `make soak`.
package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/alecthomas/kong"
	"github.com/redis/go-redis/v9/logging"
	"golang.org/x/sync/errgroup"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/chaos"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

type options struct {
	Seed     uint64        `default:"0" help:"The first seed."`
	Seeds    uint64        `default:"26" help:"How many seeds to run. 26 in a row cover every layout."`
	Faults   int           `default:"12" help:"Faults for each seed."`
	Parallel int           `default:"4" help:"How many seeds run at once."`
	Soak     time.Duration `help:"Instead, keep a gateway running for this long by each way in, and watch its memory."`
	Verbose  bool          `help:"Print each fault."`
}

func main() {
	var o options
	cli := kong.Parse(&o, kong.Name("chaos"))
	logging.Disable()
	if o.Soak > 0 {
		o.Seeds, o.Verbose = 2, true
	}
	var sum totals
	cli.FatalIfErrorf(testenv.Run(func(t testenv.TB) {
		binary := rig.Build(t)
		var seeds errgroup.Group
		seeds.SetLimit(o.Parallel)
		for seed := o.Seed; seed < o.Seed+o.Seeds; seed++ {
			seeds.Go(func() error { return sum.add(seed, o.run(binary, seed)) })
		}
		err := seeds.Wait()
		if sum.print(); err != nil {
			t.Fatalf("%v", err)
		}
	}))
}

type outcome struct {
	chaos.Report
	err error
}

func (o options) run(binary string, seed uint64) (out outcome) {
	cfg := chaos.Config{
		Binary: binary, Seed: seed, Faults: o.Faults, Streams: 350, Interval: time.Second / 4, Window: 2 * time.Second,
		Logf: func(format string, args ...any) {
			if o.Verbose {
				fmt.Printf(format+"\n", args...)
			}
		},
	}
	err := testenv.Run(func(t testenv.TB) {
		if o.Soak == 0 {
			out.Report = chaos.Run(t, cfg)
			return
		}
		cfg.Streams, cfg.Interval, cfg.Window = 2000, time.Second, 10*time.Second
		out.Report = chaos.Soak(t, cfg, o.Soak)
	})
	out.err = errors.Join(err, out.Err())
	return out
}

type totals struct {
	mu                                   sync.Mutex
	seeds, failed, faults, results, late int
	redelivered                          int
	samples, lost, doubled               int64
	kinds                                map[string]int
}

func (t *totals) add(seed uint64, o outcome) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.seeds++; t.kinds == nil {
		t.kinds = map[string]int{}
	}
	for _, kind := range o.Faults {
		t.kinds[kind]++
	}
	t.faults, t.results, t.late, t.redelivered = t.faults+len(o.Faults), t.results+o.Results, t.late+o.Split, t.redelivered+o.Redelivered
	t.samples, t.lost, t.doubled = t.samples+o.Acknowledged, t.lost+o.Lost, t.doubled+o.Doubled
	if o.err != nil {
		t.failed++
		fmt.Printf("seed %d FAILED %s %q: %v\n", seed, o.Layout, o.Faults, o.err)
		return fmt.Errorf("seed %d failed; run it alone with ARGS='--seed %d --seeds 1 --verbose'", seed, seed)
	}
	fmt.Printf("seed %d, %s: %d faults, %d samples, each counted once\n", seed, o.Layout, len(o.Faults), o.Acknowledged)
	return nil
}

func (t *totals) print() {
	for _, kind := range slices.Sorted(maps.Keys(t.kinds)) {
		fmt.Printf("%5d %s\n", t.kinds[kind], kind)
	}
	fmt.Printf("%d results, of which %d shared a window and %d were delivered again unchanged\n", t.results, t.late, t.redelivered)
	fmt.Printf("%d seeds (%d failed), %d faults, %d samples acknowledged: %d lost, %d doubled\n", t.seeds, t.failed, t.faults, t.samples, t.lost, t.doubled)
}
