package ingest_test

import (
	"fmt"
	"testing"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/streamgauge/streamgauge/ingest/broker"
	"github.com/streamgauge/streamgauge/ingest/credentials"
)

// BenchmarkLogin times 5,000 devices that connect at once with passwords: to a gateway that has just
// started, and so must hash each, and then again. It needs 10,000 file descriptors.
func BenchmarkLogin(b *testing.B) {
	entries := make([]credentials.Device, 5000)
	hash := withPassword(b, credentials.Device{}).Hash
	for i := range entries {
		entries[i] = credentials.Device{Name: fmt.Sprint("cam", i), Hash: hash}
	}
	s, cfg := newStore(b), broker.Config{Devices: deviceList(entries...)}
	storm := func(b *testing.B, g *gateway) {
		devices := make([]*device, len(entries))
		for i, e := range entries {
			devices[i] = dial(b, g.addr)
			devices[i].sendConnect(login{id: e.Name, user: e.Name, password: password})
		}
		for _, d := range devices {
			d.expectConnack()
			_ = d.Close()
		}
	}
	b.Run("after a restart", func(b *testing.B) {
		for b.Loop() {
			g := startBroker(b, s, cfg)
			storm(b, g)
			g.stop()
		}
	})
	b.Run("again", func(b *testing.B) {
		g := startBroker(b, s, cfg)
		storm(b, g)
		for b.Loop() {
			storm(b, g)
		}
	})
}

// BenchmarkOnePublisher times one connection that sends one-sample messages as fast as Redis takes them.
func BenchmarkOnePublisher(b *testing.B) {
	const n = 50_000
	d := connect(b, startBroker(b, newStore(b), broker.Config{}).addr, login{id: "nvr"})
	for round := 0; b.Loop(); round++ {
		d.pipeline(n, 1, func(i int) (string, string) {
			return fmt.Sprintf("quality/cam%d/1", i%10_000), dated((round*n + i) / 10_000)
		})
		d.expectAll(packets.Puback, n)
	}
	b.ReportMetric(float64(n*b.N)/b.Elapsed().Seconds(), "samples/s")
}
