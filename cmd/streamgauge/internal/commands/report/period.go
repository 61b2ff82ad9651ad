package report

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/feed"
	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
)

// period returns the period that the flags ask for. An end that they leave open is as far out as can be.
func (c *Cmd) period(now time.Time, location *time.Location) (timeline.Period, error) {
	p := timeline.Period{To: timeline.Never}
	if c.Since != "" {
		if c.From != "" || c.To != "" {
			return p, errors.New("use either --since, or --from and --to")
		}
		from, err := feed.ParseSince(c.Since, now)
		p.From = max(from.UnixMilli(), 0)
		return p, err
	}
	if c.From != "" {
		from, err := parseMoment("--from", c.From, location)
		if err != nil {
			return p, err
		}
		p.From = max(from.UnixMilli(), 0)
	}
	if c.To != "" {
		to, err := parseMoment("--to", c.To, location)
		if err != nil {
			return p, err
		}
		if p.To = to.UnixMilli(); p.To <= p.From {
			return p, fmt.Errorf("--to %q is not after --from %q", c.To, c.From)
		}
	}
	return p, nil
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
