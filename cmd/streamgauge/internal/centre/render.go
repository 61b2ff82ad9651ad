package centre

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

func writeJSON(env *Env, f *findings) error {
	data, err := json.MarshalIndent(f, "", "  ")
	if err != nil {
		return err
	}
	_, err = io.WriteString(env.Out, printableJSON(string(data))+"\n")
	return err
}

func writeTable(env *Env, f *findings) error {
	const withZone = time.DateTime + " -07:00"
	state := func(name string, since int64) string {
		if since == 0 {
			return name
		}
		return name + " since " + env.clock(since)
	}
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "%s to %s: %d streams, %d results, %d repeats dropped\n", time.UnixMilli(f.From).In(env.Location).Format(withZone),
		time.UnixMilli(f.To).In(env.Location).Format(withZone), f.StreamCount, f.Results, f.Repeats)

	section := func(title, heads string, rows []string) {
		if len(rows) > 0 {
			fmt.Fprintf(w, "\n%s\n%s\n%s\n", title, heads, strings.Join(rows, "\n"))
		}
	}
	var worst, quiet, sites []string
	for _, r := range f.Streams {
		if r.Rank <= f.ranked && r.SampleCount > 0 {
			worst = append(worst, fmt.Sprintf("%d\t%s\t%.2f\t%.2f\t%.2f\t%s\t%s",
				r.Rank, duration(r.DegradedSeconds), *r.LostRate, *r.LostRateMax, r.Coverage, r.State, r.names()))
		}
	}
	longestFirst := slices.Clone(f.Streams)
	slices.SortStableFunc(longestFirst, func(a, b streamRow) int { return cmp.Compare(b.SilentSeconds, a.SilentSeconds) })
	for _, r := range longestFirst {
		if r.wasQuiet() {
			quiet = append(quiet, fmt.Sprintf("%s\t%.2f\t%s\t%s", duration(r.SilentSeconds), r.Coverage, state(r.State, r.Since), r.names()))
		}
	}
	for _, s := range f.Sites {
		sites = append(sites, fmt.Sprintf("%s\t%d\t%s\t%s", duration(s.DownSeconds), s.Streams, state(s.State, s.Since), printable(s.Site)))
	}
	section("Worst streams", "RANK\tDEGRADED\tMEAN%\tWORST%\tCOVERAGE%\tSTATE\tSITE\tDEVICE\tCHANNEL", worst)
	section("Silent streams", "SILENT\tCOVERAGE%\tSTATE\tSITE\tDEVICE\tCHANNEL", quiet)
	section("Sites", "DOWN\tSTREAMS\tSTATE\tSITE", sites)
	if err := w.Flush(); err != nil {
		return err
	}
	_, err := io.WriteString(env.Out, text.String())
	return err
}

func (r *streamRow) names() string {
	return printable(r.Site) + "\t" + printable(r.DeviceNum) + "\t" + printable(r.ChannelNum)
}

func duration(seconds float64) string {
	return time.Duration(seconds * float64(time.Second)).Round(time.Second).String()
}

func writeCSV(env *Env, f *findings) error {
	number := func(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }
	rows := [][]string{{
		"rank", "site", "deviceNum", "channelNum", "unitId", "degradedSeconds", "lostRate", "lostRateMax", "coverage",
		"missingWindows", "sampleCount", "degradedCount", "severeCount", "silentSeconds", "state", "since",
	}}
	for _, r := range f.Streams {
		var mean, worst, missing, since string
		if r.SampleCount > 0 {
			mean, worst, missing = number(*r.LostRate), number(*r.LostRateMax), fmt.Sprint(*r.MissingWindows)
		}
		if r.Since != 0 {
			since = time.UnixMilli(r.Since).In(env.Location).Format(time.RFC3339)
		}
		rows = append(rows, []string{
			fmt.Sprint(r.Rank), cell(r.Site), cell(r.DeviceNum), cell(r.ChannelNum), cell(r.UnitID), number(r.DegradedSeconds), mean, worst, number(r.Coverage),
			missing, fmt.Sprint(r.SampleCount), fmt.Sprint(r.DegradedCount), fmt.Sprint(r.SevereCount), number(r.SilentSeconds), r.State, since,
		})
	}
	return csv.NewWriter(env.Out).WriteAll(rows)
}

// formulaStart finds where a spreadsheet would start a formula: at the start of a cell, or after a
// semicolon, which separates cells in many locales. It finds the guarding apostrophe too, so that
// two ids never give the same cell.
var formulaStart = regexp.MustCompile(`(^|;)([ "]*[-=+@'＝＋－＠])`)

// cell makes users' text safe for a spreadsheet, and for the terminal that CSV may be printed on.
func cell(s string) string {
	if strings.ContainsFunc(s, isUnprintable) || strings.HasPrefix(s, `"`) {
		s = strconv.Quote(s)
	}
	return formulaStart.ReplaceAllString(s, "$1'$2")
}
