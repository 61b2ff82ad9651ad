package chaos

import (
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/deploy"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/fleet"
	"github.com/streamgauge/streamgauge/testenv/rig"
	"github.com/streamgauge/streamgauge/window"
)

var withStream = layout{delivery: "auto", stream: true}

func (s *site) startGatewayAndFleet(redisURL, natsURL string) {
	g := rig.StartGateway(s.t, s.Binary, "--redis-url", redisURL, "--nats-url", natsURL, "--window", "2s", "--grace", "1s")
	s.gateways = []*rig.Gateway{g}
	s.startFleet(g.MQTTURL())
	s.await("results flow", func() bool { return s.reader.CatchUp() == nil && s.centre.Counted() > 0 })
}

func TestRedisFailover(t *testing.T) {
	t.Parallel()
	const key = prefix + "format"
	for name, start := range map[string]func(testenv.TB) *testenv.RedisGroup{
		"Sentinel": testenv.StartRedisSentinel,
		"Cluster":  func(t testenv.TB) *testenv.RedisGroup { return testenv.StartRedisCluster(t, key) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			group, ctx := start(t), t.Context()
			s := &site{Config: small(t, binary, 0), layout: withStream, t: t}
			s.startCentre()
			s.startGatewayAndFleet(group.URL, s.nats.URL())

			// A failover loses what the replica has not got. Here that is nothing, so nothing may be missing.
			master := group.Master(key)
			s.gateways[0].Pause()
			conn := master.Client(t).Conn()
			require.NoError(t, conn.Set(ctx, key, window.FormatVersion, 0).Err())
			require.EqualValues(t, 1, conn.Wait(ctx, 1, testenv.Patience).Val())
			master.Kill()
			s.gateways[0].Resume()

			s.rdb = group.Master(key).Client(t)
			acknowledged := s.fleet.Acknowledged()
			s.await("the new master takes samples", func() bool { return s.fleet.Acknowledged() > acknowledged+int64(s.Streams) })
			require.NoError(t, s.finish().Err())
		})
	}
}

func TestNATSClusterFailover(t *testing.T) {
	t.Parallel()
	var routes []*url.URL
	for range 3 {
		routes = append(routes, &url.URL{Scheme: "nats", Host: testenv.FreeAddr(t)})
	}
	nodes := map[string]*testenv.NATS{}
	var urls []string
	for _, route := range routes {
		node := testenv.StartNATS(t, testenv.NATSOptions{JetStream: true, Configure: func(o *server.Options) {
			port, _ := strconv.Atoi(route.Port())
			o.ServerName, o.Routes, o.Cluster = route.Port(), routes, server.ClusterOpts{Name: "centre", Host: "127.0.0.1", Port: port}
		}})
		nodes[route.Port()], urls = node, append(urls, node.URL())
	}
	conn, err := nats.Connect(strings.Join(urls, ","), nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond))
	require.NoError(t, err)
	t.Cleanup(conn.Close)

	redis := rig.StartRedis(t)
	s := &site{Config: small(t, binary, 0), layout: withStream, t: t, rdb: redis.Client(t), js: rig.JetStream(t, conn)}
	s.centre, s.subscriber = new(fleet.Centre), new(fleet.Centre)
	rig.Subscribe(t, conn, s.subscriber, false)
	config := deploy.JetStream()
	config.Replicas = 3
	s.createStream(config)
	stream, err := s.js.Stream(t.Context(), config.Name)
	require.NoError(t, err)

	// The gateway is told only of the stream's leader, and has to learn of the others from it.
	leader := nodes[stream.CachedInfo().Cluster.Leader]
	s.startGatewayAndFleet(redis.URL(), leader.URL())
	leader.Stop()
	require.NoError(t, s.finish().Err())
}
