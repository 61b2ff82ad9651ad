// Package feed reads results and events where they arrive, for tail, report and the centre's import.
package feed

import (
	"fmt"
	"strings"
	"time"
)

// Clock shows epoch ms in a zone.
func Clock(ms int64, location *time.Location) string {
	return time.UnixMilli(ms).In(location).Format(time.DateTime)
}

// Percent shows a rate in a table.
func Percent(v float64) string { return fmt.Sprintf("%.2f", v) }

// ParseSince turns a length of time into the moment that long before now.
func ParseSince(text string, now time.Time) (time.Time, error) {
	age, ok := ParseAge(text)
	if !ok {
		return time.Time{}, fmt.Errorf("--since %q: give a length of time such as 30m, 12h or 2d", text)
	}
	return now.Add(-age), nil
}

// ParseAge reads a length of time above zero, such as 12h, 2d or 1d12h.
func ParseAge(text string) (age time.Duration, ok bool) {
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
	age = 24*hoursForDays + length
	return age, dayErr == nil && err == nil && !strings.Contains(text, "-") && hoursForDays <= maxDays*time.Hour && age > 0
}
