package feed

import (
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/reporter/centre/ranking"
)

// WriteCSV writes a report's streams.
func WriteCSV(out io.Writer, location *time.Location, f *ranking.Report) error {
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
	if !slices.ContainsFunc(f.Streams, func(r ranking.StreamRow) bool { return r.Name != "" }) {
		for i, row := range rows {
			rows[i] = row[:len(row)-1]
		}
	}
	return csv.NewWriter(out).WriteAll(rows)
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
