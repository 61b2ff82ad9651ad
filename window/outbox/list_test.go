package outbox_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/window/outbox"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

func bodies(items []outbox.Item) (texts []string) {
	for _, item := range items {
		texts = append(texts, string(item.Body))
	}
	return texts
}

func TestListKeepsItemsUntilTheirHolderIsDone(t *testing.T) {
	t.Parallel()
	rdb, ctx := testenv.StartRedis(t).Client(t), t.Context()
	list := outbox.New(rdb, "results", func(_ context.Context, err error, _, _ string) error { return err })
	takeAll := func() (all []string) {
		_, err := list.Process(ctx, 100, func(items []outbox.Item) int { all = bodies(items); return len(items) })
		require.NoError(t, err)
		return all
	}
	rdb.RPush(ctx, "results", "1", "2", "3", "4", "5")

	n, err := list.Process(ctx, 3, func(items []outbox.Item) int {
		require.Equal(t, []string{"1", "2", "3"}, bodies(items))
		require.Empty(t, takeAll(), "another gateway waits")
		return 1
	})
	require.NoError(t, err)
	require.Equal(t, 3, n)

	_, err = list.Process(ctx, 3, func([]outbox.Item) int {
		rdb.Del(ctx, "results:lock") // It lapses while this gateway is paused.
		require.Equal(t, []string{"2", "3", "4", "5"}, takeAll())
		rdb.RPush(ctx, "results", "6")
		return 3
	})
	require.NoError(t, err)
	require.Equal(t, []string{"6"}, takeAll(), "the stale holder removed nothing")
	require.Empty(t, rdb.Keys(ctx, "*").Val())
}

func TestItemHasAnIDWhateverItHolds(t *testing.T) {
	t.Parallel()
	id := telemetry.Digest(nil)
	for _, body := range []string{
		outbox.Body(&telemetry.Result{ID: id, CreateTime: 7}), outbox.Body(telemetry.Event{ID: id, Time: 7}), `{ "time": 7, "id": "` + id + `" }`,
	} {
		require.Equal(t, outbox.Item{ID: id, Body: []byte(body), Made: 7}, outbox.Parse([]byte(body)))
	}
	for body, cause := range map[string]string{
		"\xff{":                       "it is not a result",
		`{"id":"` + id + `"`:          "it is not a result",
		`{"id":"\r\n` + id[2:] + `"}`: "it is not a result", // The id goes in a header.
		outbox.DamageNote(errors.New("bad sum"), "key", "", "\xff"): "damaged record in key: bad sum",
	} {
		item := outbox.Parse([]byte(body))
		require.ErrorContains(t, item.Damage, cause)
		require.Equal(t, "damaged-"+telemetry.Digest([]byte(body)), item.ID)
	}
}
