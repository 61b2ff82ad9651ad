package store

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/streamgauge/streamgauge/reporter/centre/incident"
	"github.com/streamgauge/streamgauge/reporter/centre/ranking"
	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

type result struct {
	*telemetry.Record
	stream *stream
}

func (b *batch) addResults(records []*telemetry.Record) {
	results := make([]result, len(records))
	for i, r := range records {
		results[i] = result{r, b.streamOf(r)}
	}
	// In the tables' own order. It also gives a series its earliest window first.
	slices.SortFunc(results, func(x, y result) int {
		return cmp.Or(cmp.Compare(x.WindowStart, y.WindowStart), cmp.Compare(x.stream.id, y.stream.id))
	})
	counted := b.readCounted(results)
	var rows [][]any
	for _, r := range results {
		start, hash := floor(r.WindowStart, hour), timeline.HashID(r.ID)
		entry := counted[streamHour{start, r.stream.id}]
		if added, first := entry.Add(timeline.NewMark(uint32(r.WindowStart-start), hash)); added {
			entry.changed, rows = true, append(rows, b.resultRow(r, hash, first))
		}
	}
	b.Results, b.Repeats = int64(len(rows)), b.Repeats+int64(len(results)-len(rows))
	if len(rows) == 0 {
		return
	}
	b.writeCounted(counted)
	b.stage(b.tx, "results", rows)
	b.exec(`INSERT INTO results SELECT * FROM new_results`)
	for _, span := range []int64{tenMinutes, hour, day} {
		b.exec(`INSERT INTO rollups `+b.newRollups+addToRollups, span/minute, span)
	}
}

// What new results add to the roll-ups of $1 minutes, which are $2 ms. PostgreSQL can update a row only once
// in a statement, while for SQLite the grouping would take as long as all the rest.
const (
	eachResult     = `SELECT $1, window_start - window_start % $2, series, window_start, 1, ` + totalsColumns + ` FROM new_results WHERE true`
	groupedResults = `SELECT CAST($1 AS INTEGER), window_start - window_start % $2, series, ` + sums + `
		FROM (SELECT window_start AS newest, 1 AS results, * FROM new_results) one GROUP BY 2, 3`
)

// addToRollups is ranking.Totals.Add in SQL. TestAnswersEqualARescan holds the two equal.
const addToRollups = `
	ON CONFLICT (span, start, series) DO UPDATE SET
		newest = greatest(rollups.newest, excluded.newest), results = rollups.results + excluded.results, windows = rollups.windows + excluded.windows,
		sample_count = rollups.sample_count + excluded.sample_count, degraded_count = rollups.degraded_count + excluded.degraded_count,
		severe_count = rollups.severe_count + excluded.severe_count, loss_sum = rollups.loss_sum + excluded.loss_sum,
		lost_rate_max = greatest(rollups.lost_rate_max, excluded.lost_rate_max),
		degraded_ms = rollups.degraded_ms + excluded.degraded_ms, measured_ms = rollups.measured_ms + excluded.measured_ms`

// resultRow returns a new result's columns, and notes what it changes.
func (b *batch) resultRow(r result, hash uint32, first bool) []any {
	length, t, c := r.WindowEnd-r.WindowStart, ranking.TotalsOf(&r.Result, first), b.changesOf(r.stream)
	series, moved := b.seriesOf(r.stream, r.UnitID, length, r.WindowStart)
	c.first, c.last, c.moved = min(c.first, r.WindowStart), r.WindowStart, c.moved || moved
	windows := int64(1)
	if !first {
		windows, c.late = 0, append(c.late, r.WindowStart)
	}
	if !first || incident.IsBad(&t) {
		c.windowsFrom = min(c.windowsFrom, r.WindowStart-incident.Reach*length)
	}
	row := []any{
		r.WindowStart, r.stream.id, int64(int32(hash)), series, windows, t.Samples, t.Degraded, t.Severe, t.LossSum, t.Worst, t.DegradedMs, t.MeasuredMs,
		r.LostRateMin, r.LostRateP95, int64(r.LongestDegradedRun), int64(r.RestampedCount), nil, nil, nil,
	}
	if r.Packets != nil {
		row[16], row[17] = r.Lost, r.Received
	}
	if len(r.Extras) > 0 {
		row[18] = packExtras(r.Extras)
	}
	return row
}

// packedExtras has each extra's mean, min, max and count.
type packedExtras map[string][4]float64

func packExtras(extras map[string]telemetry.ExtraSummary) string {
	packed := packedExtras{}
	for name, e := range extras {
		mean, _ := strconv.ParseFloat(strconv.FormatFloat(e.Mean, 'g', 5, 64), 64)
		packed[name] = [4]float64{min(max(mean, e.Min), e.Max), e.Min, e.Max, float64(e.Count)}
	}
	text, _ := json.Marshal(packed) // These numbers came from JSON.
	return string(text)
}
