//go:build browser

package web_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/camera"
)

// tab is a page in a Chromium of its own, which can reach nothing but loopback.
type tab struct {
	*rod.Page
	t *testing.T

	mu sync.Mutex
	// faults are script errors and breaches of the content policy.
	faults []string
}

func openTab(t *testing.T, address string) *tab {
	profile := t.TempDir()
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--remote-debugging-port=0", "--user-data-dir=" + profile,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium will not start as root with it.
	}
	var portAndPath []string
	chromium := testenv.NewProcess(t, func() bool {
		text, _ := os.ReadFile(filepath.Join(profile, "DevToolsActivePort"))
		portAndPath = strings.Fields(string(text))
		return len(portAndPath) == 2
	}, testenv.Program(t, cmp.Or(os.Getenv("CHROMIUM"), "chromium")), args...)
	chromium.Start()

	browser := rod.New().ControlURL("ws://127.0.0.1:" + portAndPath[0] + portAndPath[1]).Timeout(5 * testenv.Patience).
		WithPanic(func(err any) { t.Fatal(err) }).MustConnect()
	t.Cleanup(func() {
		_ = browser.Close() // It may hang up before it answers.
		chromium.ExitCode()
	})
	p := &tab{Page: browser.MustPage(), t: t}
	fault := func(text string) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.faults = append(p.faults, text)
	}
	go p.EachEvent(
		func(e *proto.RuntimeExceptionThrown) { fault(e.ExceptionDetails.Exception.Description) },
		func(e *proto.LogEntryAdded) {
			if e.Entry.Source == proto.LogLogEntrySourceSecurity {
				fault(e.Entry.Text)
			}
		},
	)()
	p.MustNavigate(address).MustWaitLoad()
	return p
}

// shows waits until an element's text holds want.
func (p *tab) shows(selector, want string) {
	p.t.Helper()
	testenv.Eventually(p.t, fmt.Sprintf("%s shows %q", selector, want), func() bool {
		time.Sleep(50 * time.Millisecond)
		return strings.Contains(p.MustEval(`s => document.querySelector(s)?.textContent ?? ""`, selector).Str(), want)
	})
}

func (p *tab) count(selector string) int {
	return p.MustEval(`s => document.querySelectorAll(s).length`, selector).Int()
}

func (p *tab) requireNoFaults() {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	require.Empty(p.t, p.faults)
}

func TestPageFollowsASiteAndKeepsTextAsText(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror="document.title='run'"><b>`
	s := start(t, func(_ *site, cfg *settings.Gateway) {
		cfg.Site, cfg.HTTPToken, cfg.SilentAfter = "<b>edge</b>", "s3cret", 3*time.Second
	})
	p := openTab(t, strings.Replace(s.url, "//", "//anyone:s3cret@", 1))
	p.shows("#summary", "All is well.")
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
	require.Equal(t, 1, p.count("#rejects li"), "one reason alone")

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
	s := start(t, func(_ *site, cfg *settings.Gateway) { cfg.Window = time.Hour })
	samples := make([]reading, 10_000)
	for i := range samples {
		samples[i] = sample(fmt.Sprint("cam-", i), 1, 0)
	}
	samples[77] = sample("cam-77", 1, -200*time.Minute)
	for batch := range slices.Chunk(samples, 500) {
		s.add(batch...)
	}

	proxy := httptest.NewServer(http.StripPrefix("/edge-7", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.HTTP.Addr()})))
	t.Cleanup(proxy.Close)
	p := openTab(t, proxy.URL+"/edge-7/")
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
