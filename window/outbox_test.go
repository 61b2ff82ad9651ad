package window

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOutboxKeepsItemsUntilTheirHolderIsDone(t *testing.T) {
	t.Parallel()
	a, ctx := newSite(t), t.Context()
	b := a.another()
	a.rdb.RPush(ctx, a.keys.results(), "1", "2", "3", "4", "5")

	n, err := a.Results.Process(ctx, 3, func(items []string) int {
		require.Equal(t, []string{"1", "2", "3"}, items)
		require.Empty(t, b.take(b.Results), "another gateway waits")
		return 1
	})
	require.NoError(t, err)
	require.Equal(t, 3, n)

	_, err = a.Results.Process(ctx, 3, func([]string) int {
		a.rdb.Del(ctx, a.Results.lock) // It lapses while this gateway is paused.
		require.Equal(t, []string{"2", "3", "4", "5"}, b.take(b.Results))
		a.rdb.RPush(ctx, a.keys.results(), "6")
		return 3
	})
	require.NoError(t, err)
	require.Equal(t, []string{"6"}, b.take(b.Results), "the stale holder removed nothing")
	a.requireTidy()
}
