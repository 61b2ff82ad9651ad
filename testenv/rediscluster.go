package testenv

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/redis/go-redis/v9"
)

// RedisGroup is several Redis processes that replace a master that dies.
type RedisGroup struct {
	// URL names the group as --redis-url takes it.
	URL   string
	Nodes []*Redis

	t TB
}

// StartRedisSentinel starts a master, a replica and a sentinel that watches them.
func StartRedisSentinel(t TB) *RedisGroup {
	t.Helper()
	ctx := context.Background()
	master := StartRedis(t, "--repl-diskless-sync-delay", "0")
	replica := StartRedis(t, "--replicaof", "127.0.0.1", Port(master.Addr))
	awaitReplication(t, replica)

	file := filepath.Join(t.TempDir(), "sentinel.conf")
	conf := fmt.Sprintf("sentinel monitor edge 127.0.0.1 %s 1\n"+
		"sentinel down-after-milliseconds edge 2000\nsentinel failover-timeout edge 3000\n", Port(master.Addr))
	Must(t, os.WriteFile(file, []byte(conf), 0o600))
	sentinel := StartRedisWithConfig(t, file, "--sentinel")
	watcher := redis.NewSentinelClient(&redis.Options{Addr: sentinel.Addr})
	defer watcher.Close()
	Eventually(t, "the sentinel knows the replica", func() bool {
		replicas := watcher.Replicas(ctx, "edge").Val()
		return len(replicas) == 1 && replicas[0]["master-link-status"] == "ok"
	})
	return &RedisGroup{t: t, Nodes: []*Redis{master, replica}, URL: "redis://" + sentinel.Addr + "?master_name=edge"}
}

// StartRedisCluster starts three masters, and a replica of the one that holds key.
func StartRedisCluster(t TB, key string) *RedisGroup {
	t.Helper()
	ctx := context.Background()
	g := &RedisGroup{t: t}
	var clients []*redis.Client
	var firstBus string
	for i := range 4 {
		bus := Port(FreeAddr(t))
		node := StartRedis(t, "--cluster-enabled", "yes", "--cluster-port", bus,
			"--cluster-node-timeout", "2000", "--repl-diskless-sync-delay", "0")
		client := node.Client(t)
		g.Nodes, clients = append(g.Nodes, node), append(clients, client)
		Must(t, client.Do(ctx, "cluster", "set-config-epoch", i+1).Err())
		if i < 3 {
			Must(t, client.ClusterAddSlotsRange(ctx, i*16384/3, (i+1)*16384/3-1).Err())
		}
		if i == 0 {
			firstBus = bus
		} else {
			Must(t, client.Do(ctx, "cluster", "meet", "127.0.0.1", Port(g.Nodes[0].Addr), firstBus).Err())
		}
	}
	for _, client := range clients {
		Eventually(t, "the cluster has formed", func() bool {
			return strings.Contains(client.ClusterInfo(ctx).Val(), "cluster_state:ok")
		})
	}
	holder := g.Master(key).Client(t).ClusterMyID(ctx).Val()
	Must(t, clients[3].ClusterReplicate(ctx, holder).Err())
	awaitReplication(t, g.Nodes[3])
	for _, client := range clients {
		Eventually(t, "every node knows the replica", func() bool {
			return strings.Contains(client.ClusterNodes(ctx).Val(), "slave "+holder)
		})
	}
	g.URL = "redis://" + g.Nodes[0].Addr + "?addr=" + g.Nodes[1].Addr + "&addr=" + g.Nodes[2].Addr
	return g
}

// Master waits for a running node that takes writes to key, and returns it.
func (g *RedisGroup) Master(key string) *Redis {
	g.t.Helper()
	var master *Redis
	Eventually(g.t, "a master holds "+key, func() bool {
		for _, node := range g.Nodes {
			if node.Running() && takesWrites(node, key) {
				master = node
			}
		}
		return master != nil
	})
	return master
}

func takesWrites(node *Redis, key string) bool {
	client := redis.NewClient(&redis.Options{Addr: node.Addr, MaxRetries: -1})
	defer client.Close()
	// A write that changes nothing. A replica, or a node without the key's slot, refuses it.
	return client.Persist(context.Background(), key).Err() == nil
}

func awaitReplication(t TB, replica *Redis) {
	client := replica.Client(t)
	Eventually(t, "the replica has caught up", func() bool {
		return strings.Contains(client.Info(context.Background(), "replication").Val(), "master_link_status:up")
	})
}
