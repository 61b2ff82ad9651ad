package fleet

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestLedgerNoticesEachKindOfWrongResult(t *testing.T) {
	const start = 1772403000000
	f := New(Config{Streams: 1, Start: time.UnixMilli(start)})
	f.devices[0].next.Store(2 * 20)
	// result counts the samples of some seconds in the ten-second window where they begin.
	result := func(from, to int64, late bool) Result {
		r := Result{ID: fmt.Sprint(from, "-", to), DeviceNum: DeviceNum(0), WindowStart: start + from/10*10_000, SampleCount: to - from, Late: late}
		r.WindowEnd = r.WindowStart + 10_000
		for round := from; round < to; round++ {
			r.LostRate += float64(f.loss(0, round)) / 1000 / float64(to-from)
		}
		return r
	}
	first, second := result(0, 10, false), result(10, 20, false)
	wrongMean := second
	wrongMean.LostRate += 0.0001

	for name, c := range map[string]struct {
		results       []Result
		lost, doubled int64
		fault         string
	}{
		"whole":            {results: []Result{second, first, first}},
		"split":            {results: []Result{first, result(10, 14, false), result(14, 20, true)}},
		"window lost":      {[]Result{second}, 10, 0, "in no result"},
		"loss and surplus": {[]Result{result(0, 9, false), second, result(19, 20, true)}, 1, 1, "were counted"},
		"wrong mean":       {[]Result{first, wrongMean}, 0, 0, "has the mean"},
		"changed repeat":   {[]Result{first, second, wrongMean}, 0, 0, "another body"},
		"not marked late":  {[]Result{first, result(10, 14, false), result(14, 20, false)}, 0, 0, "neither is late"},
	} {
		var centre Centre
		for _, r := range c.results {
			body, err := json.Marshal(r)
			require.NoError(t, err)
			centre.Receive(r.ID, body)
		}
		verdict := f.Check(&centre)
		require.Equal(t, [2]int64{c.lost, c.doubled}, [2]int64{verdict.Lost, verdict.Doubled}, name)
		if c.fault == "" {
			require.NoError(t, verdict.Err(), name)
		} else {
			require.ErrorContains(t, verdict.Err(), c.fault, name)
		}
	}
}
