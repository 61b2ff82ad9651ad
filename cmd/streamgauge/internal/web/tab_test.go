//go:build browser

package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/browser"
)

const (
	zone, zoneName = "Asia/Kolkata", "GMT+5:30"
	markup         = `<img src=x onerror="document.title='run'"><b>`
)

// clock is a time as a tab shows it.
func clock(t time.Time) string { return t.In(time.FixedZone(zone, 19_800)).Format("15:04") }

// tab is a page in a Chromium of its own. Its zone is half an hour off the whole hours.
type tab struct {
	*rod.Page
	t *testing.T

	mu sync.Mutex
	// faults are script errors and breaches of the content policy.
	faults []string
}

func openTab(t *testing.T, address string) *tab {
	p := &tab{Page: browser.Start(t).MustPage(), t: t}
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
	require.NoError(t, proto.EmulationSetTimezoneOverride{TimezoneID: zone}.Call(p))
	require.NoError(t, proto.EmulationSetLocaleOverride{Locale: "en-US"}.Call(p))
	p.MustNavigate(address).MustWaitLoad()
	return p
}

// shows waits until an element's text holds want.
func (p *tab) shows(selector, want string) {
	p.t.Helper()
	var text string
	testenv.Poll(testenv.Patience, 50*time.Millisecond, func() bool {
		text = p.MustEval(`s => document.querySelector(s)?.textContent ?? ""`, selector).Str()
		return strings.Contains(text, want)
	})
	require.Contains(p.t, text, want, selector)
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

// follow clicks the link that has a text, and waits for its page.
func (p *tab) follow(selector, text string) {
	p.t.Helper()
	p.shows(selector, text)
	loaded := p.MustWaitNavigation()
	p.MustElementR(selector+" a", text).MustClick()
	loaded()
}

func (p *tab) requireFits() {
	p.t.Helper()
	for _, width := range []int{320, 700, 1280} {
		p.MustSetViewport(width, 800, 1, false)
		testenv.Eventually(p.t, fmt.Sprint("nothing overflows ", width, " pixels"), func() bool {
			return p.MustEval(`() => document.documentElement.scrollWidth`).Int() <= width
		})
	}
}

// tap touches a chart at a share of its width.
func (p *tab) tap(chart string, share float64) {
	area := p.MustElement(chart + " .u-over").MustScrollIntoView().MustShape().Box()
	p.Touch.MustTap(area.X+share*area.Width, area.Y+area.Height/2)
}

// proxy serves a server under a prefix. While answer is set, it gives that status and a page of its own instead.
type proxy struct {
	URL    string
	answer atomic.Int64
}

func startProxy(t *testing.T, addr string) *proxy {
	p, forward := new(proxy), http.StripPrefix("/a/prefix", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: addr}))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status := p.answer.Load(); status != 0 {
			w.WriteHeader(int(status))
			fmt.Fprint(w, "<html><body>nginx</body></html>")
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p.URL = server.URL + "/a/prefix/"
	return p
}

// requireHonestErrors has the proxy fail in each way. After a 401 the browser has forgotten its password, so the page is opened again.
func (p *tab) requireHonestErrors(through *proxy, server, address string) {
	fail := func(status int64, selector, want string) {
		through.answer.Store(status)
		p.shows(selector, want)
		require.NotContains(p.t, p.MustElement("body").MustText(), "nginx")
		require.Equal(p.t, 1, p.count("body.stale"))
	}
	fail(http.StatusBadGateway, "#findings", "answered 502")
	fail(http.StatusOK, "#findings", "answered 200")
	through.answer.Store(0)
	testenv.Eventually(p.t, "it recovers", func() bool { return p.count("body.stale") == 0 })
	fail(http.StatusUnauthorized, "#summary", "The "+server+" wants its token.")
	through.answer.Store(0)
	p.MustNavigate(address).MustWaitLoad()
}
