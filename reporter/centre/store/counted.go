package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
)

// The table counted deduplicates results. Its marks place a window by the ms since its hour began.

type streamHour struct{ hour, stream int64 }

type countedHour struct {
	timeline.Marks
	changed bool
}

// packMarks writes each as the change in the step from window to window, which is mostly one byte of 0, and the hash.
func packMarks(marks timeline.Marks) []byte {
	packed := make([]byte, 0, 5*len(marks)+8)
	var window, step int64
	for _, m := range marks {
		next := int64(m.Window()) - window
		packed = binary.LittleEndian.AppendUint32(binary.AppendVarint(packed, next-step), m.Hash())
		window, step = window+next, next
	}
	return packed
}

func (t *tx) unpackMarks(packed []byte) timeline.Marks {
	marks := make(timeline.Marks, 0, len(packed)/5+2)
	for window, step := int64(0), int64(0); len(packed) > 0; {
		change, n := binary.Varint(packed)
		if n <= 0 || len(packed) < n+4 {
			t.fail(errors.New("a row of the table counted is damaged"))
			return nil
		}
		step += change
		window += step
		marks, packed = append(marks, timeline.NewMark(uint32(window), binary.LittleEndian.Uint32(packed[n:]))), packed[n+4:]
	}
	return marks
}

// readCounted returns an entry for each result.
func (t *tx) readCounted(results []result) map[streamHour]*countedHour {
	counted, streams := map[streamHour]*countedHour{}, map[int64][]int64{}
	for _, r := range results {
		if key := (streamHour{floor(r.WindowStart, hour), r.stream.id}); counted[key] == nil {
			counted[key], streams[key.hour] = new(countedHour), append(streams[key.hour], key.stream)
		}
	}
	var stream int64
	var packed []byte
	for start, ids := range streams {
		for range t.query(`SELECT stream, marks FROM counted WHERE hour = $1 AND stream IN LIST($2)`, start, ids).each(&stream, &packed) {
			counted[streamHour{start, stream}].Marks = t.unpackMarks(packed)
		}
	}
	return counted
}

func (t *tx) writeCounted(counted map[streamHour]*countedHour) {
	var rows [][]any
	for _, key := range slices.SortedFunc(maps.Keys(counted), func(a, b streamHour) int { return cmp.Or(cmp.Compare(a.hour, b.hour), cmp.Compare(a.stream, b.stream)) }) {
		if entry := counted[key]; entry.changed {
			rows = append(rows, []any{key.hour, key.stream, packMarks(entry.Marks)})
		}
	}
	t.insert(t, "counted", rows, `ON CONFLICT (hour, stream) DO UPDATE SET marks = excluded.marks`)
}

// windowStarts lists, in order, the windows of a stream that start in [from, to).
func (t *tx) windowStarts(stream, from, to int64) (all []int64) {
	var start int64
	var packed []byte
	for range t.query(`SELECT hour, marks FROM counted WHERE hour IN LIST($1) AND stream = $2 ORDER BY hour`, starts(from, to, hour), stream).each(&start, &packed) {
		for _, m := range t.unpackMarks(packed) {
			if at := start + int64(m.Window()); at >= from && at < to {
				all = append(all, at)
			}
		}
	}
	return slices.Compact(all)
}

// heardAfter returns the start of a stream's first window after a time, or Never.
func (w *writer) heardAfter(stream, ms int64) int64 {
	var start, newest int64
	if w.query(`SELECT start, newest FROM rollups WHERE span = 1440 AND start IN LIST($1) AND series IN (SELECT id FROM series WHERE stream = $2)
		AND newest > $3 ORDER BY start LIMIT 1`, starts(max(ms, w.earliest), w.now+day, day), stream, ms).one(&start, &newest) {
		return slices.Min(append(w.windowStarts(stream, max(start, ms+1), newest), newest))
	}
	return timeline.Never
}
