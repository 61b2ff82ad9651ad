package main_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/datadir"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/ownredis"
	"github.com/streamgauge/streamgauge/testenv"
)

// ownRedis is a client of the server in the gateway's data folder.
func (g gateway) ownRedis() *redis.Client {
	client := redis.NewClient(ownredis.ClientOptions(g.DataDir))
	g.t.Cleanup(func() { client.Close() })
	return client
}

func (g gateway) redisPID() int {
	g.t.Helper()
	pid, err := strconv.Atoi(g.ownRedis().InfoMap(g.t.Context(), "server").Item("Server", "process_id"))
	require.NoError(g.t, err)
	return pid
}

// redisRuns reports whether any server is on the data folder, whether or not it answers.
func (g gateway) redisRuns() bool {
	lock, err := datadir.Lock(filepath.Join(g.DataDir, "redis"), "redis")
	if errors.Is(err, datadir.ErrLocked) {
		return true
	}
	require.NoError(g.t, errors.Join(err, lock.Close()))
	return false
}

func TestKillInMidWindowLosesNothing(t *testing.T) {
	t.Parallel()
	bothWaysIn(t, func(t *testing.T, start func(...string) (gateway, string)) {
		c := startCentre(t, testenv.NATSOptions{})
		g, broker := start("--nats-url", c.URL(), "--window", "3s")
		first := g.redisPID()
		publish(t, broker, "quality/cam1/1", sample(1, 0)+sample(2, 1000))
		testenv.Eventually(t, "both are stored", func() bool { return g.status().Samples.Stored == 2 })
		g.Kill()

		g.Start()
		require.NotEqual(t, first, g.redisPID())
		publish(t, broker, "quality/cam1/1", sample(2, 1000)+sample(6, 2000))
		require.InDelta(t, 3, mean(c.await(3)), 1e-9)
		require.NotContains(t, g.Output(), `"level":"error"`)

		g.Kill()
		testenv.Eventually(t, "its Redis stops too", func() bool { return !g.redisRuns() })
	})
}

func TestRedisThatOutlivedItsGatewayIsStoppedFirst(t *testing.T) {
	t.Parallel()
	g := newGateway(t)
	dir := filepath.Join(g.DataDir, "redis")
	lock, err := datadir.Lock(dir, "redis")
	require.NoError(t, err)
	orphan := exec.CommandContext(t.Context(), testenv.Program(t, "redis-server"), "--port", "0", "--unixsocket", "redis.sock", "--appendonly", "yes")
	orphan.Dir, orphan.ExtraFiles = dir, []*os.File{lock}
	require.NoError(t, errors.Join(orphan.Start(), lock.Close()))
	rdb := g.ownRedis()
	testenv.Eventually(t, "the orphan takes a write", func() bool { return rdb.Set(t.Context(), "left", "behind", 0).Err() == nil })

	g.Launch()
	awaitOutput(t, g, "the gateway's Redis is running")
	require.NoError(t, orphan.Wait())
	require.Contains(t, g.Output(), "waiting for the Redis of an earlier run")
	require.Equal(t, "behind", g.ownRedis().Get(t.Context(), "left").Val())
}

func TestOwnRedisIsPrivateAndDurableAndComesBack(t *testing.T) {
	t.Parallel()
	c := startCentre(t, testenv.NATSOptions{})
	g := newGateway(t, "--nats-url", c.URL(), "--redis-max-memory", "64MiB")
	// Longer than a socket's address can be, and not there yet.
	g.DataDir = filepath.Join(g.DataDir, strings.Repeat("long name ", 12))
	g.Args = append(g.Args, "--data-dir", g.DataDir)
	g.Start()
	config := g.ownRedis().ConfigGet(t.Context(), "*").Val()
	for name, want := range map[string]string{
		"port": "0", "appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction", "maxmemory": "67108864",
	} {
		require.Equal(t, want, config[name], name)
	}

	publish(t, g.MQTTAddr, "quality/cam1/1", sample(1, 0))
	leftover := filepath.Join(g.DataDir, "redis", "temp-rewriteaof-123.aof")
	require.NoError(t, os.WriteFile(leftover, []byte("REDIS"), 0o600))
	require.NoError(t, syscall.Kill(g.redisPID(), syscall.SIGKILL))
	publish(t, g.MQTTAddr, "quality/cam1/1", sample(3, 1000))
	require.InDelta(t, 2, mean(c.await(2)), 1e-9)
	require.Contains(t, g.Output(), "starting it again")
	require.NoFileExists(t, leftover)
	require.Zero(t, g.Metric("streamgauge_redis_emptied_total"))
	g.Stop()
	require.False(t, g.redisRuns())
}

func TestMissingRedisGivesTheInstallCommand(t *testing.T) {
	t.Parallel()
	invocation{env: []string{"PATH=" + t.TempDir()}}.run(t, "run").failedWith(t, "apt-get install redis-server", "--redis-url")
}

func TestSecondGatewayOnADataFolderIsRefused(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	pid := g.redisPID()
	streamgauge(t, "run", "--data-dir", g.DataDir).failedWith(t, "--data-dir "+g.DataDir, "another gateway")
	require.Equal(t, pid, g.redisPID())
}

// changeLog stops a gateway that has stored three samples in as many commits, and changes its append-only file.
func changeLog(t *testing.T, change func(log []byte) []byte) (g gateway, path string) {
	g = startGateway(t, "--window", "1h")
	for i := range 3 {
		publish(t, g.MQTTAddr, "quality/cam1/1", sample(1, i))
	}
	g.Stop()
	path = filepath.Join(g.DataDir, "redis/appendonlydir/appendonly.aof.1.incr.aof")
	log, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, change(log), 0o600))
	return g, path
}

const torn = "*1\r\n$5\r\nMULTI\r\n*3\r\n$3\r\nSET\r\n$4\r\ntorn\r\n$1\r\nx\r\n*3\r\n$3\r\nSE"

var (
	zeros     = string(make([]byte, 4096))
	tornTails = map[string]string{"cut short": torn, "zeros": zeros, "cut short and padded": torn + zeros}
)

func TestHalfWrittenTailRecovers(t *testing.T) {
	t.Parallel()
	for name, tail := range tornTails {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, _ := changeLog(t, func(log []byte) []byte { return append(log, tail...) })
			g.Start()
			require.EqualValues(t, 3, g.ownRedis().HLen(t.Context(), "{streamgauge}:h:cam1:1").Val())
			require.Zero(t, g.ownRedis().Exists(t.Context(), "torn").Val())
		})
	}
}

func TestDamageBeforeAcknowledgedSamplesIsNotCutOff(t *testing.T) {
	t.Parallel()
	var damaged []byte
	g, path := changeLog(t, func(log []byte) []byte {
		damaged = bytes.Replace(log, []byte("*1\r\n$5\r\nMULTI"), []byte("?1\r\n$5\r\nMULTI"), 1)
		return damaged
	})
	streamgauge(t, "run", "--data-dir", g.DataDir).failedWith(t, "redis-check-aof --fix")
	after, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, damaged, after)
}

func TestRedisThatComesBackEmptyIsLoggedCountedAndShown(t *testing.T) {
	t.Parallel()
	noticed := func(g gateway) {
		testenv.Eventually(t, "it is counted", func() bool { return g.Metric("streamgauge_redis_emptied_total") == 1 })
		require.Contains(t, fmt.Sprint(g.status().Problems), "Redis was found empty")
		require.Contains(t, g.Output(), "Redis has come back empty")
		publish(t, g.MQTTAddr, "quality/cam1/1", sample(1, 0))
	}
	server := testenv.StartRedis(t, "--appendonly", "no")
	g := startGateway(t, "--redis-url", server.URL())
	server.Kill()
	server.Start()
	noticed(g)

	// Another Redis is a choice, and no loss.
	g.Stop()
	g.Args = g.Args[:1]
	g.Start()
	require.Zero(t, g.Metric("streamgauge_redis_emptied_total"))

	g.Stop()
	require.NoError(t, os.RemoveAll(filepath.Join(g.DataDir, "redis")))
	g.Start()
	noticed(g)
}
