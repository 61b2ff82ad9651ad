// Package report is `streamgauge report`: the worst streams over a period.
package report

import (
	"context"
	"fmt"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
)

// Cmd holds the flags.
type Cmd struct {
	Since  string `placeholder:"AGE" help:"Report on this much time up to now, such as 12h or 2d. Without a period, all records are read."`
	From   string `placeholder:"TIME" help:"Start of the period, such as '2026-03-01 22:00'."`
	To     string `placeholder:"TIME" help:"End of the period."`
	File   string `placeholder:"FILE" help:"Read a file saved by 'tail --json --events', or - for standard input, instead of the stream."`
	Top    *int   `placeholder:"N" help:"How many streams to rank; 0 for all. Silent ones are always listed. Default: 20 in a table, else all."`
	Format string `enum:"table,csv,json" default:"table" help:"Output format (${enum})."`
	settings.Zone
	settings.NATS `group:"NATS"`
}

// Run reads the records and prints the report.
func (c *Cmd) Run(ctx context.Context, con console.Console) error {
	location, err := c.Location()
	if err != nil {
		return err
	}
	now := time.Now()
	asked, err := c.period(now, location)
	if err != nil {
		return err
	}
	write, top := writeTable, 20
	switch c.Format {
	case "csv":
		write, top = writeCSV, 0
	case "json":
		write, top = writeJSON, 0
	}
	if c.Top != nil {
		if top = *c.Top; top < 0 {
			return fmt.Errorf("--top %d: give a number of streams, or 0 for all", top)
		}
	}

	l := newLoader(con, asked)
	if c.File != "" {
		err = l.readFile(ctx, c.File)
	} else {
		err = l.readNATS(ctx, c.NATS)
	}
	if err != nil {
		return err
	}
	ranked := l.tally.rank(c.known(l.tally, now.UnixMilli()))
	ranked.Skipped = l.junk.Count
	ranked.keepTop(top)
	if ranked.Results == 0 {
		con.Notef("no results in this period")
	}
	if len(l.tally.sites) > 0 && !l.tally.hasEvents {
		con.Notef("found no events, so silent streams and sites that are down cannot be named; a file needs 'tail --json --events'")
	}
	if err := write(con, location, ranked); err != nil {
		return fmt.Errorf("write the report: %w", err)
	}
	return nil
}
