package ingest

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

func TestFeedKeepsTheOldestAndCountsTheRest(t *testing.T) {
	t.Parallel()
	feed := NewFeed()
	for i := range FeedSamples + 7 {
		feed.Offer(telemetry.Sample{Timestamp: int64(i)})
	}
	require.EqualValues(t, 7, feed.Dropped().Samples)
	var taken []telemetry.Sample
	for len(taken) < FeedSamples {
		taken = append(taken, feed.Take(t.Context())...)
	}
	require.Equal(t, []int64{0, FeedSamples - 1}, []int64{taken[0].Timestamp, taken[len(taken)-1].Timestamp})

	feed.Offer(telemetry.Sample{})
	require.Len(t, feed.Take(t.Context()), 1, "it has room again")
	ended, end := context.WithCancel(t.Context())
	end()
	require.Nil(t, feed.Take(ended))
}
