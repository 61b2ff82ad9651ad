package feed

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/reporter/centre/incident"
	"github.com/streamgauge/streamgauge/reporter/centre/ranking"
	"github.com/streamgauge/streamgauge/reporter/centre/store"
)

// WriteCSV writes a report's streams.
func WriteCSV(out io.Writer, location *time.Location, f *ranking.Report) error {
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
			since = moment(r.Since, location)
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

// WriteIncidentsCSV leaves the end of an open one empty.
func WriteIncidentsCSV(out io.Writer, location *time.Location, incidents []incident.Incident) error {
	rows := [][]string{{"id", "kind", "site", "unitId", "deviceNum", "channelNum", "name", "start", "end", "lostRateMax", "partOf", "problems"}}
	for _, i := range incidents {
		var end, worst string
		if i.End != nil {
			end = moment(*i.End, location)
		}
		if i.LostRateMax != nil {
			worst = number(*i.LostRateMax)
		}
		rows = append(rows, []string{
			i.ID, string(i.Kind), cell(i.Site), cell(i.UnitID), cell(i.DeviceNum), cell(i.ChannelNum), cell(i.Name),
			moment(i.Start, location), end, worst, *cmp.Or(i.PartOf, new("")), cell(strings.Join(i.Problems, " ")),
		})
	}
	return csv.NewWriter(out).WriteAll(rows)
}

// WriteHistoryCSV writes its points, without their extras.
func WriteHistoryCSV(out io.Writer, location *time.Location, h *store.History) error {
	rows := [][]string{{"site", "deviceNum", "channelNum", "name", "start", "end", "lostRate", "lostRateMax", "coverage", "sampleCount", "degradedCount", "severeCount"}}
	for _, p := range h.Points {
		rows = append(rows, []string{
			cell(h.Site), cell(h.DeviceNum), cell(h.ChannelNum), cell(h.Name), moment(p.Start, location), moment(p.End, location),
			number(p.LostRate), number(p.LostRateMax), number(p.Coverage), fmt.Sprint(p.SampleCount), fmt.Sprint(p.DegradedCount), fmt.Sprint(p.SevereCount),
		})
	}
	return csv.NewWriter(out).WriteAll(rows)
}

func number(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }

func moment(ms int64, location *time.Location) string {
	return time.UnixMilli(ms).In(location).Format(time.RFC3339)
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
