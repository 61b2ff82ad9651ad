package main_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/health"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/rig"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

func TestEveryCaseGivesItsResults(t *testing.T) {
	t.Parallel()
	var cases []struct {
		Name     string
		Messages []struct{ Topic, Payload string }
		Results  []telemetry.Result
	}
	text, err := os.ReadFile(rig.Root(t, "ingest/decode/testdata/cases.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &cases))
	require.NotEmpty(t, cases)

	bothWaysIn(t, func(t *testing.T, start func(...string) (gateway, string)) {
		c := startCentre(t, testenv.NATSOptions{})
		g, broker := start("--nats-url", c.URL(), "--window", "10s", "--timezone", "Asia/Shanghai")
		device := connect(t, broker, "", "")
		var samples int
		for _, each := range cases {
			for _, m := range each.Messages {
				await(t, device.Publish(m.Topic, 1, false, m.Payload))
			}
			for _, r := range each.Results {
				samples += r.SampleCount
			}
		}

		type key struct {
			telemetry.Stream
			start int64
		}
		got := map[key][]telemetry.Result{}
		for _, r := range c.await(samples) {
			if r.RestampedCount == r.SampleCount {
				r.WindowStart = 0 // Samples dated on arrival may lie on both sides of a boundary.
			}
			got[key{r.Stream, r.WindowStart}] = append(got[key{r.Stream, r.WindowStart}], r)
		}
		for _, each := range cases {
			for _, want := range each.Results {
				results, count := got[key{want.Stream, want.WindowStart}], 0
				for _, r := range results {
					count += r.SampleCount
				}
				assert.Equal(t, want.SampleCount, count, each.Name)
				assert.InDelta(t, want.LostRate, mean(results), 1e-9, each.Name)
				assert.True(t, want.WindowStart == 0 || len(results) == 1, each.Name)
			}
		}
		g.awaitSamples(health.SampleCounts{Stored: uint64(samples), Duplicate: 1, Unmeasured: 4, Rejected: 7})
	})
}

func TestForeignPayloadNeedsOnlySettings(t *testing.T) {
	t.Parallel()
	c := startCentre(t, testenv.NATSOptions{})
	g := startGateway(t, "--nats-url", c.URL(), "--topic-pattern", "site/+/{deviceNum}", "--channel-path", "stream",
		"--lost-rate-path", "tracks.0.loss", "--lost-rate-unit", "rtcp", "--timestamp-path", "at", "--unit-path", "rack", "--extra", "fps=tracks.0.fps")
	publish(t, g.MQTTAddr, "site/north/nvr", `{"stream":"gate","rack":7,"at":1772403000,"tracks":[{"loss":64,"fps":25}]}`)
	r := c.await(1)[0]
	require.Equal(t, "nvr gate 7 1772403000000 25", fmt.Sprintf("%s %s %s %d %v", r.DeviceNum, r.ChannelNum, r.UnitID, r.WindowStart, r.LostRate))
	require.Equal(t, map[string]telemetry.ExtraSummary{"fps": {Mean: 25, Min: 25, Max: 25, Count: 1}}, r.Extras)
}

func TestRestartsAndANewTopicCountNothingAgain(t *testing.T) {
	t.Parallel()
	broker := rig.StartMosquitto(t)
	g := startGateway(t, "--mqtt-url", broker.URL())
	publish(t, broker.Addr, "quality/cam1/1", `{"lostRate":1}`, "--retain")
	g.awaitSamples(health.SampleCounts{Stored: 1})

	// What comes meanwhile shows that the session is the same: its id is kept in the data folder.
	g.Stop()
	publish(t, broker.Addr, "quality/cam2/1", `{"lostRate":1}`)
	g.Start()
	g.awaitSamples(health.SampleCounts{Stored: 1, Rejected: 1})
	g.awaitReject("retained", "")

	g.Stop()
	g.Args = append(g.Args, "--mqtt-topic", "video/#")
	g.Start()
	publish(t, broker.Addr, "quality/cam3/1", `{"lostRate":1}`)
	publish(t, broker.Addr, "video/cam3/1", `{"lostRate":1}`)
	g.awaitSamples(health.SampleCounts{Stored: 1})
}

func TestCheckSampleShowsHowAPayloadIsRead(t *testing.T) {
	t.Parallel()
	file := writeFile(t, `{"lost_rate":"2.5%","timestamp":"2026-03-02 06:10:00"}`)
	require.Equal(t, `sample      deviceNum="cam-1" channelNum="1" unitId="" lostRate=2.5% timestamp=1772403000000 (2026-03-02T06:10:00.000+08:00)`+"\n",
		streamgauge(t, "check", "--sample", file, "--topic", "quality/cam-1/1", "--timezone", "Asia/Shanghai").succeeded(t))

	mixed := invocation{in: "{\"lostRate\":-1}\n{\"lostRate\":\"\x1b[2J\"}"}.run(t, "check", "--sample", "-", "--topic", "quality/a/1")
	mixed.failedWith(t, "unmeasured", "rejected", "1 read, 1 rejected")
	require.NotContains(t, mixed.out, "\x1b")
}

func TestFloodOfBadMessagesCostsNothing(t *testing.T) {
	t.Parallel()
	bothWaysIn(t, func(t *testing.T, start func(...string) (gateway, string)) {
		const bad, badPerGood = 30_000, 100
		c := startCentre(t, testenv.NATSOptions{})
		g, broker := start("--nats-url", c.URL())
		// Each names a device of its own, so that nothing kept for a stream can hide.
		kinds := []string{"online %d", `{"deviceNum":%d,"channelNum":1,"lostRate":250}`, `{"deviceNum":%d,"lostRate":`, "%d" + strings.Repeat("[", 1000)}
		flood := func(from, to int) (memory float64) {
			var lines bytes.Buffer
			for i := from; i < to; i++ {
				if fmt.Fprintf(&lines, kinds[i%len(kinds)]+"\n", i); i%badPerGood == 0 {
					fmt.Fprintf(&lines, `{"deviceNum":"good","channelNum":1,"lostRate":2,"timestamp":%d}`+"\n", epoch+int64(i))
				}
			}
			pub := exec.CommandContext(t.Context(), testenv.Program(t, "mosquitto_pub"), "-h", "127.0.0.1", "-p", testenv.Port(broker), "-q", "1", "-t", "quality", "-l")
			pub.Stdin = &lines
			require.NoError(t, pub.Run())
			g.awaitSamples(health.SampleCounts{Stored: uint64(to / badPerGood), Rejected: uint64(to)})
			return g.Metric("go_memstats_next_gc_bytes") // follows the live heap, and not the garbage
		}
		early, late := flood(0, bad/6), flood(bad/6, bad)
		require.Positive(t, early)
		require.Less(t, late, early+8<<20)
		require.InDelta(t, 2, mean(c.await(bad/badPerGood)), 1e-9)
		require.Less(t, len(g.Output()), 200<<10)
		t.Logf("heap goal %.1f, then %.1f MiB; %d bytes of log", early/(1<<20), late/(1<<20), len(g.Output()))
	})
}
