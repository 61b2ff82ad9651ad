package window

import (
	"context"
	"errors"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/window/outbox"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Retired is a stream that the site no longer expects.
type Retired struct {
	telemetry.Stream
	// Listed is set if a gateway's list had it.
	Listed bool
}

// Retire makes the site forget a stream, with an event. An empty ChannelNum stands for all of the device's.
// Its open windows still close, and a further sample brings it back.
func Retire(ctx context.Context, rdb redis.UniversalClient, namespace string, stream telemetry.Stream) ([]Retired, error) {
	db := &database{rdb: rdb, keys: keyspace(Prefix(namespace))}
	site, err := rdb.Get(ctx, db.keys.site()).Result()
	if errors.Is(err, redis.Nil) {
		return nil, errors.New("no gateway of this version has run on that namespace")
	} else if err != nil {
		return nil, err
	}
	node, err := Node(ctx, rdb, namespace)
	if err != nil {
		return nil, err
	}
	now, err := node.Time(ctx).Result()
	if err != nil {
		return nil, err
	}
	pattern := string(stream.Key()) // Its escapes leave nothing that a pattern would obey.
	if stream.ChannelNum == "" {
		pattern += "*"
	}
	var names []string
	for _, set := range []string{db.keys.heard(), db.keys.silent()} {
		for cursor, more := uint64(0), true; more; more = cursor != 0 {
			var page []string
			if page, cursor, err = rdb.ZScan(ctx, set, cursor, pattern, scanPage).Result(); err != nil {
				return nil, err
			}
			for member := range slices.Chunk(page, 2) {
				names = append(names, member[0])
			}
		}
	}
	slices.Sort(names)
	return db.retire(ctx, site, now.UnixMilli(), slices.Compact(names))
}

func (db *database) retire(ctx context.Context, site string, now int64, names []string) (retired []Retired, err error) {
	for page := range slices.Chunk(names, silencePage) {
		about, err := db.describe(ctx, page)
		if err != nil {
			return nil, err
		}
		var args arguments
		for i, name := range page {
			if stream, err := telemetry.StreamKey(name).Stream(); err == nil {
				args.text(name, string(outbox.EventItem(telemetry.NewListEvent(site, telemetry.EventRetired, stream, about[i].Label, now)).Body))
				retired = append(retired, Retired{stream, about[i].listed})
			}
		}
		if err := args.run(ctx, db.rdb, retireScript, db.keys.listed(), db.keys.events()).Err(); err != nil {
			return nil, err
		}
	}
	return retired, nil
}
