package web_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/health"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

func TestEachOutcomeIsCountedAndRejectsAreListed(t *testing.T) {
	t.Parallel()
	s := start(t, nil)
	require.Subset(t, s.metrics(), map[string]float64{
		`streamgauge_samples_total{outcome="stored"}`:     0,
		`streamgauge_windows_closed_total{by="listener"}`: 0, `streamgauge_windows_closed_total{by="sweeper"}`: 0,
	}, "a series is there before its first count, so that rate() sees that count")

	good := fmt.Sprintf(`{"lostRate":2.5,"timestamp":%d}`, time.Now().UnixMilli())
	const unmeasured, bad = `{"lostRate":null}`, `{"lostRate":250}`
	s.publish("quality/cam1/1", good, good, good, unmeasured, unmeasured, unmeasured, bad, bad, bad, "<b>hello</b>")
	s.untilStatus("the result is delivered", func(s health.Status) bool { return s.Delivered == 1 })

	rejects := getJSON[ingest.Rejects](s, "/api/rejects")
	require.Len(t, rejects.Latest, 4)
	newest, older := rejects.Latest[0], rejects.Latest[1]
	require.Equal(t, []string{"quality/cam1/1", "<b>hello</b>"}, []string{newest.Topic, newest.Payload})
	require.Contains(t, newest.Client, "installer")
	require.WithinDuration(t, time.Now(), time.UnixMilli(newest.Time), 10*time.Minute)
	require.Contains(t, older.Cause, "250")
	require.EqualValues(t, 3, rejects.Counts[older.Reason])

	s.until("the closing is counted", func() bool { return s.metrics()["streamgauge_closing_delay_seconds_count"] == 1 })
	m := s.metrics()
	require.Subset(t, m, map[string]float64{
		`streamgauge_samples_total{outcome="stored"}`: 1, `streamgauge_samples_total{outcome="duplicate"}`: 2,
		`streamgauge_samples_total{outcome="unmeasured"}`: 3, `streamgauge_samples_total{outcome="rejected"}`: 4,
		`streamgauge_rejects_total{reason="` + older.Reason + `"}`: 3,
		`streamgauge_deliveries_total{outcome="delivered"}`:        1,
		`streamgauge_delivery_mode{mode="jetstream"}`:              1,
		`streamgauge_streams{state="active"}`:                      1,
		`streamgauge_build_info{version="1.2.3"}`:                  1,
	})
	require.EqualValues(t, 1, m[`streamgauge_windows_closed_total{by="listener"}`]+m[`streamgauge_windows_closed_total{by="sweeper"}`])
	require.Positive(t, m["go_goroutines"])
	require.Positive(t, m["process_cpu_seconds_total"])
	require.NotContains(t, s.get("/metrics").body, "cam1", "no series is a stream's")
}

func TestMetricsAreWellFormedAndAgreeWithTheAlertsAndTheManual(t *testing.T) {
	t.Parallel()
	s := start(t, func(_ *site, cfg *settings.Gateway) {
		cfg.MediaMTXURL, cfg.CamerasTLSCA = "http://"+testenv.FreeAddr(t), testenv.NewCA(t).File
	})
	s.add(sample("cam1", 1, 0))
	served := s.get("/metrics").body
	problems, err := promlint.New(strings.NewReader(served)).Lint()
	require.NoError(t, err)
	require.Empty(t, problems)

	read := func(path string) string {
		text, err := os.ReadFile(rig.Root(t, path))
		require.NoError(t, err)
		return string(text)
	}
	alerts, manual := read("deploy/alerts.yaml"), read("docs/operations.md")
	for _, name := range regexp.MustCompile(`streamgauge_\w+`).FindAllString(alerts+manual, -1) {
		require.Regexp(t, `\b`+name+`\b`, served)
	}
	for _, name := range regexp.MustCompile(`(?:# TYPE|alert:) ([sS]treamgauge\w+)`).FindAllStringSubmatch(served+alerts, -1) {
		require.Contains(t, manual, "`"+name[1])
	}
}
