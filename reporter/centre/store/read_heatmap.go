package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/streamgauge/streamgauge/reporter/centre/incident"
	"github.com/streamgauge/streamgauge/reporter/centre/ranking"
	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
)

// HeatMap is a page of a period's streams, over time.
type HeatMap struct {
	// From and To are the period. The cells begin at Start, and each is StepMs long.
	From   int64 `json:"from"`
	To     int64 `json:"to"`
	Start  int64 `json:"start"`
	StepMs int64 `json:"stepMs"`
	// Total counts the streams of all pages.
	Total int       `json:"total"`
	Rows  []HeatRow `json:"rows"`
	// SiteIncidents are those of the rows' sites.
	SiteIncidents []incident.Incident `json:"siteIncidents"`
}

// HeatRow has a character for each cell: ' ' for no result, or the digit of its incident.Grade.
type HeatRow struct {
	ranking.StreamRow
	Cells string `json:"cells"`
}

// maxCells keeps a cell a few pixels wide on a phone.
const maxCells = 160

// HeatMap pages streams by their time degraded or silent, longest first. Within a page, those of a unit follow its worst.
func (s *Store) HeatMap(ctx context.Context, now time.Time, q ranking.Query, offset, limit int) (m HeatMap, err error) {
	q.Top = 0
	report, err := s.Report(ctx, now, q)
	if err != nil {
		return m, err
	}
	m = HeatMap{From: report.From, To: report.To, Total: len(report.Streams), Rows: []HeatRow{}}
	streams := report.Streams
	slices.SortStableFunc(streams, func(a, b ranking.StreamRow) int {
		return cmp.Compare(b.DegradedSeconds+b.SilentSeconds, a.DegradedSeconds+a.SilentSeconds)
	})
	streams = streams[min(offset, len(streams)):]
	streams = byUnit(streams[:min(limit, len(streams))])

	err = s.read(ctx, func(t *tx) {
		ids := make([]int64, len(streams))
		for i, row := range streams {
			t.query(streamID, row.Site, row.DeviceNum, row.ChannelNum).one(&ids[i])
		}
		state := t.readState()
		kept := timeline.Period{From: max(m.From, state.earliest, state.rollupsFrom), To: m.To}
		// A cell that is shorter than a window would look like a gap.
		shortest := max(t.longestWindow(ids, kept), (m.To-m.From)/maxCells)
		if m.From < state.windowsFrom {
			shortest = max(shortest, hour)
		}
		m.StepMs = stepFor(shortest)
		m.Start = floor(m.From, m.StepMs)
		kept.From = floor(kept.From, m.StepMs)
		for i, row := range streams {
			m.Rows = append(m.Rows, HeatRow{row, t.readCells(&m, ids[i], kept)})
		}
		m.SiteIncidents = t.describe(slices.DeleteFunc(t.incidents(`stream = 0 AND kind = 'site' AND ended > $1 AND started < $2 AND shown`, m.From, m.To), func(i incidentRow) bool {
			return !slices.ContainsFunc(streams, func(row ranking.StreamRow) bool { return row.Site == i.site })
		}))
	})
	return m, err
}

// longestWindow is that of some streams, in the hours or days of a period.
func (t *tx) longestWindow(streams []int64, p timeline.Period) (ms int64) {
	span := hour
	if p.To-p.From > 2*day {
		span = day
	}
	t.query(`SELECT coalesce(max(window_ms), 0) FROM series s WHERE stream IN LIST($1) AND
		EXISTS (SELECT 1 FROM rollups r WHERE r.span = $2 AND r.start IN LIST($3) AND r.series = s.id)`, streams, span/minute, starts(p.From, p.To, span)).one(&ms)
	return ms
}

func byUnit(rows []ranking.StreamRow) []ranking.StreamRow {
	grouped := make([]ranking.StreamRow, 0, len(rows))
	for len(rows) > 0 {
		first := rows[0]
		grouped, rows = append(grouped, first), rows[1:]
		rows = slices.DeleteFunc(rows, func(row ranking.StreamRow) bool {
			together := row.UnitID != "" && row.UnitID == first.UnitID && row.Site == first.Site
			if together {
				grouped = append(grouped, row)
			}
			return together
		})
	}
	return grouped
}

// stepFor returns a round length of at least so many ms.
func stepFor(ms int64) int64 {
	for _, step := range []int64{1000, 2000, 5000, 10_000, 30_000, minute, 2 * minute, 5 * minute, tenMinutes, 20 * minute, 30 * minute, hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour} {
		if step >= ms {
			return step
		}
	}
	return floor(ms+day-1, day)
}

func (t *tx) readCells(m *HeatMap, stream int64, kept timeline.Period) string {
	var span int64
	var windows []int64
	for _, length := range []int64{tenMinutes, hour, day} {
		if m.StepMs%length == 0 {
			span = length
		}
	}
	if span == 0 {
		windows = t.windowStarts(stream, kept.From, kept.To)
	}
	totals := make([]ranking.Totals, len(starts(m.Start, m.To, m.StepMs)))
	for _, point := range t.readPoints(stream, kept, span, windows, false) {
		totals[(point.Start-m.Start)/m.StepMs].Add(point.totals)
	}
	cells := make([]byte, len(totals))
	for i := range totals {
		if cells[i] = ' '; totals[i].Samples > 0 {
			cells[i] = '0' + byte(incident.GradeOf(&totals[i]))
		}
	}
	return string(cells)
}
