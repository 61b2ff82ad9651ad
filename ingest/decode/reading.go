package decode

import (
	"math"
	"regexp"
	"strings"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// units turn a lostRate into percent.
var units = map[string]func(float64) float64{
	"percent": func(v float64) float64 { return v },
	// Rounding keeps 0.29 from becoming 28.999999999999996, on the wrong side of a threshold.
	"fraction": func(v float64) float64 { return math.Round(v*1e14) / 1e12 },
	"rtcp":     func(v float64) float64 { return v * 100 / 256 }, // RFC 3550, 6.4.1
}

// notMeasured is how C libraries, Python and JavaScript print NaN and minus infinity, and what devices say in place of a reading.
var notMeasured = regexp.MustCompile(`(?i)^(?:[-+]?(?:nan(?:\(\w*\))?|1\.#(?:ind|qnan)0*)|-inf(?:inity)?|#?n[./]?a\.?|<?nil>?|\(null\)|undefined|unknown|` +
	`unavailable|unmeasured|missing|offline|not[ _-]?(?:available|applicable|measured)|no[ _-]?(?:data|value|reading|signal)|-{2,3}|[–—?])$`)

func isNoReading(word string) bool { return isNull(word) || notMeasured.MatchString(word) }

func (d *Decoder) lostRate(v value) (percent float64, unmeasured bool, f *fault) {
	bad := func(problem string) (float64, bool, *fault) {
		return 0, false, &fault{reason: BadLostRate, subject: d.fields[lostRateField].label, value: v.text, problem: problem}
	}
	if v.kind == absent {
		return bad(d.noLostRate)
	}
	text, inPercent := cutPercent(v.text)
	n, ok := parseNumber(text)
	if !ok {
		// A lone minus that is not in quotes is what is left of a number.
		if isNoReading(text) || text == "-" && v.kind == quoted {
			return 0, true, nil
		}
		return bad("is not a number from 0 to 100 % (send null when there is no reading)")
	}
	// No loss rate reaches 1000, so a comma here is always a decimal mark.
	if percent = n.float(text); percent < 0 {
		return 0, true, nil
	}
	if !inPercent {
		percent = d.toPercent(percent)
	}
	if percent > 100 {
		return bad("is over 100 % (check " + d.names.LostRateUnit + ")")
	}
	return percent, false, nil
}

func cutPercent(s string) (string, bool) {
	s, found := strings.CutSuffix(strings.TrimSpace(s), "%")
	return strings.TrimSpace(s), found
}

// maxExtra bounds the size of an extra reading, so that no sum of them overflows.
const maxExtra = 1e15

// extras returns the extra readings that are clear. The others are left out and cost nothing else.
func (d *Decoder) extras(v *values) (extras []telemetry.Extra) {
	for i := firstExtra; i < len(d.fields); i++ {
		text, _ := cutPercent(v[i].text)
		n, ok := parseNumber(text)
		if !ok || v[i].conflict || n.mayBeThousands() {
			continue
		}
		if reading := n.float(text); math.Abs(reading) <= maxExtra {
			if extras == nil {
				extras = make([]telemetry.Extra, 0, len(d.fields)-i)
			}
			extras = append(extras, telemetry.Extra{Name: d.fields[i].label, Value: reading})
		}
	}
	return extras
}
