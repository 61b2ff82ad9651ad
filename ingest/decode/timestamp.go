package decode

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	unreadableTime = "is neither epoch s, ms, µs or ns nor a date and time such as 2026-03-01T22:10:00Z"
	noSuchTime     = "names a day, time or offset that does not exist"
)

// timestamp returns the device's time in epoch ms, or 0 if it gave none.
func (d *Decoder) timestamp(v value, arrived int64) (ms int64, f *fault) {
	if v.kind == absent || v.kind == null {
		return 0, nil
	}
	text := strings.TrimSpace(v.text)
	var problem string
	if n, isNumber := parseNumber(text); !isNumber {
		ms, problem = d.date(text, arrived)
	} else if date, ok := digitsAsDate(n); ok {
		ms, problem = d.date(date, arrived)
	} else {
		ms, problem = epochMillis(n)
	}
	if problem != "" {
		return 0, &fault{reason: BadTimestamp, subject: d.fields[timestampField].label, value: v.text, problem: problem}
	}
	return ms, nil
}

// epochMillis tells the unit by the count of whole digits, and cuts off what is finer than a
// millisecond. It works on the digits, because a float64 would round nanoseconds up into the next window.
func epochMillis(n number) (ms int64, problem string) {
	first, written := 0, len(n.whole)+len(n.fraction)
	for first < written && n.digit(first) == 0 {
		first++
	}
	if first == written {
		return 0, ""
	}
	digits := len(n.whole) + n.exponent - first
	switch {
	case digits <= 11: // s
		digits += 3
	case digits <= 14: // ms
	case digits <= 17: // µs
		digits -= 3
	case digits <= 20: // ns
		digits -= 6
	default:
		return 0, unreadableTime
	}
	for i := range digits {
		ms = ms*10 + n.digit(first+i)
	}
	if n.negative {
		ms = -ms
	}
	return ms, ""
}

// digitsAsDate rewrites 20260301221000 and 20260301221000500 as dates. As epochs they would lie
// after the year 2600, so nothing else can be meant.
func digitsAsDate(n number) (date string, ok bool) {
	w := n.whole
	if len(w) != 14 && len(w) != 17 || n.negative || n.exponent != 0 || !strings.HasPrefix(w, "20") && !strings.HasPrefix(w, "1970") {
		return "", false
	}
	return w[:8] + "T" + w[8:14] + "." + w[14:] + n.fraction + "0", true
}

// datePattern is ISO 8601's calendar date and time, basic or extended, with the liberties that
// common formatters take. The year comes first, so day and month cannot be confused.
var datePattern = regexp.MustCompile(`(?i)^(\d{4})(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d))` +
	`(?:[T_]| +)(?:(\d\d?):(\d\d?)(?::(\d\d?)(?:[.,](\d+))?)?|(\d\d)(\d\d)(?:(\d\d)(?:[.,](\d+))?)?)` +
	` *(?:(Z|UTC|GMT)|(?:UTC|GMT)?([-+−])(\d\d?)(?::?(\d\d))?(?: [A-Z]{3,5})?)?(\[[\w/+-]+\])?$`)

// parseISO is given the groups of datePattern.
func parseISO(g []string) (c civil, problem string) {
	// Of each extended group and its basic twin, one is empty.
	c = civil{
		year: atoi(g[1]), month: atoi(g[2] + g[4]), day: atoi(g[3] + g[5]), zone: strings.ToUpper(g[14]),
		hour: atoi(g[6] + g[10]), minute: atoi(g[7] + g[11]), second: atoi(g[8] + g[12]), millis: atoi((g[9] + g[13] + "000")[:3]),
	}
	switch sign, zoneName := g[15], g[18]; {
	case sign != "" && !c.setOffset(sign, g[16], g[17]):
		return c, noSuchTime
	case sign == "" && c.zone == "" && zoneName != "":
		return c, "names a zone but no offset; add one such as +01:00"
	}
	return c, ""
}

func (d *Decoder) date(text string, arrived int64) (ms int64, problem string) {
	var c civil
	if g := datePattern.FindStringSubmatch(text); g != nil {
		c, problem = parseISO(g)
	} else if g := dotNetDate.FindStringSubmatch(text); g != nil {
		ms, _ = strconv.ParseInt(g[1], 10, 64)
		return ms, ""
	} else {
		c, problem = parseSpelt(text, time.UnixMilli(arrived).In(d.location))
	}
	if problem != "" {
		return 0, problem
	}
	midnight := time.Date(c.year, time.Month(c.month), c.day, 0, 0, 0, 0, time.UTC)
	clock := time.Duration(((c.hour*60+c.minute)*60+c.second)*1000+c.millis) * time.Millisecond
	// ISO 8601 allows 24:00:00 and a leap second.
	if int(midnight.Month()) != c.month || midnight.Day() != c.day || c.hour >= 24 && clock != 24*time.Hour || c.minute > 59 || c.second > 60 {
		return 0, noSuchTime
	}
	wall := midnight.Add(clock)
	switch hours, known := zoneHours[c.zone]; {
	case c.hasOffset:
		return wall.Add(-c.offset).UnixMilli(), ""
	case known:
		return wall.Add(-hours * time.Hour).UnixMilli(), ""
	case c.zone == "":
		return d.localTime(wall, time.UnixMilli(arrived))
	}
	for _, days := range []int{-1, 1} {
		if name, offset := wall.AddDate(0, 0, days).In(d.location).Zone(); name == c.zone {
			return wall.Add(-time.Duration(offset) * time.Second).UnixMilli(), ""
		}
	}
	return 0, "names a zone that has no single meaning, and is not that of " + d.names.Location + "; send an offset such as +01:00"
}

// liveMargin is how far from its arrival a sample's time may be for it to count as sent live.
const liveMargin = 10 * time.Minute

// localTime finds the moment at which clocks in the configured zone showed wall.
func (d *Decoder) localTime(wall, arrived time.Time) (ms int64, problem string) {
	under := func(offsetAt time.Time) (moment time.Time, valid bool) {
		_, offset := offsetAt.In(d.location).Zone()
		moment = wall.Add(-time.Duration(offset) * time.Second)
		_, actual := moment.In(d.location).Zone()
		return moment, actual == offset
	}
	first, firstValid := under(wall.AddDate(0, 0, -1))
	second, secondValid := under(wall.AddDate(0, 0, 1))
	switch {
	case !firstValid && !secondValid:
		return 0, "does not exist in the " + d.names.Location + ", whose clocks skipped that time; send an offset or epoch time"
	case !firstValid:
		return second.UnixMilli(), ""
	case !secondValid, first.Equal(second):
		return first.UnixMilli(), ""
	// From here on the clocks were put back, and showed this time twice.
	case second.Sub(arrived) > liveMargin:
		return first.UnixMilli(), ""
	case arrived.Sub(second) <= liveMargin:
		return second.UnixMilli(), ""
	}
	return 0, "came twice in the " + d.names.Location + ", whose clocks were put back; send an offset or epoch time"
}
