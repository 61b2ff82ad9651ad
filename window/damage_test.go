package window

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

func TestDamagedLiveSampleIsNotedThoughNoIndexNamesIt(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t), t.Context()
	s.add(append(live(seconds(0, 2)...), telemetry.Sample{Stream: camera, Arrived: t0})...)
	for _, field := range s.rdb.HKeys(ctx, s.keys.hash(camera.Key())).Val()[1:] {
		s.rdb.HSet(ctx, s.keys.hash(camera.Key()), field, "junk")
	}
	s.ripen()
	require.NoError(t, s.closeDue())
	items := s.take(s.Results)
	require.Len(t, items, 3)
	require.Equal(t, 1, counted(decodeAll[telemetry.Result](t, items[:1])))
	require.Contains(t, string(items[1].Body)+string(items[2].Body), "junk")
	s.requireTidy()
}

func TestDamagedRecordIsNotedAndTheRestFlow(t *testing.T) {
	t.Parallel()
	const prefix, window = "{streamgauge}:", "cam:1:1772403060000:60000"
	set := func(key, value string) func(context.Context, redis.Cmdable) {
		return func(ctx context.Context, rdb redis.Cmdable) { rdb.Set(ctx, prefix+key, value, 0) }
	}
	asList := func(key string) func(context.Context, redis.Cmdable) {
		return func(ctx context.Context, rdb redis.Cmdable) {
			rdb.Del(ctx, prefix+key)
			rdb.RPush(ctx, prefix+key, "junk")
		}
	}
	for name, c := range map[string]struct {
		spoil func(context.Context, redis.Cmdable)
		// lost is how many of the camera's samples the damage itself destroys.
		lost int
		note string
	}{
		"sample": {func(ctx context.Context, rdb redis.Cmdable) {
			rdb.HSet(ctx, prefix+"h:cam:1", "1772403060000", "\xffjunk")
		}, 1, "its lostRate is not a percentage"},
		"deadline": {func(ctx context.Context, rdb redis.Cmdable) {
			rdb.ZAdd(ctx, prefix+"due", redis.Z{Member: "junk"})
		}, 0, `"junk" does not name a window`},
		"index":      {set("w:"+window, "12345678"), 0, ""},
		"index gone": {func(ctx context.Context, rdb redis.Cmdable) { rdb.Del(ctx, prefix+"w:"+window) }, 0, ""},
		"summary":    {set("summary:cam:1", "junk"), 0, "checksum"},
		"history": {func(ctx context.Context, rdb redis.Cmdable) {
			rdb.RPush(ctx, prefix+"history:cam:1", "junk entry")
			set("summary:cam:1", "junk")(ctx, rdb)
		}, 0, "history:cam:1"},
		"type of hash":    {set("h:cam:1", "junk"), 10, "it was not a hash"},
		"type of index":   {asList("w:" + window), 0, "it was not a string"},
		"type of summary": {asList("summary:cam:1"), 0, "it was not a string"},
		"type of history": {set("history:cam:1", "junk"), 0, "it was not a list"},
		"type of lock":    {asList("lock:cam:1"), 0, "it was not a string"},
		"type of list":    {set("results", "junk"), 0, "it was not a list"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, ctx := newSite(t), t.Context()
			s.add(seconds(0, 60)...)
			s.closeAll()
			s.add(append(seconds(60, 10), sample(channel1("other"), t0, 1))...)
			c.spoil(ctx, s.rdb)

			// Each may fail once, while it clears the way.
			more := seconds(70, 5)
			if _, err := s.Add(ctx, more); err != nil {
				s.add(more...)
			}
			if s.ripen(); s.closeDue() != nil {
				require.NoError(t, s.closeDue())
			}

			var samples int
			var notes string
			for _, item := range s.take(s.Results) {
				var r telemetry.Result
				if item.Damage != nil {
					notes += item.Damage.Error()
				} else {
					require.NoError(t, json.Unmarshal(item.Body, &r))
				}
				samples += r.SampleCount
			}
			require.Equal(t, 16-c.lost, samples)
			require.Contains(t, notes, c.note)
			require.Equal(t, c.note == "", notes == "", notes)
			for _, key := range s.rdb.Keys(ctx, prefix+"s:*").Val() {
				require.Positive(t, s.rdb.TTL(ctx, key).Val(), "the key of a destroyed sample expires by itself")
				s.rdb.Del(ctx, key)
			}
			s.requireTidy()
		})
	}
}
