package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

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
