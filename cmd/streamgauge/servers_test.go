//go:build ownredis

package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

// pathOf returns a PATH with only some of the servers that `make test-ownredis` installs.
func pathOf(t *testing.T, servers ...string) string {
	dir := t.TempDir()
	for _, server := range servers {
		product, _, _ := strings.Cut(server, "-")
		name := product + "-server"
		program := rig.Root(t, filepath.Join(".build", server, "bin", name))
		require.FileExists(t, program, "run `make test-ownredis`, which installs it")
		require.NoError(t, os.Symlink(program, filepath.Join(dir, name)))
	}
	return "PATH=" + dir
}

func TestOwnRedisRecoversFromATornTailAsEachServer(t *testing.T) {
	t.Parallel()
	for _, server := range []string{"redis-7.0", "redis-8.8", "valkey-9.1"} {
		for name, tail := range tornTails {
			t.Run(server+", "+name, func(t *testing.T) {
				t.Parallel()
				c := startCentre(t, testenv.NATSOptions{})
				g := newGateway(t, "--nats-url", c.URL(), "--window", "3s")
				g.Env = append(g.Env, pathOf(t, server), "LANG=xx_YY.UTF-8")
				g.Start()
				publish(t, g.MQTTAddr, "quality/cam1/1", sample(1, 0))
				rdb := g.ownRedis()
				require.NoError(t, rdb.BgRewriteAOF(t.Context()).Err())
				testenv.Eventually(t, "the log has a new base", func() bool {
					return rdb.InfoMap(t.Context(), "persistence").Item("Persistence", "aof_rewrite_in_progress") == "0"
				})
				publish(t, g.MQTTAddr, "quality/cam1/1", sample(2, 1000))
				require.Contains(t, invocation{env: g.Env}.run(t, "check", "--nats-url", c.URL()).succeeded(t), "answers (its own")
				g.Kill()
				testenv.Eventually(t, "its Redis stops too", func() bool { return !g.redisRuns() })

				log, err := os.OpenFile(filepath.Join(g.DataDir, "redis/appendonlydir/appendonly.aof.2.incr.aof"), os.O_APPEND|os.O_WRONLY, 0)
				require.NoError(t, err)
				_, err = log.WriteString(tail)
				require.NoError(t, err)
				require.NoError(t, log.Close())
				g.Start()
				publish(t, g.MQTTAddr, "quality/cam1/1", sample(2, 1000)+sample(6, 2000))
				require.InDelta(t, 3, mean(c.await(3)), 1e-9)
			})
		}
	}
}

func TestOwnRedisIsAServerThatCanReadTheData(t *testing.T) {
	t.Parallel()
	for server, writer := range map[string]string{"valkey-9.1": "valkey-server 9.1.", "redis-8.8": "redis-server 8.8."} {
		g := newGateway(t, "--window", "1h")
		g.Env = append(g.Env, pathOf(t, server))
		g.Start()
		publish(t, g.MQTTAddr, "quality/cam1/1", sample(1, 0))
		g.Stop()

		refused := invocation{env: append(g.Env, pathOf(t, "redis-7.0"))}.run(t, "run")
		refused.failedWith(t, writer, "put that version or a later one on PATH")
		require.NotContains(t, refused.err, "--fix")

		if server == "valkey-9.1" {
			g.Env = append(g.Env, pathOf(t, "redis-7.0", server))
		}
		g.Start()
		require.EqualValues(t, 1, g.ownRedis().HLen(t.Context(), "{streamgauge}:h:cam1:1").Val())
	}
}
