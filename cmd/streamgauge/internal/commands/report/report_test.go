package report

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/commands/tail"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/reporter/centre/ranking"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/rig"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

const (
	t0     = int64(1772403000000) // 2026-03-01T22:10:00Z
	minute = int64(60_000)
)

func marshal[T any](v T) []byte {
	data, _ := json.Marshal(v)
	return data
}

// journal collects what gateways would send. Its times are minutes from start.
type journal struct {
	start           int64
	results, events [][]byte
}

func (j *journal) at(minutes int) int64 { return j.start + int64(minutes)*minute }

// result reports clean samples at 0 % and bad ones at loss, all in one window.
func (j *journal) result(site, device string, minutes, clean, bad int, loss float64) {
	r := telemetry.Result{
		ID: fmt.Sprint("r", len(j.results)), Site: site, Stream: telemetry.Stream{DeviceNum: device, ChannelNum: "1"},
		WindowStart: j.at(minutes), WindowEnd: j.at(minutes + 1), SampleCount: clean + bad, ExpectedCount: 60,
		LostRate: loss * float64(bad) / float64(clean+bad), LostRateMax: loss, DegradedCount: bad,
	}
	if loss >= 10 {
		r.SevereCount = bad
	}
	j.results = append(j.results, marshal(r))
}

func (j *journal) event(kind telemetry.EventType, site, device string, minutes, lastSeen int) {
	e := telemetry.Event{ID: fmt.Sprint("e", len(j.events)), Type: kind, Site: site, Time: j.at(minutes), Heartbeat: &telemetry.Heartbeat{}}
	if kind != telemetry.EventHeartbeat {
		e.DeviceNum, e.ChannelNum, e.LastSeen, e.Heartbeat = device, "1", j.at(lastSeen), nil
	}
	j.events = append(j.events, marshal(e))
}

func (j *journal) lines() string {
	return string(bytes.Join(append(j.results, j.events...), []byte("\n"))) + "\n"
}

// store puts it all in a JetStream stream, without message ids, as repeats look once their first copy is forgotten.
func (j *journal) store(t *testing.T, retention jetstream.RetentionPolicy) (settings.NATS, jetstream.Stream) {
	server := testenv.StartNATS(t, testenv.NATSOptions{JetStream: true})
	js := rig.JetStream(t, server.Connect(t))
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "QUALITY", Subjects: []string{"results", "events"}, Retention: retention})
	require.NoError(t, err)
	for i, subject := range []string{"results", "events"} {
		for _, data := range [][][]byte{j.results, j.events}[i] {
			_, err := js.Publish(t.Context(), subject, data)
			require.NoError(t, err)
		}
	}
	return settings.NATS{NATSURL: server.URL(), NATSSubject: "results", EventsSubject: "events"}, stream
}

// night is eight hours at two sites, from 22:10 to 06:10, with repeats and in no order.
func night() *journal {
	j := &journal{start: t0}
	j.event(telemetry.EventSilent, "north", "cellar", -3000, -3001)
	j.event(telemetry.EventSilent, "north", "removed", -500, -501)
	j.event(telemetry.EventResumed, "north", "removed", -400, -501)
	j.event(telemetry.EventSilent, "north", "roof", 101, 100)
	j.event(telemetry.EventResumed, "north", "roof", 220, 100)
	for m := -5; m < 485; m++ {
		j.event(telemetry.EventHeartbeat, "north", "", m, 0)
		j.result("north", "gate", m, 0, 60, 5)
		j.result("north", "lobby", m, 60, 0, 0)
		j.result("north", "yard", m, 57, 3, 100)
		if m < 100 || m >= 220 {
			j.result("north", "roof", m, 60, 0, 0)
		}
		// The dock's bad samples all come late, so that its first results look clean.
		j.result("north", "dock", m, 45, 0, 0)
		j.result("north", "dock", m, 0, 15, 8)
		if m <= 360 {
			j.event(telemetry.EventHeartbeat, "south", "", m, 0)
		}
		if m < 360 {
			j.result("south", "gate", m, 59, 1, 3)
		}
	}
	r := rand.New(rand.NewPCG(1, 2))
	for _, list := range []*[][]byte{&j.results, &j.events} {
		*list = append(*list, (*list)[:len(*list)/3]...)
		r.Shuffle(len(*list), func(a, b int) { (*list)[a], (*list)[b] = (*list)[b], (*list)[a] })
	}
	return j
}

// The first 1,061 of the 3,185 results are repeated, and 35 of those lie before the period.
const nightTable = `2026-03-01 22:10:00 +00:00 to 2026-03-02 06:10:00 +00:00: 7 streams, 3120 results, 1026 repeats dropped

Worst streams
RANK  DEGRADED  MEAN%  WORST%  COVERAGE%  STATE      SITE   DEVICE  CHANNEL
1     8h0m0s    5.00   5.00    100.00     up         north  gate    1
2     2h0m0s    2.00   8.00    100.00     up         north  dock    1
3     24m0s     5.00   100.00  100.00     up         north  yard    1
4     6m0s      0.05   3.00    75.00      site down  south  gate    1

Silent streams
SILENT  COVERAGE%  STATE                             SITE   DEVICE  CHANNEL
8h0m0s  0.00       silent since 2026-02-27 20:09:00  north  cellar  1
2h0m0s  75.00      up                                north  roof    1

Sites
DOWN    STREAMS  STATE                           SITE
0s      6        up                              north
2h0m0s  1        down since 2026-03-02 04:10:00  south
`

func nightReport() Cmd {
	return Cmd{From: "2026-03-01 22:10", To: "2026-03-02T07:10:00+01:00", Top: new(4)}
}

var progressLine = regexp.MustCompile(`(?m)^reading .* messages(, \d+%)?\n`)

// lessProgress drops the notes that come only when a read happens to be slow.
func lessProgress(notes string) string { return progressLine.ReplaceAllString(notes, "") }

// reportOn runs a report on standard input, unless it names a file or a server.
func reportOn(t *testing.T, report Cmd, input string) (out, notes string) {
	t.Helper()
	var o, e strings.Builder
	if report.Timezone = "UTC"; report.File+report.NATSURL == "" {
		report.File = "-"
	}
	require.NoError(t, report.Run(t.Context(), console.Console{In: strings.NewReader(input), Out: &o, Err: &e}))
	return o.String(), lessProgress(e.String())
}

func rankingOn(t *testing.T, report Cmd, input string) (f ranking.Report) {
	t.Helper()
	report.Format = "json"
	out, _ := reportOn(t, report, input)
	require.NoError(t, json.Unmarshal([]byte(out), &f))
	return f
}

func TestReportPicksTheBadCamerasOfANight(t *testing.T) {
	t.Parallel()
	j, report := night(), nightReport()
	j.events = append(j.events, marshal(telemetry.Event{ID: "last", Type: "of a later version", Time: t0}))
	report.NATS, _ = j.store(t, jetstream.LimitsPolicy)
	out, notes := reportOn(t, report, "")
	require.Equal(t, nightTable, out)
	require.Empty(t, notes)

	saved, err := os.Create(filepath.Join(t.TempDir(), "night.jsonl"))
	require.NoError(t, err)
	defer saved.Close()
	ctx, stop := context.WithCancel(t.Context())
	stopped, saver := make(chan error), tail.Cmd{JSON: true, Events: true, Since: "1h", NATS: report.NATS}
	go func() { stopped <- saver.Run(ctx, console.Console{Out: saved, Err: io.Discard}) }()
	testenv.Eventually(t, "tail has saved everything", func() bool {
		text, _ := os.ReadFile(saved.Name())
		return bytes.Contains(text, []byte(`"last"`))
	})
	stop()
	require.NoError(t, <-stopped)
	report.File = saved.Name()
	out, notes = reportOn(t, report, "")
	require.Equal(t, strings.Replace(nightTable, "1026 repeats", "0 repeats", 1), out)
	require.Empty(t, notes)
}

func TestReportReadsFilesAsTheyAreSaved(t *testing.T) {
	t.Parallel()
	clean := night().lines()
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, c := range map[string]struct{ input, note string }{
		"BOM and CRLF":          {"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n\r\n"), ""},
		"CR":                    {strings.ReplaceAll(clean, "\n", "\r"), ""},
		"UTF-16":                {utf16, ""},
		"no last line end":      {strings.TrimSpace(clean), ""},
		"an array":              {"[" + strings.ReplaceAll(strings.TrimSpace(clean), "\n", ",") + "]", ""},
		"counts as floats":      {strings.ReplaceAll(clean, `Count":60,`, `Count":60.0,`), ""},
		"cut off":               {clean + `{"id":"x","si`, "skipped line"},
		"cut off and continued": {`{"id":"x","si` + clean, "skipped line 1 "},
		"files joined":          {"\ufeff" + strings.Replace(clean, "\n", "\n\ufeff", 1), ""},
		"zeros of a power cut":  {strings.Replace(clean, "\n", "\x00\x00", 1), ""},
		"a huge line":           {strings.Repeat("x", 2<<20) + "\n" + clean, "skipped line 1 "},
	} {
		out, notes := reportOn(t, nightReport(), c.input)
		require.Equal(t, nightTable, out, name)
		require.Contains(t, notes, c.note, name)
		require.Equal(t, c.note == "", notes == "", name)
	}
}

func TestReportRefusesAnEndlessLine(t *testing.T) {
	t.Parallel()
	require.ErrorContains(t, (&Cmd{File: "/dev/zero"}).Run(t.Context(), console.Console{}), "line 1 is longer than 64 MiB")
}

func TestReportAsCSVAndJSON(t *testing.T) {
	t.Parallel()
	report, input := nightReport(), night().lines()
	report.Format, report.Top = "csv", new(1)
	out, _ := reportOn(t, report, input)
	require.Equal(t, `rank,site,deviceNum,channelNum,unitId,degradedSeconds,lostRate,lostRateMax,coverage,missingWindows,sampleCount,degradedCount,severeCount,silentSeconds,state,since
1,north,gate,1,,28800,5,5,100,0,28800,28800,0,0,up,
5,north,roof,1,,0,0,0,75,120,21600,0,0,7200,up,
7,north,cellar,1,,0,,,0,,0,0,0,28800,silent,2026-02-27T20:09:00Z
`, out)

	report.Top = nil
	f := rankingOn(t, report, input)
	require.Len(t, f.Streams, 7)
	require.Equal(t, ranking.StreamRow{
		Rank: 3, Site: "north", DeviceNum: "yard", ChannelNum: "1", DegradedSeconds: 1440, LostRate: new(5.0), LostRateMax: new(100.0),
		Coverage: 100, MissingWindows: new(int64(0)), SampleCount: 28800, DegradedCount: 1440, SevereCount: 1440, State: ranking.StateUp,
	}, f.Streams[2])
	require.Nil(t, f.Streams[6].LostRate)
}

func TestCSVCellsAreNeverFormulas(t *testing.T) {
	for id, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@A1": "'@A1", " =1": "' =1", "'=1": "''=1", "a;=1": "a;'=1",
		"\t=1": `"\t=1"`, "a\r\n=1": `"a\r\n=1"`, "a,b": "a,b", "东门-1": "东门-1", "34020000001320000001": "34020000001320000001",
	} {
		j := &journal{start: t0}
		j.result(id, id, 0, 60, 0, 0)
		out, _ := reportOn(t, Cmd{Format: "csv"}, j.lines())
		rows, err := csv.NewReader(strings.NewReader(out)).ReadAll()
		require.NoError(t, err)
		require.Equal(t, []string{want, want}, rows[1][1:3])
	}
}

func TestCoverageAndDegradedTimeFollowTheSampleInterval(t *testing.T) {
	j := &journal{start: t0}
	j.result("s", "slow", 0, 6, 6, 2)
	j.results[0] = bytes.Replace(j.results[0], []byte(`"expectedCount":60`), []byte(`"expectedCount":12`), 1)
	j.result("s", "fast", 0, 120, 0, 0)
	j.result("s", "fast", 0, 120, 0, 0)
	j.result("s", "fast", 3, 60, 0, 0)
	f := rankingOn(t, Cmd{}, j.lines())
	require.Equal(t, []int64{t0, t0 + 4*minute}, []int64{f.From, f.To})
	require.Equal(t, 30.0, f.Streams[0].DegradedSeconds)
	require.Equal(t, ranking.StateNoResults, f.Streams[0].State)
	require.Equal(t, 50.0, f.Streams[1].Coverage, "extra samples in one window do not fill two that are missing")
	require.Equal(t, int64(2), *f.Streams[1].MissingWindows)
}

func TestSilenceWhenAnEventIsMissing(t *testing.T) {
	j := &journal{start: t0}
	j.event(telemetry.EventSilent, "s", "no resumed", 11, 10)
	j.event(telemetry.EventResumed, "s", "no silent", 40, 10)
	j.event(telemetry.EventSilent, "s", "two halves", 11, 10)
	j.event(telemetry.EventResumed, "s", "two halves", 55, 50)
	for m := range 60 {
		for _, device := range []string{"no resumed", "no silent", "two halves"} {
			if m < 10 || m >= 40 {
				j.result("s", device, m, 60, 0, 0)
			}
		}
	}
	silent := map[string]float64{}
	for _, row := range rankingOn(t, Cmd{}, j.lines()).Streams {
		require.Equal(t, ranking.StateUp, row.State)
		silent[row.DeviceNum] = row.SilentSeconds
	}
	require.Equal(t, map[string]float64{"no resumed": 1800, "no silent": 1800, "two halves": 2100}, silent)
}

func TestAnUplinkOutageIsTheSitesAlone(t *testing.T) {
	j := &journal{start: t0}
	for m := range 60 {
		j.result("s", "cam", m, 60, 0, 0)
		if m <= 20 || m >= 50 {
			j.event(telemetry.EventHeartbeat, "s", "", m, 0)
		}
	}
	f := rankingOn(t, Cmd{To: fmt.Sprint(j.at(30))}, j.lines())
	require.Equal(t, []ranking.SiteRow{{Site: "s", Streams: 1, DownSeconds: 600, State: ranking.StateDown, Since: j.at(20)}}, f.Sites)
	require.Equal(t, ranking.StateUp, f.Streams[0].State, "its results came later")
	require.Equal(t, []ranking.SiteRow{{Site: "s", Streams: 1, DownSeconds: 1800, State: ranking.StateUp}}, rankingOn(t, Cmd{}, j.lines()).Sites)
}

func TestReportSinceOnAQueueTakesNothing(t *testing.T) {
	t.Parallel()
	j := &journal{start: time.Now().Truncate(time.Minute).UnixMilli()}
	j.result("s", "cam", -200, 0, 60, 50)
	j.result("s", "cam", -30, 50, 10, 6)
	j.event(telemetry.EventHeartbeat, "s", "", -29, 0)
	server, stream := j.store(t, jetstream.WorkQueuePolicy)
	f := rankingOn(t, Cmd{Since: "2h", NATS: server}, "")
	require.Equal(t, 120*minute, f.To-f.From)
	require.Equal(t, 10.0, f.Streams[0].DegradedSeconds)
	require.Equal(t, ranking.StateSiteDown, f.Streams[0].State)
	info, err := stream.Info(t.Context())
	require.NoError(t, err)
	require.EqualValues(t, 3, info.State.Msgs)
}

func TestReportOnAnEmptyStream(t *testing.T) {
	t.Parallel()
	server, _ := new(journal).store(t, jetstream.LimitsPolicy)
	out, notes := reportOn(t, Cmd{Since: "12h", NATS: server}, "")
	require.Contains(t, out, "0 streams")
	require.Equal(t, "no results in this period\n", notes)
}

func TestReportExplainsWhatIsWrong(t *testing.T) {
	t.Parallel()
	server := settings.NATS{NATSURL: testenv.StartNATS(t, testenv.NATSOptions{}).URL(), NATSSubject: "results", EventsSubject: "events"}
	for want, report := range map[string]Cmd{
		"--create-stream":         {},
		`--since "12"`:            {Since: "12"},
		`--since "-1h"`:           {Since: "-1h"},
		`--since "d"`:             {Since: "d"},
		"either --since":          {Since: "1h", To: "2026-03-01"},
		`--from "01/03/2026"`:     {From: "01/03/2026"},
		"is not after --from":     {From: "2026-03-02", To: "2026-03-01"},
		"--top -1":                {Top: new(-1)},
		"--file: open none.jsonl": {File: "none.jsonl"},
		"tail --json":             {File: "-"},
	} {
		report.NATS = server
		require.ErrorContains(t, report.Run(t.Context(), console.Console{In: strings.NewReader("TIME  MEAN%\n"), Out: io.Discard, Err: io.Discard}), want)
	}
}

func TestReportStopsWhileInputIsOpen(t *testing.T) {
	in, w := io.Pipe()
	defer w.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, (&Cmd{File: "-"}).Run(ctx, console.Console{In: in}), context.Canceled)
}

func TestReportIsNarrowedToASiteAUnitOrASearch(t *testing.T) {
	t.Parallel()
	j := night()
	j.events = append(j.events, marshal(telemetry.NewListEvent("north", telemetry.EventListed, telemetry.Stream{DeviceNum: "dock", ChannelNum: "1"}, telemetry.Label{Name: "Überdach 100%", UnitID: "u1"}, t0)))
	for want, narrowed := range map[string]Cmd{
		"south/gate": {Site: "south"}, "north/dock": {Unit: "u1"}, "north/gate south/gate": {Search: " GAT "}, "north/dock ": {Search: "überdach 100%"},
		"north/gate": {Site: "north", Search: "gate"}, "": {Site: "nort"},
	} {
		narrowed.From, narrowed.To = nightReport().From, nightReport().To
		f := rankingOn(t, narrowed, j.lines())
		found := []string{}
		for _, row := range f.Streams {
			found = append(found, row.Site+"/"+row.DeviceNum)
		}
		require.Equal(t, strings.Fields(want), found)
		require.Equal(t, len(found), f.StreamCount)
	}
}

func TestAResultWithoutALostRateIsNotNoLoss(t *testing.T) {
	j := &journal{start: t0}
	j.result("s", "cam", 0, 0, 60, 5)
	good := j.lines()
	f := rankingOn(t, Cmd{}, good+strings.NewReplacer(`"lostRate":5`, `"lostRate":null`, "r0", "r1").Replace(good)+strings.NewReplacer(`"lostRate":5,`, "", "r0", "r2").Replace(good))
	require.Equal(t, 2, f.Skipped)
	require.Equal(t, 5.0, *f.Streams[0].LostRate)
}
