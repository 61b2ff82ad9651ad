package rig

import (
	"context"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/window/outbox"
)

// Push puts entries on a list as the closing of windows does.
func Push(t testenv.TB, rdb redis.Cmdable, list outbox.Keys, entries ...outbox.Entry) {
	t.Helper()
	ctx, writes := context.Background(), rdb.TxPipeline()
	var extra int64
	for _, entry := range entries {
		writes.RPush(ctx, list.List, []byte(entry))
		extra += int64(entry.Len() - 1)
	}
	writes.HIncrBy(ctx, list.Counts, "extra", extra)
	_, err := writes.Exec(ctx)
	testenv.Must(t, err)
}
