package main_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/centreserver"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/health"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

func TestWindowsCloseThoughTheBrokerLinkFlaps(t *testing.T) {
	t.Parallel()
	c, broker := startCentre(t, testenv.NATSOptions{}), rig.StartMosquitto(t)
	link := testenv.StartLink(t, broker.Addr)
	g := startGateway(t, "--nats-url", c.URL(), "--mqtt-url", "tcp://"+link.Addr, "--window", "6s")
	publish(t, broker.Addr, "quality/cam1/1", sample(5, 0))
	testenv.Eventually(t, "the window closes", func() bool {
		link.Cut()
		link.Restore()
		time.Sleep(3 * time.Second)
		return len(c.of("cam1")) == 1
	})
	require.Greater(t, g.Metric("streamgauge_closing_delay_seconds_sum"), 20.0, "it did wait")
}

func TestWindowThatCannotCloseIsAProblem(t *testing.T) {
	t.Parallel()
	g, ctx := startGateway(t), t.Context()
	rdb := g.OwnRedis()
	require.NoError(t, rdb.Set(ctx, "{streamgauge}:lock:cam1:1", "another", 0).Err())
	deadline := float64(time.Now().Add(-time.Minute).UnixMilli())
	require.NoError(t, rdb.ZAdd(ctx, "{streamgauge}:due", redis.Z{Member: "cam1:1:1772403000000:1000", Score: deadline}).Err())
	g.awaitProblem("Windows are not closing in time")
	require.GreaterOrEqual(t, min(g.status().Windows.OverdueSeconds, g.Metric("streamgauge_overdue_window_age_seconds")), 59.0)
}

func TestSamplesPastALimitAreAProblem(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "--max-device-streams", "1")
	publish(t, g.MQTTAddr, "quality/nvr", `{"channelNum":1,"lostRate":1}{"channelNum":2,"lostRate":1}`)
	g.awaitProblem("one device's streams")
	g = startGateway(t, "--max-streams", "1")
	publish(t, g.MQTTAddr, "quality", `{"deviceNum":1,"channelNum":1,"lostRate":1}{"deviceNum":2,"channelNum":1,"lostRate":1}`)
	g.awaitProblem("the site's limit on streams")
	require.EqualValues(t, 1, g.Metric(`streamgauge_problems{check="limits"}`))
}

func TestSubscriptionThatHearsNothingOrWasLostIsAProblem(t *testing.T) {
	t.Parallel()
	broker := testenv.StartMosquitto(t, "acl_file "+writeFile(t, "topic write quality/#\n"))
	g := startGateway(t, "--mqtt-url", broker.URL(), "--silent-after", "1s")
	publish(t, broker.Addr, "quality/cam1/1", sample(5, 0))
	g.awaitProblem("access rules")
	broker.Stop()
	broker.Start()
	g.awaitProblem("lost the gateway's session")
	require.EqualValues(t, 1, g.Metric("streamgauge_mqtt_sessions_lost_total"))
}

func TestCheckSubscribesAsAGatewayThatSharesDoes(t *testing.T) {
	t.Parallel()
	check := func(broker string) outcome {
		return streamgauge(t, "check", "--mqtt-share", "site", "--mqtt-url", broker, "--nats-url", rig.StartNATS(t).URL())
	}
	out := check(rig.StartMosquitto(t).URL()).succeeded(t)
	require.Contains(t, out, "at QoS 2")
	require.Contains(t, out, "no message came")

	// The MQTT port of NATS grants a shared subscription, and delivers nothing to it.
	addr := testenv.FreeAddr(t)
	testenv.StartNATS(t, testenv.NATSOptions{JetStream: true, Configure: func(o *server.Options) {
		o.ServerName, o.MQTT.Host = "mqtt", "127.0.0.1"
		_, err := fmt.Sscan(testenv.Port(addr), &o.MQTT.Port)
		require.NoError(t, err)
	}})
	check("tcp://"+addr).failedWith(t, "grants a $share subscription but delivers nothing")
}

func TestAllIsWellOnlyWhileSomethingIsMeasured(t *testing.T) {
	t.Parallel()
	c := startRealCentre(t)
	g := startGateway(t, "--nats-url", c.NATSURL(), "--silent-after", "2s")
	require.NotEqual(t, "All is well.", g.status().Summary)
	g.awaitProblem("the site has no stream")
	testenv.Eventually(t, "a heartbeat tells the centre", func() bool { return strings.Contains(c.command("site", "list").out, "the site has no stream") })
	require.Less(t, *ask[centreserver.Sites](c, "/api/sites").Sites[0].LastHeartbeat-g.status().Started, int64(29_000), "it has not waited for its turn")

	device := connect(t, g.MQTTAddr, "", "")
	sendUntil := func(payload, what string, done func(health.Status) bool) {
		testenv.Eventually(t, what, func() bool {
			await(t, device.Publish("quality/cam1/1", 1, false, payload))
			return done(g.status())
		})
	}
	allIsWell := func(s health.Status) bool { return s.OK && s.Summary == "All is well." }
	sendUntil(`{"lostRate":1}`, "all is well", allIsWell)
	sendUntil(`{"lostRate":1}{"lostRate":2}{"lostRate":250}`, "a few rejects are a note", func(s health.Status) bool { return allIsWell(s) && says(s.Notes, "Some samples are rejected") })
	sendUntil(`{"lostRate":1}{"lostRate":250}{"lostRate":250}{"lostRate":250}`, "most are a problem", func(s health.Status) bool {
		return says(s.Problems, "Most samples are rejected") && says(s.Problems, "250") && g.Metric(`streamgauge_problems{check="rejects"}`) == 1
	})
	sendUntil(`{"lostRate":null}`, "no reading is a problem", func(s health.Status) bool { return says(s.Problems, "have no reading") && len(s.Problems) == 1 })
	g.awaitProblem("Check what they share")
	streamgauge(t, "status", "--http-listen", g.HTTPAddr).failedWith(t, "Nothing is measured.\n", "every stream is silent (1)")
	require.EqualValues(t, 1, g.Metric(`streamgauge_problems{check="streams"}`))
	sendUntil(`{"lostRate":1}`, "all is well again", allIsWell)
}

func TestReplaysOfRetainedMessagesAreNoLoss(t *testing.T) {
	t.Parallel()
	broker := rig.StartMosquitto(t)
	publish(t, broker.Addr, "quality/cam1/1", sample(1, 0), "-r")
	g := startGateway(t, "--mqtt-url", broker.URL())
	g.awaitReject("retained", "")
	s := g.status()
	require.False(t, says(append(s.Problems, s.Notes...), "samples are rejected"))
}
