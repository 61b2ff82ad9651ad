package decode

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// This file reads the dates that are not ISO 8601. Libraries for that guess the order of day and month, and
// take an unknown zone for UTC.

// civil is a date and time as it was written.
type civil struct {
	year, month, day, hour, minute, second, millis int
	// offset holds if hasOffset is set. Otherwise zone is an abbreviation, or empty.
	offset    time.Duration
	hasOffset bool
	zone      string
}

var (
	// dotNetDate is in epoch ms. Its offset only says where the device is.
	dotNetDate = regexp.MustCompile(`^\\?/Date\((-?\d{1,15})(?:[-+]\d{4})?\)\\?/$`)
	// remarks are Go's monotonic reading and the zone's name that JavaScript adds.
	remarks = regexp.MustCompile(` m=[-+][\d.]+$| \([^()]*\)$`)
	// numericDate has the same kind of mark in its time as in its date, as in a file's name or EXIF.
	numericDate = regexp.MustCompile(`^(\d{4})[-_.:/](\d\d)[-_.:/](\d\d)[-_T :](\d\d)[-_.:](\d\d)[-_.:](\d\d)`)
	logYear     = regexp.MustCompile(`/(\d{4}):`)
	clockTime   = regexp.MustCompile(`(?:^|[ ,T])(\d\d?):(\d\d?)(?::(\d\d?)(?:[.,:](\d+))?)?(?: ?([AP])\.?M\b\.?)?`)
	zoneOffset  = regexp.MustCompile(`(?:^| |GMT|UTC)([-+])(\d\d?)(?::?(\d\d))?(?::00)?(?: [-+]\d{2,4})?(?:Z|\b)`)
	dateWords   = regexp.MustCompile(`\d+(?:ST|ND|RD|TH)?|\pL+|[^ ,./-]`)

	chineseWeekday = regexp.MustCompile(`(?:星期|周).`)
	plainMarks     = strings.NewReplacer("\u00a0", " ", "\u202f", " ", "−", "-", "年", "-", "月", "-", "日", " ", "时", ":", "時", ":", "分", ":", "秒", "",
		"：", ":", "上午", " AM ", "下午", " PM ")
)

const (
	ambiguousDate = "could be day/month or month/day; send the year first, or epoch time"
	shortYear     = "has a year of two digits, which could be its day; send all four"
)

// parseSpelt reads a date with its parts in any order that has one meaning. One with no year is taken to be near arrived.
func parseSpelt(text string, arrived time.Time) (c civil, problem string) {
	if len(text) > 100 {
		return c, unreadableTime
	}
	text = plainMarks.Replace(chineseWeekday.ReplaceAllString(strings.ToUpper(remarks.ReplaceAllString(text, "")), ""))
	text = logYear.ReplaceAllString(numericDate.ReplaceAllString(text, "$1-$2-$3 $4:$5:$6"), "/$1 ")
	at := clockTime.FindStringSubmatchIndex(text)
	if at == nil {
		return c, unreadableTime
	}
	g, before, after := clockTime.FindStringSubmatch(text), text[:at[0]], text[at[1]:]
	if strings.HasPrefix(after, ".") || strings.HasPrefix(after, ":") {
		return c, unreadableTime
	}
	c.hour, c.minute, c.second, c.millis = atoi(g[1]), atoi(g[2]), atoi(g[3]), atoi((g[4] + "000")[:3])
	if z := zoneOffset.FindStringSubmatch(after); z != nil {
		if after = strings.Replace(after, z[0], " ", 1); !c.setOffset(z[1], z[2], z[3]) {
			return c, noSuchTime
		}
	}

	var numbers []string
	half := g[5]
	for _, word := range dateWords.FindAllString(before+" "+after, -1) {
		digits, _ := cutDigits(word)
		switch month := nameIn(word, monthNames); {
		case digits != "" && len(digits) <= 4:
			numbers = append(numbers, digits)
		case month > 0 && c.month == 0:
			c.month = month
		case word == "AM" || word == "PM":
			half = word[:1]
		case word == "AT" || nameIn(word, dayNames) > 0:
		case c.zone == "" && digits == "" && len(word) <= 5 && 'A' <= word[0] && word[0] <= 'Z':
			c.zone = word
		default:
			return c, unreadableTime
		}
	}
	if half != "" {
		if c.hour > 12 {
			return c, noSuchTime
		}
		if c.hour %= 12; half == "P" {
			c.hour += 12
		}
	}
	if c.month > 0 {
		return c, c.placeBesideMonth(numbers, strings.Contains(before, "DAY,"), arrived)
	}
	return c, c.placeNumbers(numbers, strings.Contains(before+after, "."))
}

// placeBesideMonth finds the day and the year. Only HTTP's old form, with its whole weekday, has a year of two digits.
func (c *civil) placeBesideMonth(numbers []string, oldHTTP bool, arrived time.Time) (problem string) {
	year := slices.IndexFunc(numbers, func(n string) bool { return len(n) == 4 })
	switch {
	case len(numbers) == 1:
		// The nearest year is the one in which the month is at most six away.
		c.day, c.year = atoi(numbers[0]), arrived.Year()+(int(arrived.Month())-c.month)/7
	case len(numbers) != 2:
		return unreadableTime
	case year >= 0:
		c.year, c.day = atoi(numbers[year]), atoi(numbers[1-year])
	case oldHTTP:
		c.day, c.year = atoi(numbers[0]), 2000+atoi(numbers[1])
	default:
		return shortYear
	}
	return ""
}

// placeNumbers reads a date in digits. With dots the day comes first everywhere. With other marks it does not.
func (c *civil) placeNumbers(numbers []string, dotted bool) (problem string) {
	if len(numbers) != 3 {
		return unreadableTime
	}
	first, second, third := atoi(numbers[0]), atoi(numbers[1]), atoi(numbers[2])
	switch {
	case len(numbers[0]) == 4:
		c.year, c.month, c.day = first, second, third
	case len(numbers[2]) != 4:
		return shortYear
	case dotted || first > 12 || first == second:
		c.day, c.month, c.year = first, second, third
	case second > 12:
		c.month, c.day, c.year = first, second, third
	default:
		return ambiguousDate
	}
	return ""
}

func (c *civil) setOffset(sign, hours, minutes string) (exists bool) {
	if c.offset, c.hasOffset = time.Duration(atoi(hours)*60+atoi(minutes))*time.Minute, true; sign != "+" {
		c.offset = -c.offset
	}
	return atoi(hours) <= 18 && atoi(minutes) <= 59
}

var (
	monthNames = strings.Fields("JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER")
	dayNames   = strings.Fields("MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY")
)

// nameIn returns the place, from 1, of the name that a word is short for, or 0.
func nameIn(word string, names []string) int {
	return 1 + slices.IndexFunc(names, func(name string) bool { return len(word) >= 3 && strings.HasPrefix(name, word) })
}

// zoneHours are abbreviations that have one meaning. CST, PST, IST, BST and others have several.
var zoneHours = map[string]time.Duration{
	"Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "SAST": 2,
	"HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AWST": 8, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
	"EDT": -4, "EST": -5, "MDT": -6, "MST": -7, "PDT": -7,
}

// atoi reads digits that a pattern has matched. A group that is absent gives 0.
func atoi(digits string) int {
	if digits == "" {
		return 0
	}
	n, _ := strconv.Atoi(digits)
	return n
}
