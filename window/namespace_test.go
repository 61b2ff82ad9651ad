package window

import (
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/window/outbox"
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
