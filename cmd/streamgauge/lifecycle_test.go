package main_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

// stopInTime is timed because the limit is a promise, which the gateway keeps with timers and not with speed.
func (g gateway) stopInTime() {
	g.t.Helper()
	began := time.Now()
	g.Stop()
	require.Less(g.t, time.Since(began), 10*time.Second)
	require.Zero(g.t, g.ExitCode())
}

func TestStopsInTimeWithEveryPeerStalled(t *testing.T) {
	t.Parallel()
	t.Run("its own Redis", func(t *testing.T) {
		t.Parallel()
		g := startGateway(t)
		device := connect(t, g.MQTTAddr, "", "")
		require.NoError(t, syscall.Kill(g.redisPID(), syscall.SIGSTOP))
		message := device.Publish("quality/cam1/1", 1, false, sample(1, 0))
		testenv.Eventually(t, "it is not ready", func() bool { return !g.Ready() })
		g.stopInTime()
		require.False(t, g.redisRuns())
		require.True(t, message.WaitTimeout(testenv.Patience))
		require.Error(t, message.Error(), "it was acknowledged")
	})
	t.Run("other servers", func(t *testing.T) {
		t.Parallel()
		rdb, broker, c := testenv.StartRedis(t), rig.StartMosquitto(t), startCentre(t, testenv.NATSOptions{})
		uplink := testenv.StartLink(t, c.Addr)
		g := startGateway(t, "--redis-url", rdb.URL(), "--mqtt-url", broker.URL(), "--nats-url", "nats://"+uplink.Addr)
		publish(t, broker.Addr, "quality/cam1/1", sample(1, 0))
		c.await(1)
		uplink.Swallow()
		rdb.Pause()
		publish(t, broker.Addr, "quality/cam1/1", sample(1, 1000))
		broker.Pause()
		g.stopInTime()
	})
}

func TestWaitsForItsPeersAndLogsOnlyJSON(t *testing.T) {
	t.Parallel()
	rdb, broker := testenv.StartRedis(t), rig.StartMosquitto(t)
	rdb.Stop()
	broker.Stop()
	g := newGateway(t, "--redis-url", rdb.URL(), "--mqtt-url", broker.URL(), "--log-level", "debug")
	g.Launch()
	awaitOutput(t, g, `"from":"go-redis"`)
	awaitOutput(t, g, "cannot connect to "+broker.URL())
	health, _ := g.Get("/healthz")
	require.Equal(t, http.StatusOK, health)
	require.False(t, g.Ready())
	rdb.Start()
	broker.Start()
	testenv.Eventually(t, "it is ready with NATS still away", g.Ready)
	publish(t, broker.Addr, "quality/cam1/1", "not\na \x1b[31msample")
	awaitOutput(t, g, "malformed")
	g.stopInTime()
	requireJSONLog(t, g.Output())
}

func TestOwnRedisLogsThroughTheGateway(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "--log-level", "debug")
	g.Stop()
	require.Contains(t, g.Output(), `"from":"redis-server"`)
	requireJSONLog(t, g.Output())
}

func requireJSONLog(t *testing.T, log string) {
	t.Helper()
	for line := range strings.Lines(log) {
		var entry struct{ Level, Time, Message string }
		require.NoError(t, json.Unmarshal([]byte(line), &entry), line)
		require.True(t, entry.Level != "" && entry.Time != "", line)
	}
}

func TestUnusableRedisIsRefused(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, "--maxmemory-policy", "allkeys-lru")
	rdb := server.Client(t)
	refused := streamgauge(t, "run", "--redis-url", server.URL())
	refused.failedWith(t, "maxmemory-policy is allkeys-lru", "noeviction")
	requireJSONLog(t, refused.err)

	require.NoError(t, rdb.ConfigSet(t.Context(), "maxmemory-policy", "noeviction").Err())
	require.NoError(t, rdb.Set(t.Context(), "{streamgauge}:format", "99", 0).Err())
	for _, command := range [][]string{{"run"}, {"check"}, {"queue", "stats"}} {
		streamgauge(t, append(command, "--redis-url", server.URL())...).failedWith(t, "format version", "99")
	}
	require.Equal(t, []string{"{streamgauge}:format"}, rdb.Keys(t.Context(), "*").Val(), "nothing was written")
}

func TestGatewaysWithOneIDAreTold(t *testing.T) {
	t.Parallel()
	broker := rig.StartMosquitto(t)
	args := []string{"--mqtt-url", broker.URL(), "--gateway-id", "twin"}
	first, second := startGateway(t, args...), newGateway(t, args...)
	second.Launch()
	for _, g := range []gateway{first, second} {
		awaitOutput(t, g, "give each its own --gateway-id")
		testenv.Eventually(t, "its status names the id", func() bool {
			_, status := g.Get("/api/status")
			return strings.Contains(status, "streamgauge-twin")
		})
	}
}
