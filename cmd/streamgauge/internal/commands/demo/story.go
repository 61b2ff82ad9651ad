package demo

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/streamgauge/streamgauge/testenv/fleet"
)

func (d *demo) play(ctx, running context.Context) error {
	fmt.Fprintf(d.Out, "%d cameras publish a sample a second to %s, 5%% of them twice. Windows are %v long.\n",
		d.Streams, d.gateway.Listening[0], windowLength)
	fmt.Fprintf(d.Out, "%d more publish nothing: the gateway probes their video over RTSP.\n", len(probedCameras))
	fmt.Fprintf(d.Out, "Status page: http://%s\n", d.gateway.HTTP.Addr())
	fmt.Fprintf(d.Out, "Fleet page:  %s\n", d.centre.Wording.BaseURL)
	if d.KeepRunning {
		d.tellNight()
	} else {
		fmt.Fprintln(d.Out, "To have time to look at them, and at a simulated night, add --keep-running (make demo ARGS=--keep-running).")
	}
	fmt.Fprintln(d.Out)

	// An interrupt ends the story, but the fleet and the gateway still finish their work.
	cameras := fleet.New(fleet.Config{
		Brokers: fleet.Brokers(d.gateway.Listening[0]), Streams: d.Streams, Connections: 24,
		Start: time.Now().Truncate(windowLength), Repeats: 0.05, Seed: uint64(time.Now().Unix()),
	})
	published := make(chan error, 1)
	go func() { published <- cameras.Run(running) }()

	story, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(running, cancel)
	d.watch(story, act, nil)
	d.say("the uplink is cut")
	d.link.Cut()
	d.watch(story, act, nil)
	d.say("the uplink is back")
	d.link.Restore()
	d.watch(story, act, nil)
	if d.KeepRunning {
		d.say("running on; Ctrl-C ends it")
		d.watch(story, math.MaxInt64, nil)
	}

	d.say("the cameras stop")
	cameras.Finish()
	stored, err := new(fleet.Centre), error(nil)
	d.watch(running, drainWithin, func() bool {
		stored, err = cameras.Stored(d.centre.Wording.BaseURL, site)
		return err != nil || len(published) > 0 && stored.Counted() >= cameras.Acknowledged()
	})
	if err := cmp.Or(context.Cause(running), err); err != nil {
		return err
	}
	d.tellProbed()
	verdict := cameras.Check(stored)
	outcome := "none lost, none counted twice"
	if verdict.Err() != nil {
		outcome = "THEY DIFFER"
	}
	fmt.Fprintf(d.Out, "\n%d samples acknowledged, %d counted at the centre: %s\n", verdict.Acknowledged, verdict.Counted, outcome)
	return verdict.Err()
}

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
		for len(d.notified) > 0 {
			d.say("  webhook: %s", <-d.notified)
		}
		if finished {
			return
		}
	}
}

func (d *demo) tellResults() {
	fresh := d.seen.Results()[d.shown:]
	if d.shown += len(fresh); len(fresh) > 0 {
		worst := slices.MaxFunc(fresh, func(a, b fleet.Result) int { return cmp.Compare(a.LostRate, b.LostRate) })
		d.say("  centre:  %3d results; the worst is camera %s with %.2f%% loss", len(fresh), worst.DeviceNum, worst.LostRate)
	}
}

func (d *demo) tellRetries(ctx context.Context) {
	queued, err := d.gateway.Reporter.Queue.Stats(ctx)
	if waiting := queued.Weight(); err == nil && waiting > 0 {
		d.say("  gateway: %3d results wait in the retry queue; %d uploads have failed", waiting, d.gateway.Reporter.Status().Failed)
	}
}
