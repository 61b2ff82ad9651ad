package main_test

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/deploy"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/rig"
	"github.com/streamgauge/streamgauge/window"
)

func TestCheckPassesTheDeployedSettingsAndMakesTheStream(t *testing.T) {
	t.Parallel()
	server := testenv.StartNATS(t, testenv.NATSOptions{ConfigFile: rig.Root(t, "deploy/nats-server.conf")})
	check := []string{"check", "--delivery", "jetstream", "--nats-url", server.URL()}
	streamgauge(t, check...).failedWith(t, "the gateway will run", "FAIL  nats    no stream covers quality.results", "--create-stream")
	require.Contains(t, streamgauge(t, append(check, "--create-stream")...).succeeded(t), "created the stream QUALITY")

	out := streamgauge(t, append(check, "--create-stream", "--redis-url", rig.StartRedis(t).URL(), "--mqtt-url", rig.StartMosquitto(t).URL())...).succeeded(t)
	require.Contains(t, out, "the broker kept all")
	require.NotRegexp(t, "created|warn  redis|warn  nats", out)
	stream, err := rig.JetStream(t, server.Connect(t)).Stream(t.Context(), "QUALITY")
	require.NoError(t, err)
	require.Equal(t, deploy.JetStream().Subjects, stream.CachedInfo().Config.Subjects)
	require.Zero(t, stream.CachedInfo().State.Msgs)
}

func TestCheckNamesSettingsThatBreakThePromise(t *testing.T) {
	t.Parallel()
	server := testenv.StartNATS(t, testenv.NATSOptions{JetStream: true})
	_, err := rig.JetStream(t, server.Connect(t)).CreateStream(t.Context(), jetstream.StreamConfig{
		Name: "WEAK", Subjects: []string{rig.Subject}, Storage: jetstream.MemoryStorage, Retention: jetstream.InterestPolicy,
		MaxMsgs: 10, MaxMsgsPerSubject: 1, NoAck: true, Duplicates: time.Minute, MaxAge: time.Hour, MaxMsgSize: 400,
	})
	require.NoError(t, err)
	rdb := testenv.StartRedis(t, "--appendonly", "no", "--maxmemory-policy", "volatile-lru")
	streamgauge(t, "check", "--nats-url", server.URL(), "--redis-url", rdb.URL(), "--mqtt-url", testenv.StartMosquitto(t).URL()).failedWith(t,
		"max_queued_messages", "persistence true",
		"maxmemory-policy is volatile-lru", "appendonly off", "if a managed Redis has no such settings", "maxmemory is not set",
		"storage: memory", "retention: interest", "discard: old", "max_msgs_per_subject", "no_ack", "duplicate_window", "no stream covers quality.events",
		"max_age: 1h0m0s", "max_msg_size: 400")

	rdb = testenv.StartRedis(t, "--appendfsync", "everysec", "--replicaof", "127.0.0.1", testenv.Port(rdb.Addr))
	streamgauge(t, "check", "--create-stream", "--nats-url", testenv.StartNATS(t, testenv.NATSOptions{}).URL(), "--redis-url", rdb.URL(),
		"--mqtt-url", testenv.StartMosquitto(t, "max_qos 0").URL()).failedWith(t, "max_qos", "appendfsync is everysec", "replicaof", "nats-server -js")
}

func TestCheckNamesLinksThatAreDown(t *testing.T) {
	t.Parallel()
	nobody := testenv.FreeAddr(t)
	streamgauge(t, "check", "--mqtt-url", "tcp://"+nobody, "--redis-url", "redis://"+nobody, "--nats-url", nobody).failedWith(t,
		"cannot connect to tcp://"+nobody, "cannot reach redis://"+nobody, "--nats-url nats://"+nobody, "3 of the checks failed")
}

func TestCheckAndQueueBesideARunningGateway(t *testing.T) {
	t.Parallel()
	server := testenv.StartNATS(t, testenv.NATSOptions{})
	g := startGateway(t, "--nats-url", server.URL())
	beside := invocation{env: append(g.Env, "STREAMGAUGE_NATS_URL="+server.URL())}
	out := beside.run(t, "check").succeeded(t)
	require.Contains(t, out, "fine if the gateway is running")
	require.Regexp(t, "ok +redis +Redis .* answers", out)

	publish(t, g.MQTTAddr, "quality/cam1/1", sample(1, 0))
	testenv.Eventually(t, "the result waits to be retried", func() bool {
		backlog := g.status().Backlog
		return backlog != nil && backlog.Delay == 1
	})
	require.Contains(t, beside.run(t, "queue", "list", "--json").succeeded(t), "cam1")
	g.Stop()
	beside.run(t, "queue", "stats").failedWith(t, "no gateway is running on --data-dir "+g.DataDir)
	g.Start()
	require.Contains(t, beside.run(t, "queue", "list", "--json").succeeded(t), "cam1")
}

func TestCheckSetsTheStreamsAgeAtACentreWithNoRedis(t *testing.T) {
	t.Parallel()
	server := testenv.StartNATS(t, testenv.NATSOptions{JetStream: true})
	js := rig.JetStream(t, server.Connect(t))
	check := func(args ...string) outcome {
		return invocation{env: []string{"PATH=" + t.TempDir()}}.run(t, append([]string{"check", "--nats-url", server.URL()}, args...)...)
	}
	require.Contains(t, check("--create-stream", "--max-age", "30d").succeeded(t), "QUALITY deletes results after 30 days")
	check("--create-stream", "--max-age", "2d").failedWith(t, "would delete results", "after 30 days")
	require.Contains(t, check("--create-stream", "--max-age", "0").succeeded(t), "whatever their age")
	stream, err := js.Stream(t.Context(), "QUALITY")
	require.NoError(t, err)
	require.Zero(t, stream.CachedInfo().Config.MaxAge)
	check("--create-stream", "--max-age", "30").failedWith(t, `--max-age "30"`)
	check("--max-age", "30d").failedWith(t, "needs --create-stream")
	check().failedWith(t, "FAIL  redis")

	_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "QUICK", Subjects: []string{"quick"}, PersistMode: jetstream.AsyncPersistMode})
	require.NoError(t, err)
	check("--create-stream", "--nats-subject", "quick").failedWith(t, "persist_mode: async")
}

func TestDocumentedACLIsEnoughAndCheckFailsLess(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile(rig.Root(t, "docs/redis.md"))
	require.NoError(t, err)
	acl := window.ACL("streamgauge")
	require.Contains(t, string(manual), acl)

	server, c := rig.StartRedis(t), startCentre(t, testenv.NATSOptions{})
	as := func(name, rules string) []string {
		command := []any{"acl", "setuser", name, "on", ">" + secret}
		for _, rule := range strings.Fields(rules) {
			command = append(command, rule)
		}
		require.NoError(t, server.Client(t).Do(t.Context(), command...).Err())
		return []string{"--redis-url", server.URL(), "--redis-username", name, "--redis-password", secret, "--nats-url", c.URL()}
	}
	for i, less := range [][2]string{{"-@scripting", "cannot run scripts"}, {"-@write", "may not run DEL"}, {"-info", "info"}, {"resetchannels", "may not run SUBSCRIBE"}} {
		streamgauge(t, append([]string{"check"}, as(strconv.Itoa(i), acl+" "+less[0])...)...).failedWith(t, less[1], acl)
	}

	require.NoError(t, server.Client(t).Do(t.Context(), "acl", "log", "reset").Err())
	args := as("gateway", acl)
	require.NotRegexp(t, "warn  redis", streamgauge(t, append([]string{"check"}, args...)...).succeeded(t))
	g := startGateway(t, args...)
	publish(t, g.MQTTAddr, "quality/cam1/1", sample(1, 0))
	c.await(1)
	require.EqualValues(t, 1, g.Metric(`streamgauge_windows_closed_total{by="listener"}`))
	require.Empty(t, server.Client(t).ACLLog(t.Context(), 10).Val())
}
