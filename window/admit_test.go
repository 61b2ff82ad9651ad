package window

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

func channels(device string, from, n int) (samples []telemetry.Sample) {
	for i := range n {
		samples = append(samples, sample(telemetry.Stream{DeviceNum: device, ChannelNum: strconv.Itoa(from + i)}, t0, 1))
	}
	return samples
}

func TestOneDeviceCannotTakeTheOthersPlaces(t *testing.T) {
	t.Parallel()
	limits := func(c *Config) { c.MaxStreams, c.MaxDeviceStreams = 3002, 3000 }
	s := newSite(t, limits)
	s.add(sample(camera, t0, 1))
	outcomes := s.add(channels("greedy", 0, 5000)...)
	require.Equal(t, slices.Concat(slices.Repeat([]Outcome{Stored}, 3000), slices.Repeat([]Outcome{TooManyDeviceStreams}, 2000)), outcomes)
	require.Equal(t, []Outcome{Stored}, s.add(sample(channel1("new"), t0, 1)))
	require.Len(t, s.adder.streams, 3002)

	restarted := s.another(limits)
	require.Equal(t, []Outcome{TooManyStreams, TooManyDeviceStreams, Stored, Duplicate},
		restarted.add(sample(channel1("late"), t0, 1), channels("greedy", 9000, 1)[0], sample(camera, t0+1000, 1), channels("greedy", 7, 1)[0]))
}

func TestIDsThatAreUsedOnceMakeWayLongestSilentFirst(t *testing.T) {
	t.Parallel()
	for name, once := range map[string]func(i int) telemetry.Sample{
		"devices":  func(i int) telemetry.Sample { return sample(channel1(strconv.Itoa(i)), t0, 1) },
		"channels": func(i int) telemetry.Sample { return channels("nvr", i, 1)[0] },
	} {
		s, ctx := newSite(t, func(c *Config) {
			c.MaxStreams, c.MaxDeviceStreams = map[string]int{"devices": 6, "channels": 100}[name], 5
		}), t.Context()
		var keys int64
		for i := range 20 {
			require.Equal(t, []Outcome{Stored, Stored}, s.add(once(i), sample(camera, t0+int64(i), 1)), name)
			s.closeAll()
			s.add(sample(camera, t0+int64(i), 1))
			if s.events(); i == 5 {
				keys = s.rdb.DBSize(ctx).Val()
			}
		}
		require.Equal(t, keys, s.rdb.DBSize(ctx).Val(), name)
		want := []telemetry.Stream{camera}
		for i := 15; i < 20; i++ {
			want = append(want, once(i).Stream)
		}
		var got []telemetry.Stream
		for _, state := range mustStreams(s) {
			got = append(got, state.Stream)
		}
		require.ElementsMatch(t, want, got, name)
		require.EqualValues(t, 6, s.rdb.HLen(ctx, s.keys.clocks()).Val())

		// The longest silent comes back beside a new one, and keeps its place and its history.
		require.Equal(t, []Outcome{Stored, Duplicate}, s.add(once(20), once(15)), name)
	}
}

func TestSilentStreamKeepsItsPlaceUntilItsWindowHasClosed(t *testing.T) {
	t.Parallel()
	s := newSite(t, func(c *Config) { c.MaxStreams = 1 })
	s.add(sample(camera, t0, 1))
	s.pass(time.Minute)
	require.Len(t, s.events(), 1)
	require.Equal(t, []Outcome{TooManyStreams}, s.add(sample(channel1("new"), t0, 1)))
	require.Len(t, s.closeAll(), 1)
	require.Equal(t, []Outcome{Stored, TooManyStreams}, append(s.add(sample(channel1("new"), t0, 1)), s.add(sample(camera, t0+1, 1))...))
}
