package dedup

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// t0 is the start of a minute.
const t0 = 1772403000000

func minute(n int64) telemetry.Bounds { return telemetry.Bounds{Start: t0 + n*60_000, Length: 60_000} }

func everySecond(b telemetry.Bounds) (ids []telemetry.SampleID) {
	for ms := b.Start; b.Holds(ms); ms += 1000 {
		ids = append(ids, telemetry.SampleID(ms))
	}
	return ids
}

func counted(ids []telemetry.SampleID) (samples []Counted) {
	for _, id := range ids {
		samples = append(samples, Counted{id, 1})
	}
	return samples
}

// stored is a history as its two parts lie in the store.
type stored struct {
	summary   string
	list      []string
	listReads int
}

// close does what closing a window does, but for forgetting, and returns how many of its samples are counted.
func (s *stored) close(t *testing.T, b telemetry.Bounds, ids []telemetry.SampleID) (n int, late bool) {
	h, err := UnpackSummary(s.summary)
	require.NoError(t, err)
	if h.NeedsList(b, ids[0]) {
		s.listReads++
		require.Empty(t, h.Load(s.list))
	}
	if ids = slices.DeleteFunc(ids, func(id telemetry.SampleID) bool { return h.Holds(Counted{id, 1}) }); len(ids) > 0 {
		late = h.Remember(b, counted(ids))
	}
	dropped, added := h.Changes()
	s.summary, s.list = string(h.PackSummary()), append(slices.DeleteFunc(s.list, func(e string) bool { return slices.Contains(dropped, e) }), added...)
	return len(ids), late
}

func TestHistoryKnowsItsWindowsAndReadsItsListOnlyForOldSamples(t *testing.T) {
	t.Parallel()
	var s stored
	for n := range int64(60) {
		counted, late := s.close(t, minute(n), everySecond(minute(n)))
		require.Equal(t, []any{60, false}, []any{counted, late})
	}
	require.Zero(t, s.listReads)
	for n := int64(50); n < 60; n++ {
		counted, _ := s.close(t, minute(n), everySecond(minute(n)))
		require.Zero(t, counted, "minute %d", n)
	}

	counted, late := s.close(t, minute(51), append(everySecond(minute(51)), telemetry.SampleID(minute(51).Start+59_500)))
	require.Equal(t, []any{1, true}, []any{counted, late})
	require.Len(t, s.list, 60)
	last, _ := unpackEntry(s.list[59])
	require.Equal(t, []any{minute(51), 61, int64(3601)}, []any{last.Bounds, len(last.samples), last.total}, "a window is in one entry, so it is forgotten whole")
}

func TestFilterLooksUpOnlyWhatMayHaveBeenReported(t *testing.T) {
	t.Parallel()
	var f Filter
	var h History
	// The window of the sample at ms closes 65 s after it comes.
	mayRepeat := func(ms, now int64) bool {
		return f.MayRepeat(telemetry.SampleID(t0+ms), false, t0+ms/60_000*60_000, t0+now, t0+now+65_000)
	}
	require.True(t, mayRepeat(5000, 5000), "nothing is known before the history is read")
	h.Remember(minute(0), []Counted{{ID: t0 + 9000}})
	f.Learn(&h, t0)
	require.True(t, mayRepeat(9000, 9000))
	require.False(t, mayRepeat(10_000, 10_000), "newer than all")

	require.False(t, mayRepeat(61_000, 61_000))
	require.False(t, mayRepeat(60_000, 62_000), "out of order in a window that cannot have closed")
	require.True(t, mayRepeat(60_000, 126_000))

	h.Remember(minute(2), []Counted{{ID: 2 * t0}})
	f.Learn(&h, t0+127_000)
	require.False(t, mayRepeat(128_000, 128_000), "a wild timestamp does not make the rest suspects")
	require.True(t, f.MayRepeat(2*t0, true, t0, t0, t0))
}
