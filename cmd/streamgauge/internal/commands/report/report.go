// Package report is `streamgauge report`: the worst streams over a period.
package report

import (
	"context"
	"fmt"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/centreserver"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/feed"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/web"
	"github.com/streamgauge/streamgauge/reporter/centre/ranking"
)

// Cmd holds the flags.
type Cmd struct {
	Since  string `placeholder:"AGE" help:"Report on this much time up to now, such as 12h or 2d. Without a period, all records are read."`
	From   string `placeholder:"TIME" help:"Start of the period, such as '2026-03-01 22:00'."`
	To     string `placeholder:"TIME" help:"End of the period."`
	Site   string `env:"-" placeholder:"NAME" help:"Only this site."`
	Unit   string `env:"-" placeholder:"ID" help:"Only the streams of this unitId."`
	Search string `env:"-" short:"q" placeholder:"TEXT" help:"Only the streams that have this in a name or an id, in any case."`
	File   string `placeholder:"FILE" help:"Read a file saved by 'tail --json --events', or - for standard input, instead of the stream."`
	Top    *int   `placeholder:"N" help:"How many streams to rank; 0 for all. Silent ones are always listed. Default: 20 in a table, else all."`
	Format string `enum:"table,csv,json" default:"table" help:"Output format (${enum})."`
	settings.Zone
	CentreURL           string `name:"centre-url" group:"Centre" placeholder:"URL" help:"Ask this centre, such as http://127.0.0.1:9481, instead of reading the stream."`
	settings.HTTPAccess `group:"Centre"`
	settings.NATS       `group:"NATS"`
}

// Run prints the report.
func (c *Cmd) Run(ctx context.Context, con console.Console) error {
	location, err := c.Location()
	if err != nil {
		return err
	}
	now := time.Now()
	q := ranking.Query{Shrink: c.From == "", Site: c.Site, Unit: c.Unit, Search: c.Search}
	if q.Period, err = c.period(now, location); err != nil {
		return err
	}
	if c.Top != nil {
		q.Top = *c.Top
	} else if c.Format != "csv" && c.Format != "json" {
		q.Top = 20
	}
	if q.Top < 0 {
		return fmt.Errorf("--top %d: give a number of streams, or 0 for all", q.Top)
	}

	var report *ranking.Report
	if c.CentreURL != "" && c.File == "" {
		report, err = c.askCentre(ctx, con, q)
	} else {
		report, err = c.rescan(ctx, con, q, now.UnixMilli())
	}
	if err != nil {
		return err
	}
	if report.Results == 0 && q.Site+q.Unit+q.Search != "" {
		con.Notef("no results in this period match --site, --unit and --search")
	} else if report.Results == 0 {
		con.Notef("no results in this period")
	}
	switch c.Format {
	case "csv":
		err = feed.WriteCSV(con.Out, location, report)
	case "json":
		err = console.JSON(con, report, "  ")
	default:
		err = writeTable(con, location, report, q.Top)
	}
	if err != nil {
		return fmt.Errorf("write the report: %w", err)
	}
	return nil
}

func (c *Cmd) askCentre(ctx context.Context, con console.Console, q ranking.Query) (*ranking.Report, error) {
	client, err := web.ClientAt("centre", "centre-url", c.CentreURL, c.HTTPAccess)
	if err != nil {
		return nil, err
	}
	report, err := web.Get(ctx, client, centreserver.ReportPath(q), func(r *ranking.Report) bool { return r.Streams != nil })
	if err == nil && (report.From < min(q.From, report.To) || report.To > q.To) {
		con.Notef("the centre keeps only whole hours of this period, so it is widened to them")
	}
	return &report, err
}

func (c *Cmd) rescan(ctx context.Context, con console.Console, q ranking.Query, now int64) (_ *ranking.Report, err error) {
	l := &loader{Reader: feed.NewReader(con), tally: ranking.NewTally(q), from: q.From}
	if c.File != "" {
		err = l.readFile(ctx, c.File)
	} else {
		err = l.readNATS(ctx, c.NATS)
	}
	if err != nil {
		return nil, err
	}
	// The hours after a file was saved count against no camera.
	if c.To == "" && c.File != "" && l.tally.Latest > 0 {
		now = min(now, l.tally.Latest)
	}
	if len(l.tally.Sites) > 0 && !l.tally.HasEvents {
		con.Notef("found no events, so silent streams and sites that are down cannot be named; a file needs 'tail --json --events'")
	}
	report := l.tally.Report(now)
	report.Skipped = l.Count
	return report, nil
}
