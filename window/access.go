package window

import (
	"context"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

// ACL returns the rules that a Redis user needs to work on a namespace.
func ACL(namespace string) string {
	return "~" + globSyntax.ReplaceAllString(Prefix(namespace), `\$0`) + "* &* +@all -@dangerous +info +config|get"
}

// needed has a command of each ACL category that the gateway uses, and those that people tend to deny.
var needed = []string{
	"EVAL 1 0", "EVALSHA 1 0", "TIME", "SCAN 0", "DEL KEY", "PEXPIRE KEY 1", "RENAME KEY KEY", "GET KEY", "SET KEY 1", "HSCAN KEY 0", "HSETNX KEY 1 1",
	"LRANGE KEY 0 1", "RPUSH KEY 1", "ZRANGEBYSCORE KEY 0 1", "ZADD KEY 1 1", "SADD KEY 1", "SUBSCRIBE __keyevent@0__:expired",
}

// CheckAccess says what the client's user may not do, of the things that a gateway must. It writes nothing.
func CheckAccess(ctx context.Context, rdb redis.UniversalClient, namespace string) error {
	refused, err := arguments(needed).run(ctx, rdb, accessScript, keyspace(Prefix(namespace)).due()).StringSlice()
	if err != nil {
		return fmt.Errorf("cannot run scripts, without which no sample is stored and no window closes: %w", err)
	}
	if len(refused) > 0 {
		return fmt.Errorf("the user may not run %s", strings.Join(refused, ", "))
	}
	return nil
}
