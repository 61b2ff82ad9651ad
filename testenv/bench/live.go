package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/fleet"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

// The scenarios in this file put the gateway under live samples.

// spacings are the ways in which a fleet's messages come.
var spacings = []struct {
	name          string
	burst         time.Duration
	overTelegrafs float64
}{{"even", 0, 0.5}, {"bursts", 20 * time.Millisecond, 0.7}}

func (b *bench) cost(t testenv.TB) {
	for _, spacing := range spacings {
		few := b.standard()
		few.burst = spacing.burst
		many := few
		many.connections = many.streams

		name := "built-in broker, a connection a camera, " + spacing.name
		ours := b.report(name, many, b.exact(t, many))
		if b.telegraf != "" {
			peer := b.reportPeer("Telegraf, a connection a camera, "+spacing.name, b.peer(t, many))
			b.add(name+": CPU over Telegraf + Mosquitto's", ours.cpu()/(peer.cpu()+peer.broker.cpu)).atMost(0.65)
		}
		if spacing.burst == 0 {
			without := b.report("built-in broker, 50 connections, "+spacing.name, few, b.exact(t, few))
			b.add("built-in broker: KB a connection", (ours.gateway.peak-without.gateway.peak)*(1<<20)/1000/float64(many.connections-few.connections)).atMost(16)
		}

		few.mosquitto, name = rig.StartMosquitto, "behind Mosquitto, 50 connections, "+spacing.name
		ours = b.report(name, few, b.exact(t, few))
		if b.telegraf != "" {
			peer := b.reportPeer("Telegraf, 50 connections, "+spacing.name, b.peer(t, few))
			b.add(name+": CPU over Telegraf's", ours.cpu()/peer.cpu()).atMost(spacing.overTelegrafs)
		}
	}
}

func (b *bench) report(name string, l load, o outcome) outcome {
	b.add(name+": gateway's CPU, µs a sample", o.gateway.cpu)
	b.add(name+": Redis's CPU, µs a sample", o.redis.cpu)
	b.add(name+": a whole rewrite's CPU, µs a sample", o.rewrite)
	if o.broker.cpu > 0 {
		b.add(name+": Mosquitto's CPU, µs a sample", o.broker.cpu)
	} else {
		b.add(name+": p99 wait for an ack, s", o.wait.Seconds()).atMost(1)
	}
	// A connection a camera has a target of its own.
	if peak := b.add(name+": gateway's peak memory, MiB", o.gateway.peak); l.connections < l.streams {
		peak.atMost(64)
	}
	b.add(name+": Redis's peak memory, MiB", o.redis.peak)
	b.add(name+": p99 result delay, s", o.delay.Seconds()).atMost(2.5)
	return o
}

func (b *bench) reportPeer(name string, o outcome) outcome {
	b.add(name+": CPU, µs a sample", o.gateway.cpu)
	b.add(name+": Mosquitto's CPU, µs a sample", o.broker.cpu)
	b.add(name+": peak memory, MiB", o.gateway.peak)
	b.add(name+": samples not counted", float64(o.lost))
	return o
}

func (b *bench) rate(t testenv.TB) {
	b.add("built-in broker: highest rate, samples/s", float64(b.highest(t, 45_000))).atLeast(75_000)
}

// highest goes up or down from a number of streams, a tenth of it at a time, until the outcome changes.
func (b *bench) highest(t testenv.TB, streams int) int {
	copes := func(streams int) bool {
		l := b.standard()
		l.streams = streams
		o := b.paced(t, l)
		fmt.Printf("  %d streams, %.1f + %.1f µs a sample, problem: %.100v\n", streams, o.gateway.cpu, o.redis.cpu, o.problem)
		return o.problem == nil
	}
	step := streams / 10
	if copes(streams) {
		for copes(streams + step) {
			streams += step
		}
		return streams
	}
	for streams -= step; streams > 0 && !copes(streams); {
		streams -= step
	}
	return streams
}

func (b *bench) publisher(t testenv.TB) {
	l := b.standard()
	l.connections, l.inFlight = 1, 1000
	b.add("one publisher, 1,000 in flight: longest wait for an ack, s", b.exact(t, l).lag.Seconds()).atMost(keepingUp)
}

// limited times the senders for which the gateway must not linger.
func (b *bench) limited(t testenv.TB) {
	s := b.startSite(t, load{window: b.Window})
	// send returns how long a stream's samples from the past take, from connecting to the last acknowledgement.
	send := func(daysAgo, samples, inFlight int) time.Duration {
		began := time.Now()
		background(t, fleet.New(fleet.Config{
			Brokers: fleet.Brokers(s.mqttURL), Streams: 1, Start: began.AddDate(0, 0, -daysAgo), Rounds: samples, InFlight: inFlight,
		}))()
		return time.Since(began)
	}
	var once []time.Duration
	for day := range 21 {
		time.Sleep(100 * time.Millisecond)
		once = append(once, send(40-day, 1, 1))
	}
	slices.Sort(once)
	b.add("connect and publish once: median ms", once[len(once)/2].Seconds()*1000)
	b.add("a buffer sent with 1 in flight: samples/s", 20_000/send(4, 20_000, 1).Seconds())
	b.add("a buffer sent with 20 in flight: samples/s", 80_000/send(2, 80_000, 20).Seconds())
}

// inflight uses Mosquitto's defaults: 20 messages in flight, and 1,000 queued before it drops them.
func (b *bench) inflight(t testenv.TB) {
	help, _ := exec.Command(testenv.Program(t, "mosquitto"), "-h").Output() // It exits with 3.
	version, _, _ := strings.Cut(string(help), "\n")
	l := b.standard()
	l.streams, l.mosquitto = 5_000, func(t testenv.TB) *testenv.Mosquitto { return testenv.StartMosquitto(t) }
	o := b.paced(t, l)
	if o.lost == 0 {
		testenv.Must(t, o.problem)
	}
	b.add(version+" with its defaults, 5,000 streams: samples lost", float64(o.lost)).atMost(0)
}
