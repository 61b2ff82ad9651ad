package web_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/health"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/web"
	"github.com/streamgauge/streamgauge/testenv"
)

var (
	open    = []string{"/healthz", "/readyz"}
	guarded = []string{"/", "/main.js", "/metrics", "/api/status", "/api/streams", "/api/rejects"}
)

func (s *site) requireCode(code int, paths []string, change func(*http.Request)) {
	s.t.Helper()
	for _, path := range paths {
		require.Equal(s.t, code, s.ask(http.MethodGet, path, change).code, path)
	}
}

func host(name string) func(*http.Request) { return func(r *http.Request) { r.Host = name } }

func TestLoopbackAnswersOnlyLocalNamesAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := start(t, nil)
	for _, name := range []string{"127.0.0.1", "localhost:8080", "LOCALHOST.", "[::1]:9480"} {
		s.requireCode(http.StatusOK, guarded, host(name))
	}
	for _, name := range []string{"other.example", "localhost.other.example:9480", "127.0.0.1.other.example"} {
		s.requireCode(http.StatusForbidden, guarded, host(name))
		s.requireCode(http.StatusOK, open, host(name))
	}
	for _, path := range append(guarded, open...) {
		for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
			require.Equal(t, http.StatusMethodNotAllowed, s.ask(method, path, nil).code, "%s %s", method, path)
		}
	}
	s.requireCode(http.StatusNotFound, []string{"/api/nothing", "/debug/pprof/"}, nil)
	require.Contains(t, s.get("/").header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';")
}

func TestOffLoopbackWithNoTokenServesOnlyProbes(t *testing.T) {
	t.Parallel()
	s := start(t, func(_ *site, cfg *settings.Gateway) { cfg.HTTPListen = "0.0.0.0:0" })
	s.requireCode(http.StatusOK, open, nil)
	s.requireCode(http.StatusForbidden, guarded, nil)
	s.requireCode(http.StatusForbidden, guarded, bearer(""))
	require.Contains(t, s.get("/").body, "--http-token-file")
}

func TestTokenIsAskedForOnAnyAddress(t *testing.T) {
	t.Parallel()
	for _, listen := range []string{"0.0.0.0:0", "127.0.0.1:0"} {
		s := start(t, func(_ *site, cfg *settings.Gateway) { cfg.HTTPListen, cfg.HTTPToken = listen, "open:sesame " })
		password := func(p string) func(*http.Request) {
			return func(r *http.Request) { r.Host = "edge-7.example"; r.SetBasicAuth("anyone", p) }
		}
		s.requireCode(http.StatusOK, open, nil)
		s.requireCode(http.StatusOK, guarded, bearer("open:sesame"))
		s.requireCode(http.StatusOK, guarded, password("open:sesame"))
		for _, wrong := range []func(*http.Request){nil, bearer(""), bearer("open"), bearer("OPEN:SESAME"), password(""), password("open:sesame2")} {
			s.requireCode(http.StatusUnauthorized, guarded, wrong)
		}
		require.Contains(t, s.ask(http.MethodGet, "/", nil).header.Get("WWW-Authenticate"), "Basic")
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	t.Parallel()
	for _, listen := range []string{"", "9480", "127.0.0.1:99999"} {
		_, err := web.Listen(listen, nil)
		require.ErrorContains(t, err, `--http-listen "`+listen+`"`)
	}
	for _, token := range []string{" ", "two\nlines"} {
		_, err := settings.HTTPAccess{HTTPToken: token}.Token(nil)
		require.ErrorContains(t, err, "--http-token")
	}
}

func TestNoSecretIsShownWhileEveryLinkFails(t *testing.T) {
	t.Parallel()
	s := launch(t, func(s *site, cfg *settings.Gateway) {
		require.NoError(t, s.redis.Client(t).ConfigSet(t.Context(), "requirepass", "another").Err())
		s.uplink.Cut()
		cfg.HTTPToken, cfg.RedisURL, cfg.NATSURL = "s3cret-1", "redis://:s3cret-2@"+s.redis.Addr, "nats://s3cret-3@"+s.uplink.Addr
		cfg.MQTTURL = "ws://edge:s3cret-4@" + testenv.FreeAddr(t) + "/mqtt?key=s3cret-5"
	})
	s.untilStatus("all three links have failed", func(s health.Status) bool { return len(s.Problems) == 3 })
	s.until("Redis has refused the password", func() bool { return strings.Contains(s.get("/readyz").body, "WRONGPASS") })
	for _, path := range append(guarded, open...) {
		require.NotContains(t, s.get(path).body, "s3cret", path)
	}
	require.Equal(t, "not ready: Redis cannot store samples\n", s.ask(http.MethodGet, "/readyz", nil).body, "a stranger is not told the cause")
}
