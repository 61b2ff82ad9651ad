package window

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// historyPage bounds the lists that are in memory at once, at about 12 KB each.
const historyPage = 64

// readHistories gives use each stream's list of reported windows. One of another type reads as empty.
func (db *database) readHistories(ctx context.Context, streams []telemetry.StreamKey, use func(i int, list []string)) error {
	done := 0
	for page := range slices.Chunk(streams, historyPage) {
		reads, replies := db.rdb.Pipeline(), make([]*redis.StringSliceCmd, len(page))
		for i, stream := range page {
			replies[i] = reads.LRange(ctx, db.keys.history(stream), 0, -1)
		}
		_, _ = reads.Exec(ctx) // Each reply has its own error.
		for _, reply := range replies {
			if err := reply.Err(); err != nil && !isWrongType(err) {
				return err
			}
			use(done, reply.Val())
			done++
		}
	}
	return nil
}

// getAll reads string keys. One that is missing or of another type reads as empty.
func getAll(ctx context.Context, rdb redis.UniversalClient, keys []string) ([]string, error) {
	values, err := rdb.MGet(ctx, keys...).Result()
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i], _ = value.(string)
	}
	return texts, err
}
