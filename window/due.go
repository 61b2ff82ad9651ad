package window

import (
	"context"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// dueWindow is an open window and its deadline in Redis's time.
type dueWindow struct {
	telemetry.Bounds
	stream telemetry.StreamKey
	// entry is its name in the due set: the member, perhaps with liveSuffix.
	member, entry string
	deadline      int64
}

const duePage = 512

// dueBetween returns a page of the windows with a deadline in a closed range, earliest first.
func (db *database) dueBetween(ctx context.Context, from, until int64, offset int) (windows []dueWindow, more bool, err error) {
	page, err := db.rdb.ZRangeByScoreWithScores(ctx, db.keys.due(), &redis.ZRangeBy{
		Min: strconv.FormatInt(from, 10), Max: strconv.FormatInt(until, 10), Offset: int64(offset), Count: duePage,
	}).Result()
	if err != nil {
		return nil, false, db.quarantineWrongType(ctx, err, typedKey{db.keys.due(), "zset"})
	}
	windows = make([]dueWindow, 0, len(page))
	for _, z := range page {
		w := dueWindow{entry: memberText(z), deadline: int64(z.Score)}
		w.member = strings.TrimSuffix(w.entry, liveSuffix)
		if w.stream, w.Bounds, err = parseMember(w.member); err == nil {
			windows = append(windows, w)
		} else if err := db.parkMember(ctx, db.keys.due(), z, err); err != nil {
			return nil, false, err
		}
	}
	return windows, len(page) == duePage, nil
}
