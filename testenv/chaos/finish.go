package chaos

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/streamgauge/streamgauge/testenv"
)

// finish lets the site recover, stops the fleet, and checks what has come of it.
func (s *site) finish() Report {
	s.t.Helper()
	s.await("the gateways are ready", s.allReady)
	const byListener = `streamgauge_windows_closed_total{by="listener"}`
	before := s.total(byListener)
	s.await("expiry events close windows", func() bool { return s.total(byListener) > before })

	s.fleet.Finish()
	stopped := make(chan error, 1)
	go func() { stopped <- s.fleetDone() }()
	s.await("every sample is acknowledged", func() bool { return len(stopped) > 0 })
	testenv.Must(s.t, <-stopped)
	s.awaitQuiet()
	s.checkKeys()
	testenv.Must(s.t, s.subscriber.Err())
	if s.twin {
		s.finishTwin()
	}
	return Report{Verdict: s.fleet.Check(s.centre), Layout: s.String(), Faults: s.injected, Redelivered: s.subscriber.Repeats()}
}

// awaitQuiet waits until no window is open and no result waits. While the centre is short of the
// ledger, that has to last for a while, because the broker may still hold samples.
func (s *site) awaitQuiet() {
	ctx, since, patience := context.Background(), time.Now(), 5*time.Second
	if s.toCentre {
		patience = 30 * time.Second // What a dead centre had read comes again after ten.
	}
	s.await("everything is delivered", func() bool {
		const queue = prefix + "delay:results:"
		work := []string{prefix + "due", prefix + "results", queue + "ready", queue + "delayed", queue + "leases"}
		if s.stream {
			work = append(work, prefix+"results:unconfirmed")
		}
		busy, err := s.rdb.Exists(ctx, work...).Result()
		if busy > 0 || err != nil || !s.allReady() || s.catchUp() != nil {
			since = time.Now()
			return false
		}
		return s.centre.Counted() >= s.fleet.Acknowledged() || time.Since(since) > patience
	})
}

// catchUp brings s.centre up to date, where no subscriber does.
func (s *site) catchUp() error {
	switch {
	case s.toCentre:
		return s.readCentre()
	case s.stream:
		return s.reader.CatchUp()
	}
	return nil
}

// checkKeys allows what outlives a window, and the damaged records, which must all be parked.
func (s *site) checkKeys() {
	ctx := context.Background()
	lasting := []string{"format", "site", "heard", "silent", "clocks", "dating", "redated", "listed", "units", "device:", "id", "summary:", "history:", "jetstream", "events"}
	if s.delivery == "auto" && !s.stream {
		lasting = append(lasting, "results:unconfirmed", "results:counts")
	}
	if s.damaged > 0 {
		lasting = append(lasting, "delay:results:jobs", "delay:results:parked")
	}
	var stray []string
	// A dead gateway's locks lapse within 15 s.
	if !testenv.Poll(15*time.Second, time.Second/4, func() bool {
		keys, err := s.rdb.Keys(ctx, "*").Result()
		testenv.Must(s.t, err)
		stray = slices.DeleteFunc(keys, func(key string) bool {
			return slices.ContainsFunc(lasting, func(kind string) bool { return strings.HasPrefix(key, prefix+kind) })
		})
		return len(stray) == 0
	}) {
		s.fail("Redis holds %d stray keys, such as %q", len(stray), stray[:min(len(stray), 5)])
	}
	parked, jobs := s.rdb.ZCard(ctx, prefix+"delay:results:parked").Val(), s.rdb.HLen(ctx, prefix+"delay:results:jobs").Val()
	if parked != s.damaged || jobs != s.damaged {
		s.fail("%d records were damaged, but the queue holds %d jobs, %d of them parked", s.damaged, jobs, parked)
	}
}
