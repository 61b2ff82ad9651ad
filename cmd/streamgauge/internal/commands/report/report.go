// Package report is `streamgauge report`: the worst streams over a period.
package report

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/feed"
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

// period is [from, to) in epoch ms.
type period struct{ from, to int64 }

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

// period returns the period that the flags ask for. An end that they leave open is as far out as can be.
func (c *Cmd) period(now time.Time, location *time.Location) (period, error) {
	p := period{to: math.MaxInt64}
	if c.Since != "" {
		if c.From != "" || c.To != "" {
			return p, errors.New("use either --since, or --from and --to")
		}
		from, err := feed.ParseSince(c.Since, now)
		p.from = max(from.UnixMilli(), 0)
		return p, err
	}
	if c.From != "" {
		from, err := parseMoment("--from", c.From, location)
		if err != nil {
			return p, err
		}
		p.from = max(from.UnixMilli(), 0)
	}
	if c.To != "" {
		to, err := parseMoment("--to", c.To, location)
		if err != nil {
			return p, err
		}
		if p.to = to.UnixMilli(); p.to <= p.from {
			return p, fmt.Errorf("--to %q is not after --from %q", c.To, c.From)
		}
	}
	return p, nil
}

// deliveryTime is how long after its window's end, in ms, a result is not yet missed.
const deliveryTime = 30_000

// known narrows the period to the time that the records can speak for, so that the hours before a
// gateway was installed, or after a file was saved, count against no camera. --from and --to hold as
// given. The results of windows that end by complete should have arrived.
func (c *Cmd) known(t *tally, now int64) (p period, complete int64) {
	p = t.asked
	if c.From == "" {
		p.from = max(p.from, t.earliest)
	}
	if c.To == "" && c.File != "" && t.latest > 0 {
		now = min(now, t.latest)
	}
	p.to = min(p.to, now)
	p.from = min(p.from, p.to)
	return p, now - deliveryTime
}
