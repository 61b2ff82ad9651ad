package store_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/reporter/centre/ranking"
	"github.com/streamgauge/streamgauge/reporter/centre/store"
	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

const day = 24 * time.Hour

func read(body string, arrived int64) []store.Message {
	return []store.Message{store.Read([]byte(body), arrived)}
}

func rankingOf(p timeline.Period) ranking.Query { return ranking.Query{Period: p, Shrink: p.From == 0} }

func (c *centre) report(q ranking.Query) *ranking.Report {
	report, err := c.Report(c.t.Context(), c.time(), q)
	require.NoError(c.t, err)
	return report
}

func (c *centre) sites() []store.Site {
	sites, err := c.Sites(c.t.Context(), c.time())
	require.NoError(c.t, err)
	return sites
}

func (c *centre) history(cam camera, p timeline.Period, step store.Step) store.History {
	h, err := c.History(c.t.Context(), c.time(), store.HistoryQuery{Site: cam.site, Stream: cam.stream(), Period: p, Step: step})
	require.NoError(c.t, err)
	return h
}

func (c *centre) prune(after time.Duration) {
	c.now += after.Milliseconds()
	for more, err := true, error(nil); more; require.NoError(c.t, err) {
		more, err = c.Prune(c.t.Context(), c.time(), store.Retention{Windows: 14 * day, Rollups: 397 * day})
	}
}

func TestNothingCountsTwiceAfterItsWindowIsGone(t *testing.T) {
	c, cam := start(t), camera{site: "s", device: "cam"}
	night := cam.windows(0, strings.Repeat(".", 100)+"bbbSb"+strings.Repeat(".", 100))
	c.now = at(300)
	c.add(night...)
	c.prune(20 * day)
	require.Empty(t, c.history(cam, always, store.ByWindow).Points)
	before := c.report(rankingOf(always))
	require.EqualValues(t, 205*60, before.Streams[0].SampleCount)

	require.Equal(t, store.Outcomes{Repeats: 205}, c.add(night...))
	require.Equal(t, before, c.report(rankingOf(always)))
	late := marshal(cam.result(102, 7, 0, 0))
	require.Equal(t, store.Outcomes{Results: 1, Repeats: 1}, c.add(late, late))
	c.prune(time.Hour)
	require.Equal(t, store.Outcomes{Repeats: 1}, c.add(late))
	c.requireIncidents("degraded s cam 100-105")

	widened := c.report(rankingOf(timeline.Period{From: at(60), To: at(70)}))
	require.Equal(t, []int64{at(50), at(110), 3607}, []int64{widened.From, widened.To, widened.Streams[0].SampleCount})
	require.Equal(t, store.ByHour, c.history(cam, timeline.Period{From: at(60), To: at(70)}, "").Step)

	c.prune(380 * day)
	require.Equal(t, store.Outcomes{Expired: 205}, c.add(night...))
	require.Empty(t, c.report(rankingOf(always)).Streams)
	c.requireIncidents()
}

func TestAnIncidentOutlastsTheWindowsThatOpenedIt(t *testing.T) {
	c, cam := start(t), camera{site: "s", device: "cam"}
	c.now = at(300)
	c.add(cam.windows(0, "S"+strings.Repeat("b   ", 70))...)
	c.prune(14*day - 2*time.Hour)
	c.add(append(cam.windows(281, "b"), marshal(cam.result(201, 60, 0, 0)))...)
	c.requireIncidents("degraded s cam 0-282")
	require.Equal(t, 50.0, *c.incidents()[0].LostRateMax)
}

func TestUnreadableMessagesAreSetAsideAndTheRestStored(t *testing.T) {
	c, cam := start(t), camera{site: "s", device: "cam"}
	good := marshal(cam.result(0, 60, 0, 0))
	junk := []string{"", "\xff\x00", "[]", `{"id":"x"}`, strings.Repeat("x", 1<<20)}
	for old, wrong := range map[string]string{
		`"sampleCount":60`: `"sampleCount":3000000000`, `"lostRate":0`: `"lostRate":null`, `"cam"`: `"` + strings.Repeat("é", 2000) + `"`,
		fmt.Sprint(`"windowEnd":`, at(1)): `"windowEnd":4000000000000`, `"severeCount":0`: `"severeCount":-9000000000`,
	} {
		junk = append(junk, strings.Replace(good, old, wrong, 1))
	}
	require.Equal(t, store.Outcomes{Results: 1, Unreadable: 10}, c.add(append(junk, good)...))
	require.Equal(t, store.Outcomes{Repeats: 10}, c.add(junk...))
	health, err := c.Health(t.Context())
	require.NoError(t, err)
	require.EqualValues(t, 10, health.Unreadable)
}

func TestNamesStayText(t *testing.T) {
	c := start(t)
	c.now = at(100)
	names := []string{"a\x00", "a\x010", "a", "A", "'; DROP TABLE results; --", "NEVER", "$1", "007", "7", "7.0", "东门", strings.Repeat("\x01", 256)}
	for _, name := range names {
		cam := camera{name, name, name}
		c.add(append(cam.windows(0, "S"), cam.event(telemetry.EventListed, t0, 0), beat(name, c.now, name))...)
		q := rankingOf(always)
		q.Site, q.Unit = name, name
		row := c.report(q).Streams[0]
		require.Equal(t, []string{name, name, "The " + name}, []string{row.Site, row.DeviceNum, row.Name})
		require.EqualValues(t, 60, row.SampleCount)
		require.Equal(t, name, c.history(cam, always, "").Incidents[0].UnitID)
	}
	require.Len(t, c.sites(), len(names))
}

func TestHistoryCombinesResultsByWindowHourAndDay(t *testing.T) {
	c, cam := start(t), camera{"s", "cam", "u"}
	c.now = at(200)
	first, late := cam.result(0, 45, 0, 0), cam.result(0, 0, 15, 8)
	first.Extras = map[string]telemetry.ExtraSummary{"fps": {Mean: 25, Min: 24, Max: 26, Count: 45}}
	late.Extras = map[string]telemetry.ExtraSummary{"fps": {Mean: 5, Min: 1, Max: 9, Count: 15}}
	c.add(slices.Concat([]string{marshal(late), marshal(first)}, cam.windows(49, "S."), cam.windows(120, "."), camera{"s", "other", "u"}.windows(0, "SSS"))...)

	h := c.history(cam, always, "")
	require.Equal(t, store.ByWindow, h.Step)
	require.Len(t, h.Points, 4)
	require.JSONEq(t, fmt.Sprintf(`{"start":%d,"end":%d,"lostRate":2,"lostRateMax":8,"sampleCount":60,"degradedCount":15,"severeCount":0,"degradedSeconds":15,
		"coverage":100,"extras":{"fps":{"mean":20,"min":1,"max":26,"count":60}}}`, t0, at(1)), marshal(h.Points[0]))
	require.Equal(t, "degraded s u cam 49-50", brief(h.Incidents[0]))
	for step, want := range map[store.Step][][4]float64{
		store.ByHour: {{-10, 13.5, 120, 3.33}, {50, 0, 60, 1.67}, {110, 0, 60, 1.67}}, store.ByDay: {{-1330, 9, 180, 0.21}, {110, 0, 60, 0.07}},
	} {
		var got [][4]float64
		for _, p := range c.history(cam, always, step).Points {
			got = append(got, [4]float64{float64((p.Start - t0) / minute), p.LostRate, float64(p.SampleCount), p.Coverage})
		}
		require.Equal(t, want, got)
	}
	_, err := c.History(t.Context(), c.time(), store.HistoryQuery{Site: "s", Stream: telemetry.Stream{DeviceNum: "none", ChannelNum: "1"}})
	require.ErrorIs(t, err, store.ErrNotFound)
}

func TestHeatMapPutsTheWorstFirstAndAUnitTogether(t *testing.T) {
	c := start(t)
	c.now = at(3000)
	for cam, drawing := range map[camera]string{{"s", "a", "u"}: "SSSb.", {"s", "b", "v"}: "SS  .", {"s", "c", "u"}: ".aS..", {"t", "d", "u"}: "....b"} {
		c.add(cam.windows(0, drawing)...)
	}
	draw := func(minutes, offset, limit int) (rows []string) {
		m, err := c.HeatMap(t.Context(), c.time(), rankingOf(timeline.Period{From: t0, To: at(minutes)}), offset, limit)
		require.NoError(t, err)
		require.Equal(t, 4, m.Total)
		for _, row := range m.Rows {
			rows = append(rows, fmt.Sprint(row.DeviceNum, " ", m.StepMs/minute, " ", strings.TrimRight(row.Cells, " ")))
		}
		return rows
	}
	require.Equal(t, []string{"a 1 33320", "c 1 01300", "b 1 33  0", "d 1 00002"}, draw(5, 0, 10))
	require.Equal(t, []string{"c 10 2", "d 10 1"}, draw(1200, 2, 2))
	require.Empty(t, draw(5, 9, 2))
}
