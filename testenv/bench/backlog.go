package main

import (
	"context"
	"time"

	"github.com/streamgauge/streamgauge/deploy"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/fleet"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

// The scenarios in this file begin with samples from the past, sent as fast as the gateway takes them.

func (b *bench) outage(t testenv.TB) {
	tenth, full := b.drain(t, 100_000), b.drain(t, 1_000_000)
	b.add("1,000,000 waiting results: gateway's peak memory, MiB", full.peak).atMost(64)
	b.add("1,000,000 waiting results: Redis bytes a result", full.bytes)
	b.add("1,000,000 waiting results: drained a 100 ms round trip", full.perRoundTrip).atLeast(500)
	b.add("1,000,000 waiting results: CPU to drain one, µs", full.cpu)
	b.add("1,000,000 waiting results: that CPU over 100,000's", full.cpu/tenth.cpu).atMost(1.3)
}

type drained struct {
	usage
	bytes, perRoundTrip float64
}

// drain piles up results of one sample each behind a cut uplink, and then lets them through to JetStream.
func (b *bench) drain(t testenv.TB, results int64) (d drained) {
	const streams, roundTrip = 10_000, 100 * time.Millisecond
	alone(t, func(t testenv.TB) {
		ctx := context.Background()
		nats := testenv.StartNATS(t, testenv.NATSOptions{JetStream: true})
		js := rig.JetStream(t, nats.Connect(t))
		stream, err := js.CreateStream(ctx, deploy.JetStream())
		testenv.Must(t, err)
		uplink := testenv.StartLink(t, nats.Addr)
		uplink.SetDelay(roundTrip / 2)
		uplink.Cut()
		gateway := rig.StartGateway(t, b.Binary, "--nats-url", "nats://"+uplink.Addr,
			"--window", "1s", "--silent-after", "24h", "--events-subject", "unheard")
		redis := redisServer{gateway.OwnRedis(), t}

		// Two seconds apart, so that no two samples share a window.
		f := fleet.New(fleet.Config{
			Brokers: fleet.Brokers(gateway.MQTTURL()), Streams: streams, Connections: 50,
			Interval: 2 * time.Second, Start: time.Now().Add(-time.Hour), Rounds: int(results / streams),
		})
		background(t, f)()
		await(t, "the results wait", func() bool { return gateway.Metric(`streamgauge_backlog_results{in="delay"}`) >= float64(results) })
		d.bytes = redis.info("used_memory") / float64(results)

		stored := func() int64 {
			info, err := stream.Info(ctx)
			testenv.Must(t, err)
			return int64(info.State.Msgs)
		}
		meters := []meter{newMeter(t, gateway.PID()), newMeter(t, redis.pid())}
		uplink.Restore()
		await(t, "the drain begins", func() bool { return stored() > 0 })
		began := time.Now()
		await(t, "the drain ends", func() bool { return stored() >= results })
		d.perRoundTrip = float64(results) / (float64(time.Since(began)) / float64(roundTrip))
		d.usage = meters[0].per(results)
		d.cpu += meters[1].per(results).cpu

		reader := rig.JetStreamReader{JS: js, Name: deploy.JetStream().Name, Centre: new(fleet.Centre)}
		testenv.Must(t, reader.CatchUp())
		testenv.Must(t, f.Check(reader.Centre).Err())
	})
	return d
}

// memory watches a live window, with the deduplication history full.
func (b *bench) memory(t testenv.TB) {
	l := b.standard()
	s := b.startSite(t, l)
	startPacing(t, l, s.mqttURL, true)
	var most float64
	for end := time.Now().Add(warmUp + l.span()); time.Now().Before(end); time.Sleep(time.Second / 4) {
		most = max(most, s.redis.info("used_memory"))
	}
	b.add("deduplication history full: Redis KB a stream, at a window's peak", most/1000/float64(l.streams)).atMost(25)
}

func (b *bench) scale(t testenv.TB) {
	tenth := b.standard()
	tenth.streams /= 10
	b.add("10,000 streams: CPU a sample over 1,000's", b.exact(t, b.standard()).cpu()/b.exact(t, tenth).cpu()).atMost(1.3)
	day := b.upload(t, 86_400)
	b.add("a day's backlog a stream: CPU, µs a sample", day)
	b.add("a day's backlog a stream: that CPU over 2.4 hours'", day/b.upload(t, 8_640)).atMost(1.3)
}

// upload returns the CPU a sample when streams send their buffers. Ten of them outweigh the idle wait.
func (b *bench) upload(t testenv.TB, samples int) (cpu float64) {
	const streams = 10
	alone(t, func(t testenv.TB) {
		s := b.startSite(t, load{window: b.Window})
		meters := []meter{newMeter(t, s.gateway.PID()), newMeter(t, s.redis.pid())}
		f := fleet.New(fleet.Config{
			Brokers: fleet.Brokers(s.mqttURL), Streams: streams, Connections: streams, Start: time.Now().Add(-48 * time.Hour), Rounds: samples,
		})
		background(t, f)()
		await(t, "the backlog is reported", func() bool { return s.centre.Counted() >= f.Acknowledged() })
		cpu = meters[0].per(f.Acknowledged()).cpu + meters[1].per(f.Acknowledged()).cpu
		testenv.Must(t, f.Check(s.centre).Err())
	})
	return cpu
}

// await is patient enough for a million results, and asks too seldom to show in the figures.
func await(t testenv.TB, what string, done func() bool) {
	if !testenv.Poll(10*time.Minute, time.Second/4, done) {
		t.Fatalf("gave up waiting until %s", what)
	}
}
