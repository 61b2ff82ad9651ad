// Command bench measures the real binary under a paced fleet, beside Telegraf if that is on PATH.
// It reads /proc, so it needs Linux.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

type options struct {
	Scenarios []string      `arg:"" optional:"" default:"cost" enum:"all,cost,wear,rate,publisher,limited,inflight,neighbours,outage,memory,scale,waiting,weekend,wire,month,thin,probes,polls,transform,centre,centre-hard,centre-intake,centre-month" help:"What to measure: ${enum}."`
	Runs      int           `default:"3" help:"How many runs to take the median of."`
	Window    time.Duration `default:"60s" help:"The window, where a scenario does not set its own."`
	Windows   int           `default:"1" help:"How many windows a measurement of live samples covers."`
	Databases []string      `default:"sqlite,postgres" enum:"sqlite,postgres" help:"Those of the centre's scenarios."`
	Hours     int           `default:"8" help:"The length of the centre's night."`
	Binary    string        `type:"existingfile" help:"A gateway to measure in place of this checkout's."`
}

// bench is what the scenarios share.
type bench struct {
	options
	// telegraf is empty if there is none.
	telegraf string
	// history is made once, by the first scenario that needs it.
	history []historyKey
	table
}

type scenario struct {
	name string
	run  func(*bench, testenv.TB)
}

var scenarios = []scenario{
	{"cost", (*bench).cost}, {"wear", (*bench).wear}, {"rate", (*bench).rate},
	{"publisher", (*bench).publisher}, {"limited", (*bench).limited}, {"inflight", (*bench).inflight}, {"neighbours", (*bench).neighbours},
	{"outage", (*bench).outage}, {"memory", (*bench).memory}, {"scale", (*bench).scale},
	{"waiting", (*bench).waiting}, {"weekend", (*bench).weekend}, {"wire", (*bench).wire}, {"month", (*bench).month}, {"thin", (*bench).thin},
	{"probes", (*bench).probes}, {"polls", (*bench).polls}, {"transform", (*bench).transform},
	{"centre", (*bench).centre}, {"centre-hard", (*bench).hardNights}, {"centre-intake", (*bench).centreIntake}, {"centre-month", (*bench).centreMonth},
}

func main() {
	var b bench
	cli := kong.Parse(&b.options, kong.Name("bench"))
	var err error
	if b.telegraf, err = exec.LookPath("telegraf"); err != nil {
		fmt.Println("There is no telegraf on PATH, so there will be no ratios.")
	}
	err = testenv.Run(func(t testenv.TB) {
		if b.Binary == "" {
			b.Binary = rig.Build(t)
		}
		for _, s := range scenarios {
			for run := 1; run <= b.Runs && (slices.Contains(b.Scenarios, s.name) || slices.Contains(b.Scenarios, "all")); run++ {
				fmt.Printf("%s, run %d of %d\n", s.name, run, b.Runs)
				alone(t, func(t testenv.TB) { s.run(&b, t) })
			}
		}
	})
	b.print(os.Stdout)
	cli.FatalIfErrorf(err)
}

// alone runs f and ends its servers, so that they do not share the machine with what follows.
func alone(t testenv.TB, f func(testenv.TB)) { testenv.Must(t, testenv.Run(f)) }
