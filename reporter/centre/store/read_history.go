package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/streamgauge/streamgauge/reporter/centre/incident"
	"github.com/streamgauge/streamgauge/reporter/centre/ranking"
	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Step is what one point of a history covers.
type Step string

// The steps. Hours and days are UTC's.
const (
	ByWindow Step = "window"
	ByHour   Step = "hour"
	ByDay    Step = "day"
)

// HistoryQuery asks for one stream over time. Without a Step, it is by window for up to two days whose windows are kept, and else by hour.
type HistoryQuery struct {
	Site string
	telemetry.Stream
	timeline.Period
	Step Step
}

// History has no point where there is no result.
type History struct {
	Site string `json:"site"`
	telemetry.Stream
	Name      string              `json:"name"`
	UnitID    string              `json:"unitId"`
	From      int64               `json:"from"`
	To        int64               `json:"to"`
	Step      Step                `json:"step"`
	Points    []Point             `json:"points"`
	Incidents []incident.Incident `json:"incidents"`
}

// Point combines the results whose windows start in it.
type Point struct {
	Start           int64   `json:"start"`
	End             int64   `json:"end"`
	LostRate        float64 `json:"lostRate"`
	LostRateMax     float64 `json:"lostRateMax"`
	SampleCount     int64   `json:"sampleCount"`
	DegradedCount   int64   `json:"degradedCount"`
	SevereCount     int64   `json:"severeCount"`
	DegradedSeconds float64 `json:"degradedSeconds"`
	Coverage        float64 `json:"coverage"`
	// Only a window has Extras.
	Extras map[string]telemetry.ExtraSummary `json:"extras,omitempty"`

	totals ranking.Totals
}

// maxPoints bounds a history by window.
const maxPoints = 50_000

// ErrTooManyPoints refuses a longer one.
var ErrTooManyPoints = errors.New("the period has over 50,000 windows; shorten it, or ask by hour")

// History fails with ErrNotFound for a stream that has never been heard of.
func (s *Store) History(ctx context.Context, now time.Time, q HistoryQuery) (h History, err error) {
	err = s.read(ctx, func(t *tx) {
		h = History{Site: q.Site, Stream: q.Stream, Step: q.Step}
		var id int64
		if !t.query(streamID, q.Site, q.DeviceNum, q.ChannelNum).one(&id) {
			t.fail(ErrNotFound)
			return
		}
		t.query(`SELECT name, unit_id FROM streams WHERE id = $1`, id).one(&h.Name, &h.UnitID)
		state := t.readState()
		// No window is dated further ahead than that.
		p := timeline.Period{From: max(q.From, state.earliest, state.rollupsFrom), To: min(q.To, now.UnixMilli()+telemetry.MaxAhead)}
		p.From = min(p.From, p.To)
		h.To = min(q.To, now.UnixMilli())
		h.From = min(cmp.Or(q.From, p.From), h.To)

		var windows []int64
		if h.Step == ByWindow || h.Step == "" && p.From >= state.windowsFrom && h.To-p.From <= 2*day {
			if windows = t.windowStarts(id, max(p.From, state.windowsFrom), p.To); len(windows) <= maxPoints {
				h.Step = ByWindow
			} else if h.Step == ByWindow {
				t.fail(ErrTooManyPoints)
			}
		}
		h.Step = cmp.Or(h.Step, ByHour)
		h.Points = t.readPoints(id, p, map[Step]int64{ByHour: hour, ByDay: day}[h.Step], windows, true)
		for i := range h.Points {
			h.UnitID = cmp.Or(h.Points[i].totals.UnitID, h.UnitID)
		}
		h.Incidents = t.describe(t.incidents(`stream = $1 AND kind IN ('degraded', 'silent') AND ended > $2 AND started < $3 AND shown`, id, q.From, q.To))
	})
	return h, err
}

// readPoints returns the roll-ups of a span in a period or, with a span of 0, those windows.
func (t *tx) readPoints(stream int64, p timeline.Period, span int64, windows []int64, withExtras bool) []Point {
	points := []Point{}
	query := t.query(`SELECT window_start, coalesce(extras, ''), s.window_ms, s.unit_id, window_start, 1, `+totalsColumns+`
		FROM results r JOIN series s ON s.id = r.series WHERE window_start IN LIST($1) AND r.stream = $2 ORDER BY 1, hash`, windows, stream)
	if span != 0 {
		query = t.query(`SELECT start, '', s.window_ms, s.unit_id, newest, results, `+totalsColumns+`
			FROM series s CROSS JOIN rollups r WHERE s.stream = $1 AND r.span = $2 AND r.start IN LIST($3) AND r.series = s.id ORDER BY 1`, stream, span/minute, starts(p.From, p.To, span))
	}
	var start int64
	var extras string
	var one seriesTotals
	for range query.each(one.into(&start, &extras)...) {
		if n := len(points); n == 0 || points[n-1].Start != start {
			points = append(points, Point{Start: start})
		}
		point := &points[len(points)-1]
		point.totals.Add(one.totals())
		if withExtras {
			t.fail(point.addExtras(extras))
		}
	}
	for i := range points {
		point := &points[i]
		sum := &point.totals
		if point.End = point.Start + span; span == 0 {
			point.End = sum.Newest.To
		}
		point.LostRate, point.LostRateMax, point.SampleCount, point.DegradedCount, point.SevereCount = sum.Mean(), sum.Worst, sum.Samples, sum.Degraded, sum.Severe
		point.DegradedSeconds, point.Coverage = sum.DegradedSeconds(), sum.Coverage(point.End-point.Start)
	}
	return points
}

func (p *Point) addExtras(text string) error {
	if text == "" {
		return nil
	}
	var packed packedExtras
	if err := json.Unmarshal([]byte(text), &packed); err != nil {
		return err
	}
	if p.Extras == nil {
		p.Extras = map[string]telemetry.ExtraSummary{}
	}
	for name, values := range packed {
		e := telemetry.ExtraSummary{Mean: values[0], Min: values[1], Max: values[2], Count: int(values[3])}
		if before := p.Extras[name]; before.Count > 0 && e.Count > 0 {
			share := float64(e.Count) / float64(e.Count+before.Count)
			e = telemetry.ExtraSummary{Mean: e.Mean*share + before.Mean*(1-share), Min: min(e.Min, before.Min), Max: max(e.Max, before.Max), Count: e.Count + before.Count}
		}
		p.Extras[name] = e
	}
	return nil
}
