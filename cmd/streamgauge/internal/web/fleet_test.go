//go:build browser

package web_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/centreserver"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/reporter/centre/notify"
	"github.com/streamgauge/streamgauge/reporter/centre/store"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/night"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// centre is a whole one in this process.
type centre struct {
	*centreserver.Server
	t    *testing.T
	stop func()
}

func startCentre(t *testing.T, change func(*settings.Centre)) *centre {
	cfg, err := settings.Defaults[settings.Centre]()
	require.NoError(t, err)
	cfg.DataDir, cfg.NATSListen, cfg.NATSWSListen, cfg.HTTPListen = t.TempDir(), "127.0.0.1:0", "127.0.0.1:0", "127.0.0.1:0"
	change(&cfg)
	c := &centre{t: t}
	c.Server, err = centreserver.New(&cfg, "1.2.3", zerolog.Nop())
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- c.Run(ctx) }()
	c.stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(t, <-stopped)
	})
	t.Cleanup(c.stop)
	testenv.Eventually(t, "the centre has a clock", func() bool { h, _ := c.Store.Health(ctx); return h.Clock > 0 })
	return c
}

func (c *centre) add(messages ...night.Message) {
	var read []store.Message
	for _, m := range messages {
		read = append(read, store.Read(m.Body, 0))
	}
	_, err := c.Store.Add(c.t.Context(), time.Now(), read)
	require.NoError(c.t, err)
}

func message[T any](record T) night.Message {
	body, _ := json.Marshal(record)
	return night.Message{Body: body}
}

// row returns the text of the first element that has some text in it.
func (p *tab) row(selector, text string) string {
	p.t.Helper()
	p.shows("main", text)
	return p.MustElementR(selector, text).MustText()
}

func TestFleetPageShowsEachFaultOfTheNightWithinTwoClicks(t *testing.T) {
	t.Parallel()
	hook := testenv.StartWebhook(t)
	c := startCentre(t, func(cfg *settings.Centre) { cfg.Notify = []string{hook.URL} })
	p, n := openTab(t, c.Wording.BaseURL), night.Until(time.Now())
	p.shows("#summary", "No site is reporting")
	c.add(n.Before()...)
	n = night.Until(time.Now())
	c.add(n.Messages(time.Now())...)
	require.Regexp(t, "open since.*"+clock(n.Start)+" GMT\\+5:30", p.row("#incidents tr", "Silent: Cellar"))
	require.Contains(t, p.row("#incidents tr", "Bad video: Staff car park"), clock(n.Worsened))
	require.Equal(t, 3, p.count("#sites tbody tr"))
	p.requireFits()

	p.follow("#incidents", "Staff car park")
	p.shows("#trend-story", "Getting worse")
	p.shows("#loss .readout", clock(n.Worsened))
	p.MustElement("#loss .plot-area").MustFocus()
	p.Keyboard.MustType(input.ArrowRight)
	p.shows("#loss .readout", clock(n.Worsened.Add(2*time.Minute)))
	p.shows("#loss .readout", "6 of 60 samples degraded")
	p.tap("#days", 0.01)
	p.shows("#days .readout", "no data")
	p.requireFits()

	p.follow("#views", "Last night")
	between := func(from, to time.Time) string { return clock(from) + ".*" + clock(to) + " GMT" }
	require.Regexp(t, between(n.SwitchFault, n.SwitchFixed), p.row("#incidents tr", "4 cameras of switch-a"))
	require.Regexp(t, between(n.UplinkCut, n.UplinkBack), p.row("#incidents tr", "Site unheard"))
	require.Equal(t, 4, p.count("#incidents tbody tr"), "a unit's cameras have no rows of their own")
	require.Equal(t, 4, p.MustElementR(".group", "switch-a").MustEval(`() => this.querySelectorAll("a.strip:has(rect.bad)").length`).Int())
	require.Equal(t, 4, p.count("a.strip:has(rect.bad)"))
	require.Regexp(t, "^Site unheard, .*"+between(n.UplinkCut, n.UplinkBack), p.MustElementR(".group", "east").MustElement(".outages a").MustProperty("title").Str())
	require.Equal(t, 1, p.count(".group .outages a"))
	require.Contains(t, p.MustElement("a.strip:not(:has(rect.ground))").MustText(), "Cellar", "no data is not no loss")
	p.requireFits()

	p.follow("#incidents", "switch-a")
	p.shows("#map nav", "1–4 of 4")
	p.shows("#incidents tr[aria-current]", "4 cameras")

	var link string
	testenv.Eventually(t, "the worsening camera is notified", func() bool {
		for _, body := range hook.Bodies() {
			var m notify.Message
			if require.NoError(t, json.Unmarshal([]byte(body), &m)); m.Incident != nil && m.DeviceNum == "car-park" {
				link = m.Link
			}
		}
		return link != ""
	})
	p.MustNavigate(link)
	p.shows("#incidents tr[aria-current]", "Bad video: Staff car park")
	p.requireNoFaults()
}

func TestFleetPageKeepsTextAsTextAndItsFiltersInTheAddress(t *testing.T) {
	t.Parallel()
	c := startCentre(t, func(cfg *settings.Centre) { cfg.HTTPToken = "s3cret" })
	through := startProxy(t, c.HTTP.Addr())
	address := strings.Replace(through.URL, "//", "//anyone:s3cret@", 1)
	p := openTab(t, address)
	p.shows("#incidents nav", "None is open.")
	require.Contains(t, p.MustElement("#start").MustText(), "streamgauge centre site add NAME")

	now, site := time.Now().Truncate(time.Minute).UnixMilli(), "s&view=x#"+markup
	for i := range 45 {
		stream, label := telemetry.Stream{DeviceNum: fmt.Sprint("d", i, markup), ChannelNum: "1"}, telemetry.Label{Name: fmt.Sprint("=cam-", i, markup), UnitID: "u" + markup}
		r := telemetry.Result{
			ID: "r", Site: site, Stream: stream, UnitID: label.UnitID, WindowStart: now - 60_000, WindowEnd: now, SampleCount: 60, ExpectedCount: 60,
			Extras: map[string]telemetry.ExtraSummary{markup: {Mean: 25, Min: 24, Max: 26, Count: 60}},
		}
		if i == 44 {
			r.LostRate, r.LostRateMax, r.DegradedCount, r.SevereCount = 50, 70, 60, 60
		}
		c.add(message(r), message(telemetry.NewListEvent(site, telemetry.EventListed, stream, label, now)))
	}
	c.add(message(telemetry.NewHeartbeat(site, time.Now().UnixMilli(), telemetry.Heartbeat{Streams: 45, Backlog: 1234, Problems: []string{"Full " + markup}})))
	require.Regexp(t, `(?s)has a problem.*Full <img.*1,234`, p.row("#sites tbody tr", "has a problem"))
	require.False(t, p.MustElement("#start").MustVisible())
	download := func() string {
		return p.MustEval(`async () => (await fetch(new URL(document.querySelector("#export").getAttribute("href"), location.origin + location.pathname))).text()`).Str()
	}
	check := func() {
		require.Zero(t, p.count("main img, b"))
		require.Contains(t, download(), `"'=cam-44<img`)
		p.requireFits()
	}
	check()

	p.follow("#sites", "view=x")
	p.shows("#map nav", "1–40 of 45")
	p.shows("a.strip", "=cam-44"+markup)
	check()
	p.MustElementR("#map button", "Next").MustClick()
	p.shows("#map nav", "41–45 of 45")
	p.MustElement("#period").MustSelect("Last 7 days")
	p.MustElement("#search").MustInput("CAM-4")
	p.shows("#map nav", "1–6 of 6")
	p.MustReload().MustWaitLoad()
	p.shows("#map nav", "1–6 of 6")
	require.Equal(t, "7d CAM-4 "+site, p.MustEval(`() => [period.value, search.value, site.value].join(" ")`).Str())

	p.follow("#strips", "cam-44")
	p.shows("#camera-facts", "Mean loss50.00 %Peak70.00 %")
	p.shows("#extras h2", markup)
	check()

	p.requireHonestErrors(through, "centre", address)
	p.shows("#sites", "has a problem")
	c.stop()
	p.shows("#summary", "The centre does not answer.")
	require.True(t, p.MustElement("#summary").MustVisible())
	p.requireNoFaults()
}
