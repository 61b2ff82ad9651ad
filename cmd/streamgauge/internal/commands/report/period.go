package report

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/feed"
)

// period is [from, to) in epoch ms.
type period struct{ from, to int64 }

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

// parseMoment reads the value of --from or --to.
func parseMoment(flag, text string, location *time.Location) (time.Time, error) {
	clean := strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	if n, err := strconv.ParseInt(clean, 10, 64); err == nil && n > 0 && len(clean) == 13 {
		return time.UnixMilli(n), nil
	} else if err == nil && n > 0 && len(clean) == 10 {
		return time.Unix(n, 0), nil
	}
	for _, clock := range []string{"T15:04:05", "T15:04", ""} {
		for _, zone := range []string{"", "Z07:00", "Z0700"} {
			if t, err := time.ParseInLocation(time.DateOnly+clock+zone, clean, location); err == nil {
				return t, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf(`%s %q: give a time such as "2026-03-01 22:00", 2026-03-01T22:00:00Z or epoch ms`, flag, text)
}
