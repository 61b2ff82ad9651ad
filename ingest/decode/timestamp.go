package decode

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

const unreadableTime = "is neither epoch s, ms, µs or ns nor a date and time such as 2026-03-01T22:10:00Z"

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

func (d *Decoder) date(text string, arrived int64) (ms int64, problem string) {
	g := datePattern.FindStringSubmatch(text)
	if g == nil {
		return 0, unreadableTime
	}
	// Of each extended group and its basic twin, one is empty.
	year, month, day := atoi(g[1]), time.Month(atoi(g[2]+g[4])), atoi(g[3]+g[5])
	hour, minute, second := atoi(g[6]+g[10]), atoi(g[7]+g[11]), atoi(g[8]+g[12])
	millis := atoi((g[9] + g[13] + "000")[:3])
	utc, sign, zoneHour, zoneMinute, zoneName := g[14], g[15], atoi(g[16]), atoi(g[17]), g[18]

	midnight := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	clock := time.Duration(((hour*60+minute)*60+second)*1000+millis) * time.Millisecond
	// ISO 8601 allows 24:00:00 and a leap second.
	if midnight.Month() != month || hour >= 24 && clock != 24*time.Hour || minute > 59 || second > 60 || zoneHour > 18 || zoneMinute > 59 {
		return 0, "names a day, time or offset that does not exist"
	}
	wall := midnight.Add(clock)
	offset := time.Duration(zoneHour*60+zoneMinute) * time.Minute
	switch {
	case utc != "", sign == "+":
		return wall.Add(-offset).UnixMilli(), ""
	case sign != "":
		return wall.Add(offset).UnixMilli(), ""
	case zoneName != "":
		return 0, "names a zone but no offset; add one such as +01:00"
	}
	return d.localTime(wall, time.UnixMilli(arrived))
}

// atoi reads digits that datePattern has matched. A group that is absent gives 0.
func atoi(digits string) int {
	if digits == "" {
		return 0
	}
	n, _ := strconv.Atoi(digits)
	return n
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
