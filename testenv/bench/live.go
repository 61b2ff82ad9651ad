package main

import (
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

// The scenarios in this file put the gateway under live samples.

func (b *bench) cost(t testenv.TB) {
	l := b.standard()
	builtIn := b.report("built-in broker", b.exact(t, l))
	b.add("built-in broker: longest wait for an ack, s", builtIn.lag.Seconds())
	if peer, ran := b.behindMosquitto(t, "", l); ran {
		b.add("built-in broker: CPU over Telegraf + Mosquitto's", builtIn.cpu()/(peer.cpu()+peer.broker.cpu)).atMost(0.5)
	}
}

func (b *bench) short(t testenv.TB) {
	l := b.standard()
	l.window = 10 * time.Second
	b.behindMosquitto(t, ", 10 s windows", l)
}

func (b *bench) always(t testenv.TB) {
	l := b.standard()
	l.fsync = "always"
	b.report("built-in broker, fsync always", b.exact(t, l))
	l.mosquitto = rig.StartMosquitto
	b.report("behind Mosquitto, fsync always", b.exact(t, l))
}

func (b *bench) behindMosquitto(t testenv.TB, variant string, l load) (peer outcome, ran bool) {
	l.mosquitto = rig.StartMosquitto
	ours := b.report("behind Mosquitto"+variant, b.exact(t, l))
	if b.telegraf == "" {
		return outcome{}, false
	}
	peer = b.peer(t, l)
	b.add("Telegraf"+variant+": CPU, µs a sample", peer.gateway.cpu)
	b.add("Telegraf"+variant+": Mosquitto's CPU, µs a sample", peer.broker.cpu)
	b.add("Telegraf"+variant+": peak memory, MiB", peer.gateway.peak)
	b.add("Telegraf"+variant+": samples not counted", float64(peer.lost))
	b.add("behind Mosquitto"+variant+": CPU over Telegraf's", ours.cpu()/peer.cpu()).atMost(0.7)
	return peer, true
}

func (b *bench) report(name string, o outcome) outcome {
	b.add(name+": gateway's CPU, µs a sample", o.gateway.cpu)
	b.add(name+": Redis's CPU, µs a sample", o.redis.cpu)
	if o.broker.cpu > 0 {
		b.add(name+": Mosquitto's CPU, µs a sample", o.broker.cpu)
	}
	b.add(name+": gateway's peak memory, MiB", o.gateway.peak).atMost(64)
	b.add(name+": Redis's peak memory, MiB", o.redis.peak)
	b.add(name+": p99 result delay, s", o.delay.Seconds()).atMost(3)
	return o
}

func (b *bench) rate(t testenv.TB) {
	ours := b.highest(t, b.paced, 44_000)
	b.add("built-in broker: highest rate, samples/s", float64(ours))
	if b.telegraf != "" {
		peer := b.highest(t, b.peer, 20_000)
		b.add("Telegraf + Mosquitto: highest rate, samples/s", float64(peer))
		b.add("built-in broker: highest rate over Telegraf + Mosquitto's", float64(ours)/float64(peer)).atLeast(2)
	}
}

// highest goes up or down from a number of streams, a tenth of it at a time, until the outcome changes.
func (b *bench) highest(t testenv.TB, run func(testenv.TB, load) outcome, streams int) int {
	copes := func(streams int) bool {
		l := b.standard()
		l.streams = streams
		o := run(t, l)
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
	l.connections, l.fsync = 1, ""
	b.add("one publisher, default settings: longest wait for an ack, s", b.exact(t, l).lag.Seconds()).atMost(keepingUp)
}

func (b *bench) connections(t testenv.TB) {
	few, many := b.standard(), b.standard()
	many.connections = many.streams
	with, without := b.exact(t, many), b.exact(t, few)
	b.add("10,000 connections: longest wait for an ack, s", with.lag.Seconds()).atMost(keepingUp)
	b.add("10,000 connections: gateway + Redis CPU, µs a sample", with.cpu())
	b.add("10,000 connections: KB a connection", (with.gateway.peak-without.gateway.peak)*(1<<20)/1000/float64(many.connections-few.connections)).atMost(40)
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
