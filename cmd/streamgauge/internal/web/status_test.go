package web_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/health"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/reporter"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/fleet"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

// hasProblem looks for one finding with both texts.
func hasProblem(what, do string) func(health.Status) bool {
	return func(s health.Status) bool {
		for _, p := range s.Problems {
			if strings.Contains(p.What, what) && strings.Contains(p.Do, do) {
				return !s.OK
			}
		}
		return false
	}
}

func TestAnUplinkOutageShowsButLeavesTheGatewayReady(t *testing.T) {
	t.Parallel()
	s := start(t, nil)
	s.add(sample("cam1", 1, 0))
	status := s.untilStatus("a result is delivered", func(s health.Status) bool { return s.OK && s.Delivered == 1 })
	require.Equal(t, "All is well.", status.Summary)
	require.Equal(t, reporter.JetStream, status.Delivery)

	s.uplink.Cut()
	s.untilStatus("the outage shows", hasProblem("The uplink is down", s.uplink.Addr))
	s.add(sample("cam2", 1, 0), sample("cam3", 1, 0))
	status = s.untilStatus("both results wait", func(s health.Status) bool {
		return s.Backlog != nil && s.Backlog.Delay == 2 && s.Backlog.List == 0 && s.Backlog.AgeSeconds > 0
	})
	require.Contains(t, status.Summary, "not reaching the centre")
	require.True(t, status.Ready)
	require.Equal(t, http.StatusOK, s.get("/readyz").code)
	require.Subset(t, s.metrics(), map[string]float64{
		`streamgauge_backlog_results{in="list"}`: 0, `streamgauge_backlog_results{in="delay"}`: 2, `streamgauge_delivery_failing`: 1,
		`streamgauge_link_up{link="mqtt"}`: 1, `streamgauge_link_up{link="redis"}`: 1, `streamgauge_link_up{link="nats"}`: 0,
	})

	require.NoError(t, s.Reporter.Queue.Pause(t.Context()))
	s.untilStatus("the pause shows", hasProblem("paused", "streamgauge queue resume"))
	require.NoError(t, s.Reporter.Queue.Resume(t.Context()))
	s.uplink.Restore()
	s.untilStatus("the backlog has drained", func(s health.Status) bool { return s.OK && s.Backlog.Results == 0 && s.Delivered == 3 })
}

func TestCoreModeWithNobodySubscribed(t *testing.T) {
	t.Parallel()
	plain := testenv.StartNATS(t, testenv.NATSOptions{})
	s := start(t, func(_ *site, cfg *settings.Gateway) { cfg.NATSURL = plain.URL() })
	s.add(sample("cam1", 1, 0))
	status := s.untilStatus("the failure shows", hasProblem("Deliveries fail", "subscribes to quality.results"))
	require.Equal(t, health.Link{Up: true, Target: plain.URL(), Text: "failing, in core mode"}, status.Links.NATS)
	require.Contains(t, status.Notes[0].Do, "--create-stream")

	rig.Subscribe(t, plain.Connect(t), new(fleet.Centre), false)
	require.Equal(t, reporter.Core, s.untilStatus("all is well", allIsWell).Delivery)
}

func TestJetStreamModeWithNoStreamSaysHowToMakeOne(t *testing.T) {
	t.Parallel()
	bare := testenv.StartNATS(t, testenv.NATSOptions{JetStream: true})
	s := start(t, func(_ *site, cfg *settings.Gateway) { cfg.NATSURL, cfg.Delivery = bare.URL(), "jetstream" })
	s.add(sample("cam1", 1, 0))
	s.untilStatus("the failure shows", hasProblem("no JetStream stream covers quality.results", "check --create-stream"))
}

func TestAResultThatCannotBeSentIsAProblem(t *testing.T) {
	t.Parallel()
	tight := testenv.StartNATS(t, testenv.NATSOptions{Configure: func(o *server.Options) { o.MaxPayload = 200 }})
	s := start(t, func(_ *site, cfg *settings.Gateway) { cfg.NATSURL = tight.URL() })
	s.add(sample("cam1", 1, 0))
	s.untilStatus("it is parked", hasProblem("1 result cannot be sent", "streamgauge queue list"))
	require.EqualValues(t, 1, s.metrics()["streamgauge_parked_jobs"])
}

func TestRedisAwayOrRefusingIsNotReady(t *testing.T) {
	t.Parallel()
	s := start(t, nil)
	rdb := s.redis.Client(t)
	for _, fault := range []struct{ setting, bad, good, what, do string }{
		{"maxmemory", "1", "1gb", "Redis is full", "--redis-max-memory"},
		{"maxmemory-policy", "allkeys-lru", "noeviction", "noeviction", "Change that setting"},
	} {
		require.NoError(t, rdb.ConfigSet(t.Context(), fault.setting, fault.bad).Err())
		status := s.untilStatus(fault.what, hasProblem(fault.what, fault.do))
		require.Equal(t, "Samples are not being taken.", status.Summary)
		require.True(t, status.Links.Redis.Up)
		require.Equal(t, http.StatusServiceUnavailable, s.get("/readyz").code)
		require.EqualValues(t, 1, s.metrics()["streamgauge_intake_held_back"])
		require.NoError(t, rdb.ConfigSet(t.Context(), fault.setting, fault.good).Err())
		s.untilStatus("all is well", allIsWell)
	}

	s.redis.Kill()
	s.untilReadyz(http.StatusServiceUnavailable)
	require.Equal(t, http.StatusOK, s.get("/healthz").code)
	require.Nil(t, s.untilStatus("the outage shows", hasProblem("Redis is down", s.redis.Addr)).Backlog)
	require.Equal(t, http.StatusServiceUnavailable, s.get("/api/streams").code)
	metrics := s.metrics()
	require.Subset(t, metrics, map[string]float64{`streamgauge_link_up{link="redis"}`: 0})
	require.NotContains(t, metrics, `streamgauge_backlog_results{in="list"}`, "an unknown backlog is not an empty one")

	s.redis.Start()
	s.untilReadyz(http.StatusOK)
}

func TestAnExternalBrokerAwayIsNotReady(t *testing.T) {
	t.Parallel()
	broker := testenv.StartMosquitto(t)
	s := start(t, func(_ *site, cfg *settings.Gateway) { cfg.MQTTURL = broker.URL() })
	broker.Stop()
	require.False(t, s.untilStatus("the outage shows", hasProblem("MQTT", broker.URL())).Ready)
	require.Contains(t, s.get("/readyz").body, "not ready: MQTT is down")
	broker.Start()
	s.untilReadyz(http.StatusOK)
}

func TestRoomAgreesWithWhatAnOutageTakes(t *testing.T) {
	t.Parallel()
	const streams = 1000
	s := start(t, func(s *site, _ *settings.Gateway) { s.uplink.Cut() })
	rdb := s.redis.Client(t)
	samples := make([]reading, streams)
	for i := range samples {
		samples[i] = sample(fmt.Sprintf("3402000000132%07d", i), 12.3456, 0)
	}
	s.add(samples...)
	status := s.untilStatus("a window of results waits", func(s health.Status) bool { return s.Backlog != nil && s.Backlog.Delay == streams })

	keys, err := rdb.Keys(t.Context(), reporter.QueuePrefix("streamgauge")+"*").Result()
	require.NoError(t, err)
	var bytesAWindow int64
	for _, key := range keys {
		bytesAWindow += rdb.MemoryUsage(t.Context(), key, 0).Val()
	}
	measured := time.Duration((status.Room.MaxBytes-status.Room.UsedBytes)/bytesAWindow) * time.Second
	t.Logf("a queued result takes %d bytes", bytesAWindow/streams)
	require.Less(t, *status.Room.Hours, measured.Hours(), "the estimate errs on the safe side")
	require.Greater(t, *status.Room.Hours, 0.6*measured.Hours())
	require.Regexp(t, `^room for \d+ hours of outage$`, status.Room.Text)

	require.NoError(t, rdb.ConfigSet(t.Context(), "maxmemory", "0").Err())
	status = s.untilStatus("the room is unknown", func(s health.Status) bool { return s.Room.Hours == nil })
	require.Contains(t, status.Room.Text, "no maxmemory")
}

func TestStatusCommand(t *testing.T) {
	t.Parallel()
	binary := rig.Build(t)
	const name = "edge\x1b[2J\u009b7"
	s := start(t, func(_ *site, cfg *settings.Gateway) {
		cfg.Site, cfg.HTTPListen, cfg.HTTPToken = name, "0.0.0.0:0", "s3cret"
	})
	run := func(wantCode int, args ...string) string {
		t.Helper()
		command := exec.Command(binary, append([]string{"status", "--http-listen", s.HTTP.Addr()}, args...)...)
		output, _ := command.CombinedOutput()
		require.Equal(t, wantCode, command.ProcessState.ExitCode(), "%s", output)
		require.NotRegexp(t, "\x1b|\u009b|s3cret", string(output))
		return string(output)
	}
	s.add(sample("cam1", 1, 0))
	s.untilStatus("a result is delivered", func(s health.Status) bool { return s.OK && s.Delivered == 1 })
	require.Regexp(t, `(?s)^All is well\..*in jetstream mode.*room for [\d,]+ hours of outage`, run(0, "--http-token", "s3cret"))
	var status health.Status
	require.NoError(t, json.Unmarshal([]byte(run(0, "--http-token", "s3cret", "--json")), &status))
	require.Equal(t, name, status.Site)
	require.Contains(t, run(1), "wants its token")

	s.uplink.Cut()
	s.untilStatus("the outage shows", hasProblem("The uplink is down", ""))
	require.Regexp(t, `Problem +The uplink is down.*\n +Check the network`, run(1, "--http-token", "s3cret"))

	require.Contains(t, run(1, "--http-listen", testenv.FreeAddr(t)), "no gateway answers")
	require.Contains(t, run(1, "--http-listen", "9480"), "must be HOST:PORT")
}
