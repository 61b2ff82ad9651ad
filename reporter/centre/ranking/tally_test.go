package ranking

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// It is not parallel, because it reads the heap's size.
func TestTallyKeepsAFewBytesAResult(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const streams, windows, t0, minute = 200, 720, 1772403000000, 60_000
	before, all := heap(), NewTally(Query{Period: timeline.Period{To: timeline.Never}})
	for i := range int64(streams * windows) {
		start := t0 + i/streams*minute
		all.Add(&telemetry.Record{Result: telemetry.Result{
			ID: fmt.Sprint(i), Stream: telemetry.Stream{DeviceNum: fmt.Sprint(i % streams)}, WindowStart: start, WindowEnd: start + minute, SampleCount: 60,
		}})
	}
	require.Less(t, heap()-before, int64(12*streams*windows))
	require.EqualValues(t, streams*windows, all.Report(all.Latest).Results)
}
