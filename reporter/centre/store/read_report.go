package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/streamgauge/streamgauge/reporter/centre/ranking"
	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Report ranks streams from the roll-ups. An end of the period whose windows are no longer kept moves out to the whole hour.
func (s *Store) Report(ctx context.Context, now time.Time, q ranking.Query) (*ranking.Report, error) {
	var e ranking.Evidence
	err := s.read(ctx, func(t *tx) {
		state := t.readState()
		q.Period, e.Earliest = state.answerable(q.Period), max(state.earliest, state.rollupsFrom)
	})
	if err != nil {
		return nil, err
	}
	// Summing is most of the work, and SQLite gives a query one core.
	var shares [2][]streamTotals
	var streams map[int64]*ranking.Stream
	reads, ctx := errgroup.WithContext(ctx)
	for i := range shares {
		reads.Go(func() error { return s.read(ctx, func(t *tx) { shares[i] = t.readTotals(q.Period, i, len(shares)) }) })
	}
	reads.Go(func() error {
		return s.read(ctx, func(t *tx) {
			from := min(q.From, now.UnixMilli())
			streams = t.readStreams(&e, q.Site)
			t.readAbsences(streams, timeline.Period{From: from, To: q.To})
			t.readSites(&e, q.Site, from)
		})
	})
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	for _, share := range shares {
		for _, one := range share {
			if s := streams[one.stream]; s != nil {
				s.Add(one.Totals)
			}
		}
	}
	return e.Rank(q, now.UnixMilli()), nil
}

func (t *tx) readSites(e *ranking.Evidence, only string, from int64) {
	var name string
	var removed int64
	for range t.query(`SELECT site, removed FROM sites WHERE $1 IN ('', site)`, only).each(&name, &removed) {
		e.Site(name).Removed = removed
	}
	for name, site := range e.Sites {
		c := t.readContact(name, from)
		site.Contact, site.Downtime = c.all, t.readDowntime(name, c.from)
	}
}

func (s *state) answerable(p timeline.Period) timeline.Period {
	if p.From < s.windowsFrom {
		p.From = floor(p.From, hour)
	}
	if p.To < s.windowsFrom {
		p.To = floor(p.To+hour-1, hour)
	}
	return p
}

// readStreams returns the streams of a site, or with "" of all, by id.
func (t *tx) readStreams(e *ranking.Evidence, only string) map[int64]*ranking.Stream {
	streams := map[int64]*ranking.Stream{}
	var id int64
	var name streamName
	var label telemetry.Label
	for range t.query(`SELECT id, site, device_num, channel_num, name, unit_id FROM streams WHERE $1 IN ('', site)`, only).
		each(&id, &name.site, &name.DeviceNum, &name.ChannelNum, &label.Name, &label.UnitID) {
		streams[id] = &ranking.Stream{Label: ranking.Label{Label: label}}
		e.Site(name.site).Streams[name.Stream] = streams[id]
	}
	return streams
}

// sums are the columns that totalsInto takes.
const sums = `max(newest) AS newest, sum(results) AS results, sum(windows) AS windows, sum(sample_count) AS samples, sum(degraded_count) AS degraded,
	sum(severe_count) AS severe, FLOAT_SUM(loss_sum) AS loss, max(lost_rate_max) AS worst, FLOAT_SUM(degraded_ms) AS degraded_ms, FLOAT_SUM(measured_ms) AS measured_ms`

// seriesTotals is what sums gives for one series, with the series' own columns.
type seriesTotals struct {
	ranking.Totals
	windows, windowMs int64
}

func (s *seriesTotals) into(before ...any) []any {
	return append(before, &s.windowMs, &s.UnitID, &s.Newest.From, &s.Results, &s.windows, &s.Samples, &s.Degraded, &s.Severe, &s.LossSum, &s.Worst, &s.DegradedMs, &s.MeasuredMs)
}

func (s *seriesTotals) totals() ranking.Totals {
	s.WindowMs, s.Newest.To = s.windows*s.windowMs, s.Newest.From+s.windowMs
	return s.Totals
}

const totalsColumns = `windows, sample_count, degraded_count, severe_count, loss_sum, lost_rate_max, degraded_ms, measured_ms`

// cover selects the fewest rows that make up a period: whole days, then hours, ten minutes and single results towards its ends.
func cover(p timeline.Period, spans ...int64) []string {
	if p.From >= p.To {
		return nil
	} else if len(spans) == 0 {
		return []string{fmt.Sprintf(`SELECT series, window_start AS newest, 1 AS results, %s FROM results WHERE window_start >= %d AND window_start < %d`, totalsColumns, p.From, p.To)}
	}
	whole := timeline.Period{From: floor(p.From+spans[0]-1, spans[0]), To: floor(p.To, spans[0])}
	if whole.From >= whole.To {
		return cover(p, spans[1:]...)
	}
	parts := append(cover(timeline.Period{From: p.From, To: whole.From}, spans[1:]...), cover(timeline.Period{From: whole.To, To: p.To}, spans[1:]...)...)
	return append(parts, fmt.Sprintf(`SELECT series, newest, results, %s FROM rollups WHERE span = %d AND start >= %d AND start < %d`, totalsColumns, spans[0]/minute, whole.From, whole.To))
}

type streamTotals struct {
	stream int64
	ranking.Totals
}

// readTotals returns one of some shares of the series.
func (t *tx) readTotals(p timeline.Period, share, shares int) (all []streamTotals) {
	parts := cover(p, day, hour, tenMinutes)
	if len(parts) == 0 {
		return nil
	}
	for i := range parts {
		parts[i] += fmt.Sprintf(` AND series %% %d = %d`, shares, share)
	}
	var stream int64
	var one seriesTotals
	for range t.query(`SELECT s.stream, s.window_ms, s.unit_id, newest, results, windows, samples, degraded, severe, loss, worst, degraded_ms, measured_ms
		FROM (SELECT series, ` + sums + ` FROM (` + strings.Join(parts, " UNION ALL ") + `) parts GROUP BY series) totals JOIN series s ON s.id = totals.series`).each(one.into(&stream)...) {
		all = append(all, streamTotals{stream, one.totals()})
	}
	return all
}

func (t *tx) readAbsences(streams map[int64]*ranking.Stream, p timeline.Period) {
	var id, retired int64
	var silence timeline.Period
	for range t.query(`SELECT stream, started, ended FROM incidents WHERE ended > $1 AND started <= $2 AND kind = 'silent'`, p.From, p.To).each(&id, &silence.From, &silence.To) {
		if s := streams[id]; s != nil {
			s.Silences = append(s.Silences, silence)
		}
	}
	for range t.query(`SELECT stream, at FROM events r WHERE type = 'retired' AND at <= $1 AND NOT EXISTS (
		SELECT 1 FROM events e WHERE e.stream = r.stream AND e.at >= r.at AND e.at <= $1 AND e.type <> 'retired')`, p.To).each(&id, &retired) {
		if s := streams[id]; s != nil {
			s.Retired = max(s.Retired, retired)
		}
	}
}
