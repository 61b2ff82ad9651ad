package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/streamgauge/streamgauge/reporter"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/faulty"
	"github.com/streamgauge/streamgauge/testenv/fleet"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

// The scenarios in this file measure what an outage takes of Redis, and what the uplink carries.
// Those that count only bytes run their sites side by side.

var (
	compressed     = route{scheme: "wss"}
	compressedLazy = route{scheme: "wss", lazy: true}
	uncompressed   = route{scheme: "tls"}
)

// midWindow waits for the middle of a window, by which the one before has been delivered.
func (b *bench) midWindow(start time.Time, window int) {
	time.Sleep(time.Until(start.Add(time.Duration(window)*b.Window + b.Window/2)))
}

func (b *bench) waiting(t testenv.TB) {
	const windows = 3
	sizes, targets := []int{2000, 20}, []float64{50, 100}
	var sites []*meteredSite
	var start time.Time
	for _, streams := range sizes {
		sites = append(sites, b.startMeteredSite(t, compressed, "--window", b.Window.String()))
		start, _ = sites[len(sites)-1].startCameras(streams, b.Window)
	}
	b.midWindow(start, windows)
	for i, s := range sites {
		if queued := s.queued(); queued != float64(windows*sizes[i]) {
			t.Fatalf("%v results are queued for %d streams", queued, sizes[i])
		}
		var bytes int64
		for _, key := range s.rdb.Keys(context.Background(), reporter.QueuePrefix("streamgauge")+"*").Val() {
			bytes += s.rdb.MemoryUsage(context.Background(), key, 0).Val()
		}
		b.add(fmt.Sprintf("%d streams: Redis bytes a waiting result", sizes[i]), float64(bytes)/s.queued()).atMost(targets[i])
	}
}

func (b *bench) weekend(t testenv.TB) {
	const streams, minutes = 2000, 72 * 60
	s := b.startMeteredSite(t, compressedLazy)
	gateway := newMeter(t, s.PID())
	s.replay(streams, minutes)
	b.add("72 hours of 2,000 streams: Redis, MiB", redisServer{s.rdb, t}.info("used_memory")/(1<<20)).atMost(512)
	s.uplink.Restore()
	await(t, "the drain begins", func() bool { return s.stored() > 0 })
	began := time.Now()
	await(t, "the drain ends", func() bool { return s.queued() == 0 })
	if stored := s.stored(); stored != streams*minutes {
		t.Fatalf("the stream has %d of %d results", stored, streams*minutes)
	}
	b.add("72 hours of 2,000 streams: drained a second, on loopback", streams*minutes/time.Since(began).Seconds())
	b.add("72 hours of 2,000 streams: gateway's peak memory, MiB", gateway.per(1).peak).atMost(64)
}

// headers is the bytes of IPv4 and TCP, with timestamps, in each packet.
const headers = 52

// meter returns what each route has carried for some streams in some windows, after the first.
func (b *bench) meter(t testenv.TB, streams, windows int, routes ...route) (carried []faulty.Traffic) {
	var sites []*meteredSite
	var starts []time.Time
	for _, r := range routes {
		s := b.startMeteredSite(t, r, "--window", b.Window.String())
		s.uplink.Restore()
		start, _ := s.startCameras(streams, b.Window)
		sites, starts = append(sites, s), append(starts, start)
		time.Sleep(b.Window / 10) // So that their windows do not close together.
	}
	for i, s := range sites {
		b.midWindow(starts[i], 1)
		carried = append(carried, s.uplink.Traffic())
	}
	for i, s := range sites {
		b.midWindow(starts[i], 1+windows)
		after := s.uplink.Traffic()
		if stored := s.stored(); stored != streams*(1+windows) {
			t.Fatalf("%v: the stream has %d results", routes[i], stored)
		}
		carried[i] = faulty.Traffic{Bytes: after.Bytes - carried[i].Bytes, Packets: after.Packets - carried[i].Packets}
	}
	return carried
}

func (b *bench) wire(t testenv.TB) {
	const streams, windows = 2000, 2
	routes := []route{compressed, compressedLazy, uncompressed}
	for i, c := range b.meter(t, streams, windows, routes...) {
		name := fmt.Sprintf("2,000 streams, %v: bytes a result, both ways", routes[i])
		if row := b.add(name, float64(c.Bytes)/(streams*windows)); routes[i] != uncompressed {
			row.atMost(80)
		}
		b.add(name+", with packet headers", float64(c.Bytes+headers*c.Packets)/(streams*windows))
	}
}

func (b *bench) month(t testenv.TB) {
	const month, span = 30 * 24 * time.Hour, 10 * time.Minute
	routes, windows := []route{compressed, compressedLazy, uncompressed}, int(span/b.Window)
	for i, c := range b.meter(t, 20, windows, routes...) {
		name, spans := fmt.Sprintf("20 streams, %v: GB a month", routes[i]), float64(month)/float64(time.Duration(windows)*b.Window)
		b.add(name, float64(c.Bytes)*spans/1e9)
		if row := b.add(name+", with packet headers", float64(c.Bytes+headers*c.Packets)*spans/1e9); routes[i] != uncompressed {
			row.atMost(0.3)
		}
	}
}

func (b *bench) thin(t testenv.TB) {
	for _, r := range []route{compressed, compressedLazy, uncompressed} {
		for _, kbits := range []int{64, 16} {
			alone(t, func(t testenv.TB) { b.drainThinly(t, r, kbits) })
		}
	}
}

// drainThinly lets a backlog through a link with a round trip of 600 ms, while 20 cameras go on.
func (b *bench) drainThinly(t testenv.TB, r route, kbits int) {
	const length, settling, span = 10 * time.Second, 10 * time.Second, 40 * time.Second
	s := b.startMeteredSite(t, r, "--window", length.String())
	var centre fleet.Centre
	rig.Subscribe(t, s.centre, &centre, false)
	s.replay(2000, 10)
	_, behind := s.startCameras(20, length)
	s.uplink.SetDelay(300 * time.Millisecond)
	s.uplink.SetBandwidth(kbits * 1000 / 8)
	s.uplink.Restore()
	await(t, "the drain begins", func() bool { return s.stored() > 0 })
	time.Sleep(settling)
	began, before := time.Now(), s.stored()
	time.Sleep(span)

	name := fmt.Sprintf("%d kbit/s, %v: ", kbits, r)
	rate := b.add(name+"results a second", float64(s.stored()-before)/time.Since(began).Seconds())
	var delays []float64
	for _, result := range centre.Results() {
		if due := time.UnixMilli(result.WindowEnd).Add(behind + grace); result.WindowEnd-result.WindowStart == length.Milliseconds() && due.After(began) {
			delays = append(delays, result.Received.Sub(due).Seconds())
		}
	}
	if len(delays) < 20*int(span/length-1) {
		t.Fatalf("%sonly %d fresh results came", name, len(delays))
	}
	delay := b.add(name+"longest delay of a fresh result, s", slices.Max(delays))
	if kbits == 64 && r != uncompressed {
		rate.atLeast(100)
		delay.atMost(3)
	}
	b.add(name+"reconnects", float64(s.uplink.Traffic().Connections-2)).atMost(0)
}
