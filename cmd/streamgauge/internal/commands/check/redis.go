package check

import (
	"context"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/ownredis"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/window"
)

func (list *checklist) redis(ctx context.Context, c *Cmd, files *settings.Files) {
	rdb, err := c.RedisClient(files)
	if err != nil {
		list.fail("%v", err)
		return
	}
	defer rdb.Close()
	server, err := window.Inspect(ctx, rdb, c.Namespace)
	if err != nil && c.RedisURL == "" {
		if programs, err := ownredis.Find(); err != nil && c.CreateStream {
			list.warn("%v; that is fine at a centre, which runs no gateway", err)
		} else if err != nil {
			list.fail("%v", err)
		} else {
			list.ok("the gateway will run %s in %s", strings.Join(programs, " or "), c.DataDir)
		}
		return
	} else if redis.HasErrorPrefix(err, "NOPERM") {
		list.fail("%v; %s", err, grantACL(c.Namespace))
		return
	} else if err != nil {
		list.fail("cannot reach %s: %v", c.RedisTarget(), err)
		return
	}
	list.ok("Redis %s answers (%s)", server.Version, c.RedisTarget())

	_, badFormat := window.CheckFormat(ctx, rdb, c.Namespace)
	for _, err := range []error{server.Usable(), badFormat} {
		if err != nil {
			list.fail("%v", err)
		}
	}
	if err := window.CheckAccess(ctx, rdb, c.Namespace); err != nil {
		list.fail("%v; %s", err, grantACL(c.Namespace))
	}
	if caution := server.Caution(); caution != "" {
		list.fail("%s", caution)
	}
	if server.MaxMemory == 0 {
		list.warn("maxmemory is not set, so a long outage can grow Redis until the system kills it")
	} else if server.UsedMemory >= server.MaxMemory {
		list.fail("Redis has reached its maxmemory of %s, so it takes no samples", humanize.IBytes(uint64(server.MaxMemory)))
	}

	node, err := window.Node(ctx, rdb, c.Namespace)
	if err != nil {
		list.fail("%v", err)
		return
	}
	if role := node.InfoMap(ctx, "replication").Item("Replication", "role"); role == "slave" {
		list.fail("it is a replica (replicaof), which takes no writes")
	}
	config, err := node.ConfigGet(ctx, "appendfsync").Result()
	if err != nil {
		list.warn("CONFIG is refused, so see for yourself that appendfsync is always and notify-keyspace-events has Ex")
	} else if fsync := config["appendfsync"]; server.AppendOnly && fsync != "always" {
		list.warn("appendfsync is %s, so a power cut or a crash can lose the latest samples; set it to always", fsync)
	}
}

func grantACL(namespace string) string {
	return "the gateway's user needs these ACL rules: " + window.ACL(namespace)
}
