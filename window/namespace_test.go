package window

import (
	"encoding/hex"
	"strconv"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/window/outbox"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

func TestSiteKeepsTheNameThatItsNamespaceHas(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t), t.Context()
	var log strings.Builder
	open := func(namespace, site string) string {
		return s.another(func(c *Config) { c.Namespace, c.Site, c.Host, c.Log = namespace, site, "box", zerolog.New(&log) }).Site()
	}
	first := open("a", "")
	require.Regexp(t, `^box-[a-z2-7]{4}$`, first)
	require.Equal(t, first, open("a", ""))
	require.Equal(t, first, open("a", first))

	require.NoError(t, s.rdb.Set(ctx, "{old}:format", "1", 0).Err())
	require.Equal(t, "box", open("old", ""))
	require.Equal(t, "box", open("old", ""))
	require.Equal(t, "2", s.rdb.Get(ctx, "{old}:format").Val())
	require.Empty(t, log.String())

	require.Equal(t, "depot", open("a", "depot"))
	require.Contains(t, log.String(), `"stored":"`+first+`","site":"depot"`)
	require.Equal(t, "depot", open("a", ""))
}

func TestUnconfirmedResultsTakeATenthOfRedisAndGiveWayFirst(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t), t.Context()
	const limit = 20 << 20
	require.NoError(t, s.rdb.ConfigSet(ctx, "maxmemory", "20mb").Err())
	require.NoError(t, s.server.step(ctx))
	for range 300 {
		require.NoError(t, s.Results.Keep(ctx, make(outbox.Entry, 17_000)))
	}
	used := s.rdb.MemoryUsage(ctx, s.Results.Keys.Unconfirmed, 0).Val()
	require.Less(t, used, int64(limit/10))
	require.Greater(t, used, int64(limit/20))

	for full := false; !full; {
		full = s.rdb.RPush(ctx, "backlog", make([]byte, 60_000)).Err() != nil
	}
	require.NoError(t, s.server.step(ctx))
	require.Zero(t, s.rdb.Exists(ctx, s.Results.Keys.Unconfirmed).Val())
	require.Equal(t, []Outcome{Stored}, s.add(seconds(0, 1)...))
}

func TestEveryHistoryOfFormat1IsMigratedThoughRedisIsFull(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t), t.Context()
	const prefix, streams = "{old[*]}:", 1500
	recent, err := hex.DecodeString("b0fb9bb79567c0e194b79567c0b4a3b7956702f403808b9cb79567c0a907060ad00f04475df9db")
	require.NoError(t, err)
	values := map[string]string{prefix + "format": "1", prefix + "past:0:1": "junk"}
	var repeats []telemetry.Sample
	for i := range streams {
		values[prefix+"recent:"+strconv.Itoa(i)+":1"] = string(recent)
		repeats = append(repeats, sample(channel1(strconv.Itoa(i)), t0+1005, 1))
	}
	require.NoError(t, s.rdb.MSet(ctx, values).Err())
	require.NoError(t, s.rdb.ConfigSet(ctx, "maxmemory", "1").Err())
	old := s.another(func(c *Config) { c.Namespace = "old[*]" })
	require.NoError(t, s.rdb.ConfigSet(ctx, "maxmemory", "0").Err())

	require.Empty(t, append(s.rdb.Keys(ctx, "*:recent:*").Val(), s.rdb.Keys(ctx, "*:past:*").Val()...))
	require.NotContains(t, old.add(repeats...), Stored)
	require.ErrorContains(t, one(t, old.take(old.Results)).Damage, "recent:0:1")
	require.Positive(t, s.rdb.TTL(ctx, prefix+"history:7:1").Val())
}

func TestEmptiedRedisIsNoticedByEveryGatewayOnce(t *testing.T) {
	t.Parallel()
	var kept string
	a, ctx := newSite(t, func(c *Config) { c.KeepID = func(id string) error { kept = id; return nil } }), t.Context()
	b, before := a.another(), kept
	require.Zero(t, a.another(func(c *Config) { c.LastID = before }).Health().Emptied)

	require.NoError(t, a.rdb.FlushAll(ctx).Err())
	for _, s := range []*site{a, b, a, b} {
		require.NoError(t, s.server.step(ctx))
		require.EqualValues(t, 1, s.Health().Emptied)
	}
	require.EqualValues(t, 1, a.another(func(c *Config) { c.LastID = before }).Health().Emptied, "also one that was stopped meanwhile")
	require.Zero(t, a.another(func(c *Config) { c.LastID = kept }).Health().Emptied)
}
