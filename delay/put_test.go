package delay

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWeightFollowsABatchToItsEnd(t *testing.T) {
	f := newFixture(t)
	put := func(id, payload string, weight int) {
		t.Helper()
		require.NoError(t, f.q.Put(f.ctx, id, []byte(payload), weight))
	}
	f.add(Job{ID: "plain"})
	require.NoError(t, f.rdb.ConfigSet(f.ctx, "maxmemory", "1").Err())
	for range 2 {
		put("done", "abc", 30)
		put("cancelled", "abc", 200)
		put("parked", "abc", 4000)
	}
	require.EqualValues(t, 4231, f.stats().Weight())

	_, err := f.q.Cancel(f.ctx, "cancelled")
	require.NoError(t, err)
	c := f.claim(10)
	put("done", "c", 10)
	require.Equal(t, "c", string(f.get("done").Payload))
	require.Equal(t, Running, f.get("done").State)
	require.EqualValues(t, 4011, f.stats().Weight())

	var outcomes []outcome
	for slot, job := range c.jobs {
		outcomes = append(outcomes, outcome{slot: slot, verdict: map[bool]verdict{true: givenUp, false: succeeded}[job.ID == "parked"]})
	}
	_, err = f.q.settle(f.ctx, c, outcomes)
	require.NoError(t, err)
	require.Equal(t, Stats{Parked: 1}, f.stats())
	require.ErrorContains(t, f.q.Put(f.ctx, "parked", nil, 1), "is parked")
	require.ErrorContains(t, f.q.Put(f.ctx, "", nil, 1), "needs an id")

	_, err = f.q.PurgeAll(f.ctx, Parked)
	require.NoError(t, err)
	require.Empty(t, f.keys())
}
