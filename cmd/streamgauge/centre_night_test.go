package main_test

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/centreserver"
	"github.com/streamgauge/streamgauge/reporter/centre/ranking"
	"github.com/streamgauge/streamgauge/reporter/centre/store"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/night"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

func saved(t *testing.T, n night.Night, until time.Time) (path string) {
	var lines strings.Builder
	for _, m := range n.Messages(until) {
		fmt.Fprintf(&lines, "%s\n", m.Body)
	}
	return writeFile(t, lines.String())
}

func readDoc(t *testing.T, path string) string {
	text, err := os.ReadFile(rig.Root(t, path))
	require.NoError(t, err)
	return string(text)
}

func TestCentreExplainsANight(t *testing.T) {
	t.Parallel()
	hook := testenv.StartWebhook(t)
	cert := testenv.NewCA(t).Issue(t, "centre") // so that it has every metric
	c, n := startRealCentre(t, "--notify", hook.URL, "--nats-tls-cert", cert.CertFile, "--nats-tls-key", cert.KeyFile), night.Until(time.Now())
	end := n.Start.Add(night.Length)
	file := saved(t, n, end)
	require.Contains(t, c.command("import", file).succeeded(t), "6240 results and ")

	var found []string
	describe := func(kind, about string, from, to time.Time) string {
		return fmt.Sprint(kind, " ", about, " ", from.UnixMilli(), " ", max(to.UnixMilli(), 0))
	}
	for _, i := range ask[centreserver.Incidents](c, "/api/incidents").Incidents {
		if i.PartOf == nil {
			found = append(found, describe(string(i.Kind), i.Site+"/"+i.UnitID+"/"+i.Name, time.UnixMilli(i.Start), time.UnixMilli(*cmp.Or(i.End, new(int64)))))
		}
	}
	require.Equal(t, []string{
		describe("silent", "north/switch-b/Cellar", n.Start, time.Time{}), describe("site", "east//", n.UplinkCut, n.UplinkBack),
		describe("unit", "north/switch-a/", n.SwitchFault, n.SwitchFixed), describe("degraded", "south/nvr-1/Staff car park", n.Worsened, time.Time{}),
	}, found)
	require.Len(t, ask[centreserver.Incidents](c, fmt.Sprint("/api/incidents?site=north&from=", n.SwitchFault.UnixMilli())).Incidents, 6)
	hours := ask[store.History](c, "/api/history?site=south&deviceNum=car-park&channelNum=1&step=hour").Points
	var degraded []float64
	for _, hour := range hours {
		degraded = append(degraded, float64(hour.DegradedCount)/float64(hour.SampleCount))
	}
	require.IsNonDecreasing(t, degraded)
	require.Greater(t, hours[len(hours)-1].LostRate, 4*hours[0].LostRate, "it gets worse")

	// The period ends before any window that is still due, so the two do not differ by when they are asked.
	period := []string{"report", "--timezone", "UTC", "--from", fmt.Sprint(n.Start.Add(7 * time.Minute).UnixMilli()), "--to", fmt.Sprint(end.Add(-3 * time.Minute).UnixMilli())}
	for _, args := range [][]string{{}, {"--format", "json", "--site", "north", "--top", "1"}, {"--format", "csv", "--unit", "switch-a"}, {"-q", "dock"}} {
		args = append(period, args...)
		require.Equal(t, streamgauge(t, append(args, "--file", file)...).succeeded(t), streamgauge(t, append(args, "--centre-url", c.URL())...).succeeded(t))
	}
	_, csv := c.Get(fmt.Sprintf("/api/report?from=%s&to=%s&format=csv", period[4], period[6]))
	require.Equal(t, streamgauge(t, append(period, "--file", file, "--format", "csv")...).succeeded(t), csv)

	sendTo(t, c.NATSURL()).send(heartbeat("north"), heartbeat("south"), heartbeat("east"))
	for _, m := range awaitNews(t, hook, "opened silent cellar", "opened degraded car-park", "summary") {
		require.Equal(t, map[bool]int{true: 2}[m.Incident == nil], m.Count, "the switch fault and the outage")
	}

	t.Run("the manual's queries find rows", func(t *testing.T) {
		driver, source := "sqlite", filepath.Join(c.DataDir, "centre", "centre.db")
		if c.postgres != nil {
			driver, source = "pgx", c.postgres.URL()
		}
		db, err := sql.Open(driver, source)
		require.NoError(t, err)
		defer db.Close()
		manual := readDoc(t, "docs/sql.md")
		queries := regexp.MustCompile("(?s)```sql\n(SELECT.*?)```").FindAllStringSubmatch(manual, -1)
		require.GreaterOrEqual(t, len(queries), 4)
		for _, query := range queries {
			rows, err := db.Query(strings.NewReplacer("$__from", period[4], "$__to", period[6]).Replace(query[1]))
			require.NoError(t, err, query[1])
			require.True(t, rows.Next(), query[1])
			require.NoError(t, rows.Close())
		}
		for _, view := range []string{"results", "hours", "incidents", "sites"} {
			rows, err := db.Query("SELECT * FROM quality_" + view)
			require.NoError(t, err)
			columns, err := rows.Columns()
			require.NoError(t, err)
			require.NoError(t, rows.Close())
			require.Regexp(t, "(?m)^\\| `quality_"+view+"` .*\\| `"+strings.Join(columns, "`, `")+"` \\|$", manual)
		}
		var mean float64
		require.NoError(t, db.QueryRow(`SELECT sum(lost_rate * sample_count) / sum(sample_count) FROM quality_hours WHERE device_num = 'gate'`).Scan(&mean))
		require.InDelta(t, *ask[ranking.Report](c, "/api/report?q=main+gate").Streams[0].LostRate, mean, 1e-4)
	})

	t.Run("its metrics agree with the alerts and the manual", func(t *testing.T) {
		_, served := c.Get("/metrics")
		problems, err := promlint.New(strings.NewReader(served)).Lint()
		require.NoError(t, err)
		require.Empty(t, problems)
		alerts, manual := readDoc(t, "deploy/centre-alerts.yaml"), readDoc(t, "docs/centre.md")
		for _, name := range regexp.MustCompile(`streamgauge_\w+`).FindAllString(alerts+manual, -1) {
			require.Regexp(t, `\b`+name+`\b`, served)
		}
		for _, name := range regexp.MustCompile(`(?:# TYPE|alert:) ([sS]treamgauge\w+)`).FindAllStringSubmatch(served+alerts, -1) {
			require.Contains(t, manual, "`"+name[1])
		}
	})
}

func TestCentreImportsTwiceAndCountsOncePastItsWindows(t *testing.T) {
	t.Parallel()
	c, n := newRealCentre(t), night.Until(time.Now().Add(-40*24*time.Hour))
	file := saved(t, n, n.Start.Add(2*time.Hour))
	first := c.command("import", file).succeeded(t)
	c.Start()
	testenv.Eventually(t, "the windows have expired", func() bool {
		return len(ask[store.History](c, "/api/history?site=north&deviceNum=gate&step=window").Points) == 0
	})
	path := fmt.Sprint("/api/report?to=", n.Start.Add(24*time.Hour).UnixMilli())
	before := ask[ranking.Report](c, path)
	require.Contains(t, first, fmt.Sprint(before.Results, " results and "))
	require.Regexp(t, `^0 results and 0 events imported`, c.command("import", file).succeeded(t))
	require.Equal(t, before, ask[ranking.Report](c, path))
	c.command("import", writeFile(t, "TIME  MEAN%\n")).failedWith(t, "tail --json")
}

func TestCentreImportsAFileOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	const file = "testdata/format1/tail.jsonl"
	c := startRealCentre(t, "--keep-windows", "30000d", "--keep-rollups", "30000d")
	require.Contains(t, c.command("import", file).succeeded(t), " 0 could not be read")
	type totals struct {
		DeviceNum, ChannelNum, UnitID string
		LostRate, LostRateMax         float64
		SampleCount, DegradedCount    int
	}
	read := func(source ...string) []totals {
		var report struct{ Streams []totals }
		require.NoError(t, json.Unmarshal([]byte(streamgauge(t, append([]string{"report", "--format", "json"}, source...)...).succeeded(t)), &report))
		require.NotEmpty(t, report.Streams)
		return report.Streams
	}
	require.ElementsMatch(t, read("--file", file), read("--centre-url", c.URL()))
}
