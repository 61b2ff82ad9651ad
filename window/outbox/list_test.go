package outbox_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/rig"
	"github.com/streamgauge/streamgauge/window/outbox"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

type fixture struct {
	*outbox.List
	t   *testing.T
	rdb *redis.Client
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	rdb := testenv.StartRedis(t).Client(t)
	return fixture{outbox.New(rdb, "results", func(_ context.Context, err error, _ outbox.Keys) error { return err }), t, rdb}
}

func (f fixture) reader() *outbox.Reader {
	r := f.NewReader()
	f.t.Cleanup(r.Close)
	return r
}

// claim returns the claim, and its items' numbers.
func (f fixture) claim(r *outbox.Reader, items int) (c *outbox.Claim, numbers []int) {
	c, err := r.Claim(f.t.Context(), items)
	require.NoError(f.t, err)
	if c != nil {
		for _, item := range outbox.Unpack(c.Entries...) {
			n, err := strconv.Atoi(item.ID)
			require.NoError(f.t, err)
			numbers = append(numbers, n)
		}
	}
	return c, numbers
}

func (f fixture) stats() outbox.Stats {
	stats, err := f.Stats(f.t.Context())
	require.NoError(f.t, err)
	return stats
}

func batch(numbers ...int) outbox.Entry {
	var items []outbox.Item
	for _, n := range numbers {
		items = append(items, outbox.ResultItem(&telemetry.Result{ID: fmt.Sprintf("%032d", n), CreateTime: int64(n)}))
	}
	return outbox.Pack(items)
}

func TestEntriesStayUntilTheirClaimsAreDone(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	rig.Push(t, f.rdb, f.Keys, batch(2, 1), batch(3), outbox.Unpack(batch(4))[0].Body, batch(5, 6, 7), batch(8))
	require.Equal(t, outbox.Stats{Items: 8, Oldest: 1}, f.stats())
	ours, theirs := f.reader(), f.reader()

	first, got := f.claim(ours, 3)
	require.Equal(t, []int{2, 1, 3}, got)
	second, got := f.claim(ours, 2)
	require.Equal(t, []int{4, 5, 6, 7}, got)
	require.Equal(t, 7, ours.InFlight())
	_, got = f.claim(theirs, 100)
	require.Empty(t, got, "another gateway waits")

	require.NoError(t, first.Done(ctx, 2))
	third, got := f.claim(ours, 100)
	require.Equal(t, []int{8}, got)
	require.NoError(t, second.Done(ctx, 1))
	require.False(t, third.Held())
	require.NoError(t, third.Done(ctx, 1))
	require.Equal(t, outbox.Stats{Items: 4, Oldest: 5}, f.stats())

	stale, _ := f.claim(ours, 1)
	f.rdb.Del(ctx, f.Keys.Lock) // It lapses while this gateway is paused.
	rest, got := f.claim(theirs, 100)
	require.Equal(t, []int{5, 6, 7, 8}, got)
	require.NoError(t, rest.Done(ctx, 2))
	rig.Push(t, f.rdb, f.Keys, batch(9))
	require.NoError(t, stale.Done(ctx, 1))
	last, got := f.claim(ours, 100)
	require.Equal(t, []int{9}, got, "the stale holder removed nothing")
	require.NoError(t, last.Done(ctx, 1))
	require.Empty(t, f.rdb.Keys(ctx, "*").Val())
}

// twice sends each command again, as go-redis does when a reply is lost.
type twice struct{}

func (twice) DialHook(next redis.DialHook) redis.DialHook { return next }

func (twice) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (twice) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		_ = next(ctx, cmd) // The second run's outcome counts.
		return next(ctx, cmd)
	}
}

func TestRepeatedScriptsRemoveNothingMore(t *testing.T) {
	f := newFixture(t)
	rig.Push(t, f.rdb, f.Keys, batch(1, 2), batch(3, 4), batch(5, 6))
	f.rdb.AddHook(twice{})
	r := f.reader()
	first, _ := f.claim(r, 1)
	second, _ := f.claim(r, 1)
	require.NoError(t, first.Done(t.Context(), 1))
	require.True(t, second.Held())
	require.NoError(t, second.Done(t.Context(), 1))
	require.Equal(t, outbox.Stats{Items: 2, Oldest: 5}, f.stats())
}

func TestUnconfirmedEntriesComeBackInOrderOrGiveWay(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	age := func(index int64, by time.Duration) {
		kept := f.rdb.LIndex(ctx, f.Keys.Unconfirmed, index).Val()
		require.NoError(t, f.rdb.LSet(ctx, f.Keys.Unconfirmed, index, fmt.Sprint(time.Now().Add(-by).UnixMilli())+kept[13:]).Err())
	}
	require.NoError(t, f.rdb.ConfigSet(ctx, "maxmemory", "1").Err())
	require.NoError(t, f.Keep(ctx, batch(1), batch(2), batch(3, 4)))
	var want []int
	for n := 5; n < 500; n++ {
		require.NoError(t, f.Keep(ctx, batch(n)))
		want = append(want, n)
	}
	require.NoError(t, f.rdb.ConfigSet(ctx, "maxmemory", "0").Err())
	age(0, 25*time.Hour)
	age(1, 23*time.Hour)
	age(2, 2*time.Hour)
	require.NoError(t, f.Keep(ctx))
	require.EqualValues(t, 498, f.stats().Unconfirmed)

	rig.Push(t, f.rdb, f.Keys, batch(500))
	r := f.reader()
	inFlight, _ := f.claim(r, 1)
	moved, err := f.Resend(ctx, time.Hour)
	require.NoError(t, err)
	require.EqualValues(t, 495, moved)
	require.NoError(t, inFlight.Done(ctx, 1))
	all, got := f.claim(r, 1000)
	require.Equal(t, append(want, 500), got)
	require.NoError(t, all.Done(ctx, len(all.Entries)))

	f.SetRoom(f.stats().UnconfirmedBytes - 1)
	require.NoError(t, f.Keep(ctx))
	last, err := f.LastUnconfirmed(ctx)
	require.NoError(t, err)
	require.Equal(t, outbox.Unpack(batch(3, 4))[1:], last)
	require.EqualValues(t, 2, f.stats().Unconfirmed)
	f.SetRoom(0)
	require.NoError(t, f.Keep(ctx, batch(6)))
	require.Empty(t, f.rdb.Keys(ctx, "*").Val())
}

func TestItemHasAnIDWhateverItHolds(t *testing.T) {
	t.Parallel()
	id := telemetry.Digest(nil)
	for _, body := range [][]byte{
		outbox.ResultItem(&telemetry.Result{ID: id, CreateTime: 7}).Body, outbox.EventItem(telemetry.Event{ID: id, Time: 7}).Body,
		[]byte(`{ "time": 7, "id": "` + id + `" }`),
	} {
		want := []outbox.Item{{ID: id, Body: body, Made: 7}}
		require.Equal(t, want, outbox.Unpack(body))
		require.Equal(t, want, outbox.Unpack(outbox.Pack(want)))
	}
	flipped := batch(1, 2)
	flipped[len(flipped)-9] ^= 1
	for body, cause := range map[string]string{
		"\xff{":                       "it is not a result",
		`{"id":"` + id + `"`:          "it is not a result",
		`{"id":"` + id + "\"\n}":      "it is not a result", // In a batch it would be two.
		`{"id":"\r\n` + id[2:] + `"}`: "it is not a result", // The id goes in a header.
		string(flipped):               "a batch of 2 results cannot be read",
		string(flipped[:20]):          "a batch of 2 results cannot be read",
		outbox.DamageNote(errors.New("bad sum"), "key", "", "\xff"): "damaged record in key: bad sum",
	} {
		items := outbox.Unpack([]byte(body))
		require.Len(t, items, 1)
		require.ErrorContains(t, items[0].Damage, cause)
		require.Equal(t, "damaged-"+telemetry.Digest([]byte(body)), items[0].ID)
	}
}
