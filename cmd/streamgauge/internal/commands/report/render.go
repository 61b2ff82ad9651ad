package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/feed"
	"github.com/streamgauge/streamgauge/reporter/centre/ranking"
)

// writeTable ranks the first streams, or with a top of 0 all. The rest are there for their silence.
func writeTable(con console.Console, location *time.Location, f *ranking.Report, top int) error {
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
	labelled, labelHeads := slices.ContainsFunc(f.Streams, func(r ranking.StreamRow) bool { return r.Name+r.UnitID != "" }), ""
	if labelled {
		labelHeads = " UNIT NAME"
	}
	var worst, quiet, sites [][]string
	for _, r := range f.Streams {
		if (top == 0 || r.Rank <= top) && r.SampleCount > 0 {
			worst = append(worst, cells(&r, labelled, fmt.Sprint(r.Rank), duration(r.DegradedSeconds), feed.Percent(*r.LostRate), feed.Percent(*r.LostRateMax), feed.Percent(r.Coverage), r.State))
		}
	}
	longestFirst := slices.Clone(f.Streams)
	slices.SortStableFunc(longestFirst, func(a, b ranking.StreamRow) int { return cmp.Compare(b.SilentSeconds, a.SilentSeconds) })
	for _, r := range longestFirst {
		if r.WasQuiet() {
			quiet = append(quiet, cells(&r, labelled, duration(r.SilentSeconds), feed.Percent(r.Coverage), state(r.State, r.Since)))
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

func cells(r *ranking.StreamRow, labelled bool, figures ...string) []string {
	cells := append(figures, console.Name(r.Site), console.Name(r.DeviceNum), console.Name(r.ChannelNum))
	if labelled {
		cells = append(cells, console.Name(cmp.Or(r.UnitID, "-")), cmp.Or(r.Name, "-"))
	}
	return cells
}

func duration(seconds float64) string {
	return time.Duration(seconds * float64(time.Second)).Round(time.Second).String()
}
