package main_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/rig"
	"github.com/streamgauge/streamgauge/window"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// badClock is a camera that always reads the same. Its clock is given the number of the sample, and the time.
type badClock struct {
	name    string
	fault   telemetry.ClockFault
	changes int
	// each is how many samples it takes a second.
	each  int
	clock func(n int, now time.Time) int64
}

// rightUntil gives a clock that is then off by so much, in whole seconds.
func rightUntil(sample int, off time.Duration) func(int, time.Time) int64 {
	return func(n int, now time.Time) int64 {
		if n >= sample {
			now = now.Add(off)
		}
		return now.Unix()
	}
}

var badClocks = []badClock{
	{"healthy", "", 0, 1, rightUntil(0, 0)},
	{"stuck", telemetry.ClockStuck, 1, 1, func(int, time.Time) int64 { return epoch }},
	{"every-128-s", telemetry.ClockStuck, 1, 1, func(n int, _ time.Time) int64 { return epoch + int64(n/15)*128_000 }},
	{"coarse", telemetry.ClockCoarse, 1, 5, rightUntil(0, 0)},
	{"uptime", telemetry.ClockUptime, 1, 1, func(n int, _ time.Time) int64 { return 14*86_400_000 + int64(n)*1000 }},
	{"local-time", telemetry.ClockOffset, 1, 1, rightUntil(0, -5*time.Hour)},
	{"stepped-back", telemetry.ClockOffset, 1, 1, rightUntil(3, -time.Hour)},
	{"firmware-date", telemetry.ClockOffset, 1, 1, rightUntil(3, -11*365*24*time.Hour)},
	{"ahead-then-right", "", 2, 1, func(n int, now time.Time) int64 { return rightUntil(12, -9*time.Minute)(n, now.Add(9*time.Minute)) }},
}

// sendLive sends each camera's samples for some seconds, from a time on, and returns once all are acknowledged.
func sendLive(t *testing.T, device paho.Client, began time.Time, from, to int) {
	var cameras sync.WaitGroup
	resume := time.Now().Truncate(time.Second).Add(time.Second)
	for _, c := range badClocks {
		cameras.Go(func() {
			var last paho.Token
			for n := from * c.each; n < to*c.each; n++ {
				due := resume.Add(time.Duration(n-from*c.each) * time.Second / time.Duration(c.each))
				time.Sleep(time.Until(due))
				number := n
				if c.name == "uptime" {
					number = int(due.Sub(began) / time.Second)
				}
				last = device.Publish("quality/"+c.name+"/1", 1, false, fmt.Sprintf(`{"lostRate":20,"timestamp":%d}`, c.clock(number, due)))
			}
			assert.True(t, last.WaitTimeout(testenv.Patience))
		})
	}
	cameras.Wait()
}

func (c *centre) of(device string) (results []telemetry.Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.results {
		if r.DeviceNum == device {
			results = append(results, r)
		}
	}
	return results
}

func (g gateway) awaitQuiet() {
	testenv.Eventually(g.t, "every window is delivered", func() bool {
		s := g.status()
		return s.Windows != nil && s.Windows.Open == 0 && s.Backlog.Results == 0
	})
}

func TestNoBadClockHidesItsLoss(t *testing.T) {
	t.Parallel()
	// restart is called with the clocks found out, and returns where the cameras then publish.
	run := func(t *testing.T, c *centre, g gateway, addr string, restart func() string) {
		const before, seconds = 23, 30
		began := time.Now()
		device := connect(t, addr, "", "")
		sendLive(t, device, began, 0, before)
		device.Disconnect(100)
		g.awaitQuiet()
		sendLive(t, connect(t, restart(), "", ""), began, before, seconds)
		testenv.Eventually(t, "the healthy camera is counted", func() bool { return len(c.of("healthy")) == seconds })
		g.awaitQuiet()

		rows := fetch[struct{ Streams []window.StreamState }](g, "/api/streams").Streams
		for _, camera := range badClocks {
			var counted, lastNight, restamped int
			for _, r := range c.of(camera.name) {
				counted, restamped = counted+r.SampleCount, restamped+r.RestampedCount
				if start := time.UnixMilli(r.WindowStart); start.After(began.Add(-time.Second)) && start.Before(time.Now()) {
					lastNight += r.SampleCount
				}
			}
			sent := seconds * camera.each
			t.Logf("%s: %d of %d counted, %d at the right time, %d restamped", camera.name, counted, sent, lastNight, restamped)
			assert.LessOrEqual(t, counted, sent, camera.name)
			assert.GreaterOrEqual(t, lastNight, sent-10*camera.changes, camera.name)
			assert.Equal(t, camera.changes > 0, restamped > 0, camera.name)
			row := slices.IndexFunc(rows, func(s window.StreamState) bool { return s.DeviceNum == camera.name })
			assert.Equal(t, camera.fault, rows[row].ClockFault, camera.name)
		}
	}
	bothWaysIn(t, func(t *testing.T, start func(...string) (gateway, string)) {
		c := startCentre(t, testenv.NATSOptions{})
		g, addr := start("--nats-url", c.URL(), "--grace", "1s")
		run(t, c, g, addr, func() string { g.Kill(); g.Start(); return addr })
	})
	t.Run("two gateways", func(t *testing.T) {
		t.Parallel()
		c := startCentre(t, testenv.NATSOptions{})
		args := []string{"--nats-url", c.URL(), "--grace", "1s", "--redis-url", rig.StartRedis(t).URL()}
		first, second := startGateway(t, args...), startGateway(t, args...)
		run(t, c, first, first.MQTTAddr, func() string { return second.MQTTAddr })
	})
}

func TestBoxWithAStaleClockKeepsCorrectDatesAndSaysSo(t *testing.T) {
	t.Parallel()
	unsynchronised := rig.Build(t, rig.Mutation{File: "cmd/streamgauge/internal/gateway/gateway.go", Old: "= clockSynchronised", New: "= func() bool { return false }"})
	c := startCentre(t, testenv.NATSOptions{})
	g := gateway{rig.StartGateway(t, unsynchronised, "--nats-url", c.URL(), "--window", "1s", "--grace", "0s"), t}
	now, device := time.Now().Add(72*time.Hour).UnixMilli(), connect(t, g.MQTTAddr, "", "")
	for i := range 3 {
		device.Publish(fmt.Sprintf("quality/cam%d/1", i), 1, false, fmt.Sprintf(`{"lostRate":1,"timestamp":%d}`, now))
		time.Sleep(50 * time.Millisecond) // So that they are not committed together by chance.
	}
	for _, r := range c.await(3) {
		require.Equal(t, []int64{now / 1000 * 1000, 0}, []int64{r.WindowStart, int64(r.RestampedCount)})
	}
	require.Contains(t, fmt.Sprint(g.status().Notes), "most devices agree on a time")
	require.Contains(t, g.Output(), "not synchronised")
}

func (g gateway) awaitProblem(text string) {
	g.t.Helper()
	testenv.Eventually(g.t, "a problem is "+text, func() bool {
		return says(g.status().Problems, text)
	})
}
