//go:build browser

package web_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/camera"
)

func TestPageFollowsASiteAndKeepsTextAsText(t *testing.T) {
	t.Parallel()
	s := start(t, func(_ *site, cfg *settings.Gateway) {
		cfg.Site, cfg.HTTPToken, cfg.SilentAfter = "<b>edge</b>", "s3cret", 3*time.Second
	})
	p := openTab(t, strings.Replace(s.url, "//", "//anyone:s3cret@", 1))
	p.shows("#summary", "Nothing is measured.")
	p.shows("#findings", "the site has no stream")
	p.shows("#site", "<b>edge</b>")
	p.shows("#active nav", "No stream is sending.")
	p.shows("#rejects", "Nothing has been rejected.")

	s.keepSending(markup, 25)
	s.keepSending("cam\u202e1"+strings.Repeat("W", 100), 0.5)
	s.add(sample("gone"+markup, 2, 0))
	s.publish("quality/<b>/1", markup, `{"lostRate":250}`)
	p.shows("#active tbody tr", markup+"/1")
	p.shows("#active tbody tr", "25.00 %")
	p.shows("#active tbody", `cam\u{202e}1`)
	p.shows("#silent tbody", "gone"+markup)
	p.shows("#rejects", markup)
	require.Positive(t, p.count("#active tr:first-child rect.bad"))
	require.Equal(t, 1, p.count("#silent rect.warn"))
	require.Zero(t, p.count("main img, b"))

	p.shows("#rejects", "250")
	p.MustElement("#reasons button").MustClick()
	testenv.Eventually(t, "one reason shows alone", func() bool { return p.count("#rejects li") == 1 })

	for _, width := range []int{320, 700, 1280} {
		p.MustSetViewport(width, 800, 1, false)
		require.LessOrEqual(t, p.MustEval(`() => document.documentElement.scrollWidth`).Int(), width, "nothing overflows")
		require.Greater(t, p.MustEval(`() => document.querySelector("#active svg").clientWidth`).Int(), 60, "the plot has room")
	}

	s.uplink.Cut()
	p.shows("#findings", "The uplink is down")
	p.shows("#cards", "the oldest")
	s.redis.Kill()
	p.shows("#summary", "Samples are not being taken.")
	p.shows("#active nav", "Out of date")
	s.redis.Start()
	s.uplink.Restore()
	p.shows("#summary", "All is well.")
	s.stop()
	p.shows("#summary", "The gateway does not answer.")
	p.requireNoFaults()
}

func TestPageOfTenThousandStreamsBehindAProxy(t *testing.T) {
	t.Parallel()
	s := start(t, func(_ *site, cfg *settings.Gateway) { cfg.Window, cfg.SampleInterval = time.Hour, time.Minute })
	samples := make([]reading, 10_000)
	for i := range samples {
		samples[i] = sample(fmt.Sprint("cam-", i), 1, 0)
	}
	samples[77] = sample("cam-77", 1, -200*time.Minute)
	for batch := range slices.Chunk(samples, 500) {
		s.add(batch...)
	}

	through := startProxy(t, s.HTTP.Addr())
	p := openTab(t, through.URL)
	p.shows("#active nav", "1–10 of 10,000")
	require.Less(t, p.count("*"), 500)
	p.MustElementR("#active button", "Next").MustClick()
	p.shows("#active tbody tr", "cam-10/1")
	p.MustElement("#order").MustSelect("By clock error")
	p.shows("#active tbody tr", "3 h behind")
	p.MustElement("#search").MustInput("CAM-9876")
	p.shows("#active nav", "1–1 of 1")
	p.shows("#active tbody", "cam-9876/1")
	p.shows("#silent nav", "No stream matches.")

	p.MustReload().MustWaitLoad()
	p.shows("#active nav", "1–1 of 1")
	require.Equal(t, "clock CAM-9876", p.MustEval(`() => order.value + " " + search.value`).Str())
	p.follow("#active", "cam-9876")
	p.shows("#stream-facts", "Latest sample1.00 %")
	p.follow("#stream", "All streams")
	p.shows("#active nav", "1–1 of 1")
	p.requireHonestErrors(through, "gateway", through.URL)
	p.requireNoFaults()
}

func TestPageNamesCamerasAndSaysWhyOneIsNotMeasured(t *testing.T) {
	t.Parallel()
	recorder, list := testenv.StartCamera(t, camera.Config{Streams: map[string]camera.Stream{"a": {}}}), filepath.Join(t.TempDir(), "cameras.csv")
	rows := "deviceNum,name,unitId,url\ngate,<b>Front gate,<b>north," + recorder.URL("a") + "\nroof,Roof,," + recorder.URL("b")
	require.NoError(t, os.WriteFile(list, []byte(rows), 0o600))
	p := openTab(t, start(t, func(_ *site, cfg *settings.Gateway) { cfg.CameraList, cfg.SilentAfter = list, 3*time.Second }).url)
	p.shows("#active tbody", "<b>Front gate <b>north")
	p.shows("#unmeasured tbody", "no such stream")
	p.shows("#silent tbody", "never heard")
	require.Zero(t, p.count("b"))
	p.MustSetViewport(320, 800, 1, false)
	require.LessOrEqual(t, p.MustEval(`() => document.documentElement.scrollWidth`).Int(), 320, "nothing overflows")
	p.MustElement("#search").MustInput("front")
	p.shows("#silent nav", "No stream matches.")
	testenv.Eventually(t, "an empty table is hidden", func() bool { return !p.MustElement("#unmeasured").MustVisible() })
	p.requireNoFaults()
}

func TestPageOfAnEmptySiteGivesACommandWhoseSampleShowsAtOnce(t *testing.T) {
	t.Parallel()
	s := start(t, func(_ *site, cfg *settings.Gateway) {
		cfg.Window, cfg.SilentAfter, cfg.TopicPattern = time.Hour, 8*time.Second, "it's/{unitId}/+/{deviceNum}/loss"
	})
	p := openTab(t, s.url)
	p.shows("#topic", "it's/+/+/+/loss")
	p.shows("#start", "--cameras cameras.csv")
	p.requireFits()
	testenv.Program(t, "mosquitto_pub")
	require.NoError(t, exec.Command("sh", "-c", p.MustElement("#command").MustText()).Run())
	p.shows("#lists", "1.00 %")
	p.shows("#silent tbody", "1.00 %")
	require.False(t, p.MustElement("#start").MustVisible())
	p.requireNoFaults()
}

func TestPageOfAStreamTellsWhenAndHowBadByKeyboardAndTouch(t *testing.T) {
	t.Parallel()
	s, began := start(t, nil), time.Now().Truncate(time.Minute).Add(-time.Hour)
	var samples []reading
	for second, loss := range map[int]float64{0: 0, 1: 0, 5: 30, 6: 64} {
		samples = append(samples, reading{markup, "1", loss, began.UnixMilli() + int64(second)*1000}, reading{markup, "1", 0, began.UnixMilli() + int64(second)*1000 + 500})
	}
	s.add(samples...)
	p := openTab(t, s.url)
	p.follow("#active", "img")
	p.shows("#stream-story", "Loss began")
	p.shows("#stream-story", clock(began)+":05 "+zoneName)
	p.shows("#stream-facts", "Mean loss11.75 %Peak64.00 %")
	require.Zero(t, p.count("main img, b"))

	p.MustElement(".plot-area").MustFocus()
	p.Keyboard.MustType(input.Home, input.ArrowRight, input.ArrowRight)
	p.shows(".readout", ":05 "+zoneName+": no data")
	p.Keyboard.MustType(input.ArrowRight)
	p.shows(".readout", "mean 15.00 %, peak 30.00 %, 2 samples")
	p.tap("#stream-chart", 0.001)
	p.shows(".readout", "mean 0.00 %")
	p.requireFits()
	p.requireNoFaults()
}

func TestPageNeverShowsWhatIsOldAsCurrent(t *testing.T) {
	t.Parallel()
	s := start(t, func(_ *site, cfg *settings.Gateway) {
		cfg.SilentAfter, cfg.SampleInterval = 30*time.Second, time.Second/4
	})
	p := openTab(t, s.url)
	s.add(sample("stopped", 2, -90*time.Second))
	p.shows("#active tbody", "s ago")
	require.Equal(t, 1, p.count("#active tr.stale"))
	require.NotContains(t, p.MustElement("#active tbody").MustText(), "behind")

	s.publish("quality/blind/1", `{"lostRate":null}`)
	p.shows("#unmeasured tbody", "says that its loss is not measured")

	// It returns to the front, and its first answers are slow.
	require.Equal(t, 5, p.MustEval(`() => {
		const fetchNow = fetch, held = new Promise((resolve) => (window.release = resolve));
		window.fetch = (...args) => held.then(() => fetchNow(...args));
		document.dispatchEvent(new Event("visibilitychange"));
		return document.querySelectorAll(".old").length;
	}`).Int())
	p.MustEval(`() => release()`)
	testenv.Eventually(t, "it is fresh again", func() bool { return p.count(".old") == 0 })
	p.requireNoFaults()
}

func TestPageGroupsRejectsBySenderAndFindsThem(t *testing.T) {
	t.Parallel()
	s := start(t, nil)
	s.publish("quality/quiet-one/1", `{"lostRate":250}`)
	for i := range 15 {
		s.publish(fmt.Sprintf("quality/other-%d/1", i), `{"lostRate":250}`)
	}
	s.publish("quality/noisy/1", slices.Repeat([]string{`{"lostRate":250}`}, 300)...)
	p := openTab(t, s.url+"/?reason=bad_lost_rate")
	p.shows("#rejects li", "noisy300 ×")
	p.shows("#rejects", "And 5 more")
	p.MustElement("#search").MustInput("QUIET")
	p.shows("#rejects li", "quiet-one1 ×")
	p.requireFits()
	p.requireNoFaults()
}
