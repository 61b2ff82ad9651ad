package centre

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"
)

// Report is the report command: the worst streams over a period.
type Report struct {
	Since  string `placeholder:"AGE" help:"Report on this much time up to now, such as 12h or 2d. Without a period, all records are read."`
	From   string `placeholder:"TIME" help:"Start of the period, such as '2026-03-01 22:00'."`
	To     string `placeholder:"TIME" help:"End of the period."`
	File   string `placeholder:"FILE" help:"Read a file saved by 'tail --json --events', or - for standard input, instead of the stream."`
	Top    *int   `placeholder:"N" help:"How many streams to rank; 0 for all. Silent ones are always listed. Default: 20 in a table, else all."`
	Format string `enum:"table,csv,json" default:"table" help:"Output format (${enum})."`
}

// period is [from, to) in epoch ms.
type period struct{ from, to int64 }

// Run reads the records and prints the report.
func (r *Report) Run(ctx context.Context, env *Env) error {
	now := time.Now()
	asked, err := r.period(now, env.Location)
	if err != nil {
		return err
	}
	write, top := writeTable, 20
	switch r.Format {
	case "csv":
		write, top = writeCSV, 0
	case "json":
		write, top = writeJSON, 0
	}
	if r.Top != nil {
		if top = *r.Top; top < 0 {
			return fmt.Errorf("--top %d: give a number of streams, or 0 for all", top)
		}
	}

	in := newIntake(env, asked)
	if r.File != "" {
		err = in.readFile(ctx, r.File)
	} else {
		err = in.readStream(ctx)
	}
	if err != nil {
		return err
	}
	findings := in.tally.findings(r.known(in.tally, now.UnixMilli()))
	findings.Skipped = in.junk.count
	findings.keepTop(top)
	if findings.Results == 0 {
		env.notef("no results in this period")
	}
	if len(in.tally.sites) > 0 && !in.tally.hasEvents {
		env.notef("found no events, so silent streams and sites that are down cannot be named; a file needs 'tail --json --events'")
	}
	if err := write(env, findings); err != nil {
		return fmt.Errorf("write the report: %w", err)
	}
	return nil
}

// period returns the period that the flags ask for. An end that they leave open is as far out as can be.
func (r *Report) period(now time.Time, location *time.Location) (period, error) {
	p := period{to: math.MaxInt64}
	if r.Since != "" {
		if r.From != "" || r.To != "" {
			return p, errors.New("use either --since, or --from and --to")
		}
		from, err := parseSince(r.Since, now)
		p.from = max(from.UnixMilli(), 0)
		return p, err
	}
	if r.From != "" {
		from, err := parseMoment("--from", r.From, location)
		if err != nil {
			return p, err
		}
		p.from = max(from.UnixMilli(), 0)
	}
	if r.To != "" {
		to, err := parseMoment("--to", r.To, location)
		if err != nil {
			return p, err
		}
		if p.to = to.UnixMilli(); p.to <= p.from {
			return p, fmt.Errorf("--to %q is not after --from %q", r.To, r.From)
		}
	}
	return p, nil
}

// deliveryTime is how long after its window's end, in ms, a result is not yet missed.
const deliveryTime = 30_000

// known narrows the period to the time that the records can speak for, so that the hours before a
// gateway was installed, or after a file was saved, count against no camera. --from and --to hold as
// given. The results of windows that end by complete should have arrived.
func (r *Report) known(t *tally, now int64) (p period, complete int64) {
	p = t.asked
	if r.From == "" {
		p.from = max(p.from, t.earliest)
	}
	if r.To == "" && r.File != "" && t.latest > 0 {
		now = min(now, t.latest)
	}
	p.to = min(p.to, now)
	p.from = min(p.from, p.to)
	return p, now - deliveryTime
}
