package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/fleet"
)

const (
	grace = 5 * time.Second
	// warmUp comes before the measurement. It is longer than grace, so that the measurement ends after a close.
	warmUp = 10 * time.Second
	// maxLag is how far a system may fall behind the fleet. Beyond it, windows could not stay whole.
	maxLag = grace
	// keepingUp, in seconds, is the longest wait for an acknowledgement from a gateway that keeps up.
	keepingUp = 2
)

// load is one sample a second from each stream, and the servers that it goes through.
type load struct {
	streams, connections int
	window               time.Duration
	// windows is how many the measurement covers, so that it closes as many samples as it stores.
	windows int
	// burst is the time between bursts of messages, or 0 if they are evenly spaced.
	burst time.Duration
	// inFlight limits each connection's unacknowledged messages. By default it is five seconds' worth.
	inFlight int
	// args are further flags of the gateway.
	args []string
	// mosquitto is nil for the built-in broker.
	mosquitto func(testenv.TB) *testenv.Mosquitto
}

func (b *bench) standard() load {
	return load{streams: 10_000, connections: 50, window: b.Window, windows: b.Windows}
}

func (l load) span() time.Duration { return time.Duration(l.windows) * l.window }

// outcome has each process's CPU a sample.
type outcome struct {
	gateway, redis, broker usage
	// rewrite is the CPU of one rewrite of the log, over the samples that were measured.
	rewrite float64
	// lag is the longest wait for an acknowledgement, and wait its p99. delay is the p99 of results after window end + grace.
	lag, wait, delay time.Duration
	lost             int64
	// problem is nil if the system kept up, and every window was whole and exact.
	problem error
}

func (o outcome) cpu() float64 { return o.gateway.cpu + o.redis.cpu }

// exact runs a load that the gateway must cope with.
func (b *bench) exact(t testenv.TB, l load) outcome {
	o := b.paced(t, l)
	testenv.Must(t, o.problem)
	return o
}

func (b *bench) paced(t testenv.TB, l load) (o outcome) {
	alone(t, func(t testenv.TB) {
		s := b.startSite(t, l)
		p := startPacing(t, l, s.mqttURL, true)
		rewrites := s.redis.info("aof_rewrites")
		if o = p.measure(s.gateway.PID(), s.redis.pid(), s.brokerPID, s.redis.beginRewrite); o.problem != nil {
			return
		}
		// The rewrite that was asked for counts as often as one comes, for a log that is rather longer than `wear` finds.
		const logBytes = 150
		o.rewrite = o.redis.children / (s.redis.info("aof_rewrites") - rewrites)
		o.redis.cpu += o.rewrite*s.redis.rewritesFor(logBytes*float64(l.streams)*l.span().Seconds()) - o.redis.children
		// The load goes on until the measured windows have closed, which must take less than a window.
		boundary, end := p.start.Add(l.span()-p.behind).UnixMilli(), time.Now().Add(l.window)
		closed := func() bool { return len(s.centre.Results()) >= l.streams*l.windows || time.Now().After(end) }
		if p.watch(&o, closed); o.problem != nil {
			return
		}
		p.finish()
		verdict := p.CheckBefore(s.centre, boundary)
		if o.lost, o.problem = verdict.Lost, verdict.Err(); verdict.Split > 0 {
			o.problem = fmt.Errorf("%d windows were split", verdict.Split)
		}
		delays := []time.Duration{0}
		for _, r := range s.centre.Results() {
			delays = append(delays, r.Received.Sub(time.UnixMilli(r.WindowEnd).Add(p.behind+grace)))
		}
		slices.Sort(delays)
		o.delay = delays[len(delays)*99/100]
	})
	return o
}

// pacing is a fleet at work.
type pacing struct {
	*fleet.Fleet
	load
	t      testenv.TB
	start  time.Time
	behind time.Duration
	finish func()
}

// startPacing with align sets the devices' clocks back so that a window begins at once.
func startPacing(t testenv.TB, l load, broker string, align bool) *pacing {
	p := &pacing{load: l, t: t, start: time.Now().Add(time.Duration(l.connections) * 200 * time.Microsecond)}
	if align {
		p.behind = time.Duration(p.start.UnixNano()) % l.window
	}
	p.Fleet = fleet.New(fleet.Config{
		Brokers: fleet.Brokers(broker), Streams: l.streams, Connections: l.connections, Start: p.start, Behind: p.behind,
		Burst: l.burst, InFlight: cmp.Or(l.inFlight, 5*l.streams/l.connections),
	})
	wait := background(t, p.Fleet)
	p.finish = func() { p.Finish(); wait() }
	return p
}

// background runs a fleet until t ends, and returns a function that waits for its last sample.
func background(t testenv.TB, f *fleet.Fleet) (wait func()) {
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	outcome := f.Start(ctx)
	return func() { testenv.Must(t, outcome()) }
}

// measure takes the ids of the processes, and something to do a third of the way through.
func (p *pacing) measure(gateway, redis, broker int, meanwhile func()) (o outcome) {
	time.Sleep(time.Until(p.start.Add(warmUp)))
	p.Lag()
	p.WaitP99()
	before, meters := p.Acknowledged(), []meter{newMeter(p.t, gateway), newMeter(p.t, redis), newMeter(p.t, broker)}
	began := time.Now()
	p.watch(&o, func() bool { return time.Since(began) > p.span()/3 })
	meanwhile()
	p.watch(&o, func() bool { return time.Since(began) > p.span() })
	o.wait = p.WaitP99()
	samples := p.Acknowledged() - before
	o.gateway, o.redis, o.broker = meters[0].per(samples), meters[1].per(samples), meters[2].per(samples)
	return o
}

// watch follows the lag until done, and gives up as soon as that is too long.
func (p *pacing) watch(o *outcome, done func() bool) {
	for ; !done() && o.problem == nil; time.Sleep(100 * time.Millisecond) {
		sent := int64(time.Since(p.start).Seconds() * float64(p.streams))
		owed := time.Duration(sent-p.Acknowledged()) * time.Second / time.Duration(p.streams)
		if o.lag = max(o.lag, p.Lag(), owed); o.lag > maxLag {
			o.problem = fmt.Errorf("acknowledgements fell %v behind after %v", o.lag.Round(time.Millisecond), time.Since(p.start).Round(time.Second))
		}
	}
}
