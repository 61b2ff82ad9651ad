package check

import (
	"context"

	"github.com/dustin/go-humanize"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/ownredis"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/window"
)

func (f *findings) redis(ctx context.Context, s *settings.Gateway) {
	rdb, err := s.RedisClient()
	if err != nil {
		f.fail("%v", err)
		return
	}
	defer rdb.Close()
	server, err := window.Inspect(ctx, rdb, s.Namespace)
	if err != nil && s.RedisURL == "" {
		if program, err := ownredis.Find(); err != nil {
			f.fail("%v", err)
		} else {
			f.ok("the gateway will run %s in %s", program, s.DataDir)
		}
		return
	} else if err != nil {
		f.fail("cannot reach %s: %v", s.RedisTarget(), err)
		return
	}
	f.ok("Redis %s answers (%s)", server.Version, s.RedisTarget())

	_, badFormat := window.CheckFormat(ctx, rdb, s.Namespace)
	for _, err := range []error{server.Usable(), badFormat} {
		if err != nil {
			f.fail("%v", err)
		}
	}
	if caution := server.Caution(); caution != "" {
		f.fail("%s", caution)
	}
	if server.MaxMemory == 0 {
		f.warn("maxmemory is not set, so a long outage can grow Redis until the system kills it")
	} else if server.UsedMemory >= server.MaxMemory {
		f.fail("Redis has reached its maxmemory of %s, so it takes no samples", humanize.IBytes(uint64(server.MaxMemory)))
	}

	node, err := window.Node(ctx, rdb, s.Namespace)
	if err != nil {
		f.fail("%v", err)
		return
	}
	if role := node.InfoMap(ctx, "replication").Item("Replication", "role"); role == "slave" {
		f.fail("it is a replica (replicaof), which takes no writes")
	}
	config, err := node.ConfigGet(ctx, "appendfsync").Result()
	if err != nil {
		f.warn("CONFIG is refused, so see for yourself that appendfsync is always and notify-keyspace-events has Ex")
	} else if fsync := config["appendfsync"]; server.AppendOnly && fsync != "always" {
		f.warn("appendfsync is %s, so a power cut or a crash can lose the latest samples; set it to always", fsync)
	}
}
