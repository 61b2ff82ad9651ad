package report

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/feed"
)

func writeJSON(con console.Console, _ *time.Location, f *ranking) error {
	return console.JSON(con, f, "  ")
}

func writeTable(con console.Console, location *time.Location, f *ranking) error {
	const withZone = time.DateTime + " -07:00"
	state := func(name string, since int64) string {
		if since == 0 {
			return name
		}
		return name + " since " + feed.Clock(since, location)
	}
	rows := [][]string{{fmt.Sprintf("%s to %s: %d streams, %d results, %d repeats dropped", time.UnixMilli(f.From).In(location).Format(withZone),
		time.UnixMilli(f.To).In(location).Format(withZone), f.StreamCount, f.Results, f.Repeats)}}
	section := func(title, heads string, body [][]string) {
		if len(body) > 0 {
			rows = append(append(rows, nil, []string{title}, strings.Fields(heads)), body...)
		}
	}
	labelled, labelHeads := slices.ContainsFunc(f.Streams, func(r streamRow) bool { return r.Name+r.UnitID != "" }), ""
	if labelled {
		labelHeads = " UNIT NAME"
	}
	var worst, quiet, sites [][]string
	for _, r := range f.Streams {
		if r.Rank <= f.ranked && r.SampleCount > 0 {
			worst = append(worst, r.cells(labelled, fmt.Sprint(r.Rank), duration(r.DegradedSeconds), feed.Percent(*r.LostRate), feed.Percent(*r.LostRateMax), feed.Percent(r.Coverage), r.State))
		}
	}
	longestFirst := slices.Clone(f.Streams)
	slices.SortStableFunc(longestFirst, func(a, b streamRow) int { return cmp.Compare(b.SilentSeconds, a.SilentSeconds) })
	for _, r := range longestFirst {
		if r.wasQuiet() {
			quiet = append(quiet, r.cells(labelled, duration(r.SilentSeconds), feed.Percent(r.Coverage), state(r.State, r.Since)))
		}
	}
	for _, s := range f.Sites {
		sites = append(sites, []string{duration(s.DownSeconds), fmt.Sprint(s.Streams), state(s.State, s.Since), console.Name(s.Site)})
	}
	section("Worst streams", "RANK DEGRADED MEAN% WORST% COVERAGE% STATE SITE DEVICE CHANNEL"+labelHeads, worst)
	section("Silent streams", "SILENT COVERAGE% STATE SITE DEVICE CHANNEL"+labelHeads, quiet)
	section("Sites", "DOWN STREAMS STATE SITE", sites)
	return con.Table(rows)
}

func (r *streamRow) cells(labelled bool, figures ...string) []string {
	cells := append(figures, console.Name(r.Site), console.Name(r.DeviceNum), console.Name(r.ChannelNum))
	if labelled {
		cells = append(cells, console.Name(cmp.Or(r.UnitID, "-")), cmp.Or(r.Name, "-"))
	}
	return cells
}

func duration(seconds float64) string {
	return time.Duration(seconds * float64(time.Second)).Round(time.Second).String()
}

func writeCSV(con console.Console, location *time.Location, f *ranking) error {
	number := func(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }
	rows := [][]string{{
		"rank", "site", "deviceNum", "channelNum", "unitId", "degradedSeconds", "lostRate", "lostRateMax", "coverage",
		"missingWindows", "sampleCount", "degradedCount", "severeCount", "silentSeconds", "state", "since", "name",
	}}
	for _, r := range f.Streams {
		var mean, worst, missing, since string
		if r.SampleCount > 0 {
			mean, worst, missing = number(*r.LostRate), number(*r.LostRateMax), fmt.Sprint(*r.MissingWindows)
		}
		if r.Since != 0 {
			since = time.UnixMilli(r.Since).In(location).Format(time.RFC3339)
		}
		rows = append(rows, []string{
			fmt.Sprint(r.Rank), cell(r.Site), cell(r.DeviceNum), cell(r.ChannelNum), cell(r.UnitID), number(r.DegradedSeconds), mean, worst, number(r.Coverage),
			missing, fmt.Sprint(r.SampleCount), fmt.Sprint(r.DegradedCount), fmt.Sprint(r.SevereCount), number(r.SilentSeconds), r.State, since, cell(r.Name),
		})
	}
	// A site without a camera list keeps the columns that its imports were made for.
	if !slices.ContainsFunc(f.Streams, func(r streamRow) bool { return r.Name != "" }) {
		for i, row := range rows {
			rows[i] = row[:len(row)-1]
		}
	}
	return csv.NewWriter(con.Out).WriteAll(rows)
}

// formulaStart finds where a spreadsheet would start a formula: at the start of a cell, or after a
// semicolon, which separates cells in many locales. It finds the guarding apostrophe too, so that
// two ids never give the same cell.
var formulaStart = regexp.MustCompile(`(^|;)([ "]*[-=+@'＝＋－＠])`)

// cell makes users' text safe for a spreadsheet, and for the terminal that CSV may be printed on.
func cell(s string) string {
	if console.Escape(s) != s || strings.HasPrefix(s, `"`) {
		s = strconv.Quote(s)
	}
	return formulaStart.ReplaceAllString(s, "$1'$2")
}
