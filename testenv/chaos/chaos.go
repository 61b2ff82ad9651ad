// Package chaos injects faults around the real binary while a fleet publishes, and then checks the
// results against the ledger of acknowledged samples.
package chaos

import (
	"slices"
	"time"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/fleet"
)

// Config describes one run.
type Config struct {
	Binary string
	// Seed chooses the layout, the faults and the samples.
	Seed uint64
	// Faults is the least number of faults to inject.
	Faults int
	// Streams each send a sample every Interval.
	Streams          int
	Interval, Window time.Duration
	// Logf hears of each step.
	Logf func(format string, args ...any)
}

// Report is the outcome of a run.
type Report struct {
	fleet.Verdict
	Layout string
	// Faults names those that were injected, in order.
	Faults []string
	// Redelivered is how many deliveries repeated an earlier one.
	Redelivered int
}

// Run fails t if the gateway does not recover or leaves something behind. Whether samples were lost
// or doubled is in the report.
func Run(t testenv.TB, cfg Config) Report {
	t.Helper()
	s := startSite(t, cfg, layoutOf(cfg.Seed))
	if s.toCentre {
		s.wait(4)
		if s.onPostgres {
			s.inject(databaseKilled, func() { s.wait(2); s.inject(centreKilled, nil) })
		} else {
			s.inject(centreDiskFull, func() { s.wait(4); s.inject(centreKilled, nil) })
		}
		s.storm(func() bool { return len(s.injected) <= cfg.Faults }, centreFaults)
		return s.finish()
	}
	if s.leaf {
		s.wait(4)
		s.inject(leafLinkSwallows, nil)
	}
	if s.smallDisk {
		s.wait(4)
		s.inject(diskFull, nil)
	}
	s.inject(clocksGoWrong, nil)
	s.storm(func() bool { return len(s.injected) <= cfg.Faults }, faults)
	// The other gateway must finish this one's windows and uploads. A broker would keep its share for it.
	if len(s.gateways) == 2 && !s.shared {
		s.inject(uplinkCut, func() { s.wait(2); s.inject(gatewayLost, nil) })
	}
	return s.finish()
}

// storm injects faults while more reports true. Half of those that last have another inside them.
func (s *site) storm(more func() bool, choice []fault) {
	var deck []fault
	// Drawn without putting back, so that a few runs meet every kind.
	draw := func(fits func(fault) bool) fault {
		for {
			if i := slices.IndexFunc(deck, fits); i >= 0 {
				f := deck[i]
				deck = slices.Delete(deck, i, i+1)
				return f
			}
			for _, i := range s.random.Perm(len(choice)) {
				if f := choice[i]; f.applies == nil || f.applies(s) {
					deck = append(deck, f)
				}
			}
		}
	}
	for more() {
		s.wait(2)
		outer := draw(func(fault) bool { return true })
		if outer.target == alone || s.random.IntN(2) == 0 {
			s.inject(outer, nil)
			continue
		}
		inner := draw(func(f fault) bool { return f.target != alone && f.target != outer.target })
		s.inject(outer, func() { s.wait(1); s.inject(inner, nil) })
	}
}

// inject runs a fault from start to end. While it lasts, time passes or meanwhile runs.
func (s *site) inject(f fault, meanwhile func()) {
	s.injected = append(s.injected, f.name)
	s.Logf("seed %d, %4.1f s: %s", s.Seed, time.Since(s.began).Seconds(), f.name)
	end := time.Now().Add(f.lasts)
	f.run(s, func() {
		if meanwhile == nil {
			s.wait(3)
		} else {
			meanwhile()
		}
		time.Sleep(time.Until(end))
	})
}

// wait lets up to some seconds pass, so that faults strike at any step.
func (s *site) wait(seconds int) {
	time.Sleep(time.Duration(s.random.Int64N(int64(seconds) * int64(time.Second))))
}
