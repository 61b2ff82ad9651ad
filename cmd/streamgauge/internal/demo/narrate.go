package demo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/streamgauge/streamgauge/testenv/fleet"
)

func (d *demo) say(format string, args ...any) {
	fmt.Fprintf(d.Out, "%s  %s\n", time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}

// watch tells what happens for a while, or until done, which may be nil, reports true.
func (d *demo) watch(ctx context.Context, most time.Duration, done func() bool) {
	ticker := time.NewTicker(windowLength)
	defer ticker.Stop()
	for started := time.Now(); time.Since(started) < most-windowLength/2; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		finished := done != nil && done()
		d.tellResults()
		d.tellRetries(ctx)
		if finished {
			return
		}
	}
}

func (d *demo) tellResults() {
	fresh := d.centre.Results()[d.shown:]
	if d.shown += len(fresh); len(fresh) > 0 {
		worst := slices.MaxFunc(fresh, func(a, b fleet.Result) int { return cmp.Compare(a.LostRate, b.LostRate) })
		d.say("  centre:  %3d results; the worst is camera %s with %.2f%% loss", len(fresh), worst.DeviceNum, worst.LostRate)
	}
}

func (d *demo) tellRetries(ctx context.Context) {
	queued, err := d.gateway.Reporter.Queue.Stats(ctx)
	if waiting := queued.Waiting + queued.Running; err == nil && waiting > 0 {
		d.say("  gateway: %3d results wait in the retry queue; %d uploads have failed", waiting, d.gateway.Reporter.Status().Failed)
	}
}
