package web_test

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/health"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/window"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

type streamPage struct {
	Total   int
	Streams []struct {
		window.StreamState
		Problem string
	}
}

func (s *site) streams(query string) streamPage { return getJSON[streamPage](s, "/api/streams?"+query) }

func (p streamPage) devices() (devices []string) {
	for _, s := range p.Streams {
		devices = append(devices, s.DeviceNum)
	}
	return devices
}

func TestStreamsAreSortedSearchedAndPaged(t *testing.T) {
	t.Parallel()
	s := start(t, nil)
	const odd = "Gate/<b>&大门%"
	noClock := sample(odd, 7, 0)
	noClock.Timestamp = 0
	s.add(sample("cam-10", 30, -time.Hour-2*time.Second), sample("cam-10", 10, -time.Hour), sample("cam-2", 0.5, 0), sample("cam-1", 2, 5*time.Minute), noClock)
	s.untilStatus("every window has closed", func(s health.Status) bool { return s.Delivered == 5 })

	for query, want := range map[string][]string{
		"":                             {"cam-10", odd, "cam-1", "cam-2"},
		"sort=name":                    {odd, "cam-1", "cam-2", "cam-10"},
		"sort=clock":                   {"cam-10", "cam-1", "cam-2", odd},
		"offset=1&limit=2":             {odd, "cam-1"},
		"offset=9223372036854775807":   nil,
		"q=+CAM-1":                     {"cam-10", "cam-1"},
		"q=cam-1/1":                    {"cam-1"},
		"q=" + url.QueryEscape("&大门%"): {odd},
		"q=.*":                         nil,
		"state=silent":                 nil,
	} {
		require.Equal(t, want, s.streams(query).devices(), query)
	}
	require.Equal(t, 3, s.streams("q=cam&limit=1").Total)
	require.Contains(t, s.get("/api/streams?q=none").body, `"streams":[]`)

	worst := s.streams("").Streams
	require.Equal(t, []float32{30, 10}, worst[0].Recent)
	require.EqualValues(t, 20, worst[0].RecentMean)
	require.InDelta(t, -time.Hour.Milliseconds(), *worst[0].ClockOffset, 60_000)
	require.Nil(t, worst[1].ClockOffset)
	require.InDelta(t, 300_000, *worst[2].ClockOffset, 60_000)

	for query, named := range map[string]string{
		"limit=0": "limit", "limit=1001": "limit", "offset=-1": "offset", "offset=x": "offset",
		"sort=best": `"best"`, "state=on": `"on"`, "page=2": `"page"`, "q=%zz": "%zz",
	} {
		refused := s.get("/api/streams?" + query)
		require.Equal(t, http.StatusBadRequest, refused.code, query)
		require.Contains(t, refused.body, named)
	}
}

func TestASilentStreamIsListedApart(t *testing.T) {
	t.Parallel()
	s := start(t, func(_ *site, cfg *settings.Gateway) { cfg.SilentAfter = 3 * time.Second })
	s.add(sample("gone", 90, 0))
	s.keepSending("here", 1)
	status := s.untilStatus("one of two is silent", func(s health.Status) bool {
		return s.Streams != nil && *s.Streams == health.StreamCounts{Total: 2, Silent: 1}
	})
	require.Contains(t, status.Notes[0].What, "silent: 1 of 2")
	s.until("the list agrees", func() bool { return s.streams("state=silent").Total == 1 })
	require.Equal(t, []string{"gone"}, s.streams("state=silent").devices())
	require.Equal(t, []string{"here", "gone"}, s.streams("").devices(), "old loss does not rank among the worst")
	require.Equal(t, []string{"gone", "here"}, s.streams("sort=silent").devices())
}

func TestAStreamsFiguresAgreeWithItsResults(t *testing.T) {
	t.Parallel()
	s := start(t, func(_ *site, cfg *settings.Gateway) { cfg.Timestamps = telemetry.DeviceTimestamps })
	base, results := time.Now().Truncate(time.Second).UnixMilli(), uint64(0)
	send := func(device string, ms int64, losses ...float64) {
		var samples []reading
		for i, loss := range losses {
			samples = append(samples, reading{device, "1", loss, base + ms + int64(i)})
		}
		s.add(samples...)
		results++
		s.untilStatus("its window has closed", func(s health.Status) bool { return s.Delivered == results })
	}
	type history struct {
		window.StreamState
		Points []window.Point
	}
	of := func(device string) history { return getJSON[history](s, "/api/history?deviceNum="+device) }

	send("uneven", -9000, 0, 0, 0, 0, 0)
	send("uneven", -8000, 100)
	require.Equal(t, 16.67, of("uneven").RecentMean)

	send("late", -9000, 0)
	send("late", -8990, 80, 80, 80, 80)
	require.Equal(t, []window.Point{{Start: base - 9000, End: base - 8000, LostRate: 64, LostRateMax: new(80.0), SampleCount: 5}}, of("late").Points)

	var healthy []reading
	for second := range int64(30) {
		healthy = append(healthy, reading{"stepped", "1", 0.1, base - 1000*second})
	}
	s.add(healthy...)
	results += 30
	s.untilStatus("those have closed", func(s health.Status) bool { return s.Delivered == results })
	send("stepped", -3_600_000, 50)
	stepped := of("stepped")
	require.EqualValues(t, 50, stepped.Recent[29])
	require.Equal(t, base-3_600_000, stepped.Points[0].Start)
	require.Equal(t, http.StatusNotFound, s.get("/api/history?deviceNum=none").code)
}

func TestAStreamThatSaysNotMeasuredIsNotADeadOne(t *testing.T) {
	t.Parallel()
	s := start(t, nil)
	s.publish("quality/cam/1", `{"lostRate":"N/A"}`)
	s.until("it is listed with its reason", func() bool { return s.streams("state=unmeasured").Total == 1 })
	require.Zero(t, s.streams("state=active").Total)
	s.publish("quality/cam/1", `{"lostRate":1}`, `{"lostRate":null}`)
	s.until("one such sample among others changes nothing", func() bool { return s.streams("state=active").Total == 1 })
}
