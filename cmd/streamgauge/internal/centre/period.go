package centre

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// parseSince turns a length of time such as 12h, 2d or 1d12h into the moment that long before now.
func parseSince(text string, now time.Time) (time.Time, error) {
	days, rest, hasDays := strings.Cut(strings.ToLower(strings.ReplaceAll(text, " ", "")), "d")
	if !hasDays {
		days, rest = "0", days
	}
	if rest == "" {
		rest = "0"
	}
	const maxDays = 36500
	hoursForDays, dayErr := time.ParseDuration(days + "h")
	length, err := time.ParseDuration(rest)
	if dayErr != nil || err != nil || strings.Contains(text, "-") || hoursForDays > maxDays*time.Hour || hoursForDays+length == 0 {
		return time.Time{}, fmt.Errorf("--since %q: give a length of time such as 30m, 12h or 2d", text)
	}
	return now.Add(-24 * hoursForDays).Add(-length), nil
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
