package decode

import (
	"hash/crc32"
	"math"
	"strings"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// maxCount keeps a window's sums from overflowing.
const maxCount = 1e13

// loss reads a sample's lostRate, its packet counts, or both.
func (d *Decoder) loss(sample *telemetry.Sample, v *values) (f *fault) {
	counts, given, badCounts := d.counts(v)
	if v[lostRateField].kind != absent || !given {
		// Counts beside a lostRate are like an extra: a bad one costs only itself.
		sample.Counts = counts
		sample.LostRate, sample.Unmeasured, f = d.lostRate(v[lostRateField])
		return f
	}
	var measured bool
	switch sample.Counts = counts; {
	case counts == nil:
	case counts.Totals:
		counts.Unrated, measured = true, true
	default:
		sample.LostRate, measured = counts.LostRate()
	}
	sample.Unmeasured = !measured
	return badCounts
}

// counts is nil if none are given, or they say that there is no reading.
func (d *Decoder) counts(v *values) (counts *telemetry.Counts, given bool, f *fault) {
	for _, first := range [...]int{lostField, lostTotalField} {
		if v[first].kind == absent && v[first+1].kind == absent {
			continue
		}
		given = true
		lost, lostKnown, badLost := d.count(v, first)
		received, receivedKnown, badReceived := d.count(v, first+1)
		// RTCP's total of lost packets goes below zero with duplicates.
		totals := first == lostTotalField
		switch {
		case badLost != nil:
			f = badLost
		case badReceived != nil:
			f = badReceived
		case !lostKnown || !receivedKnown || received < 0 || lost < 0 && !totals:
			f = nil
		default:
			counts = &telemetry.Counts{Packets: telemetry.Packets{Lost: lost, Received: received}, Totals: totals}
			if session := v[sessionField]; totals && session.kind > null {
				counts.Session = crc32.ChecksumIEEE([]byte(session.text))
			}
			return counts, true, nil
		}
	}
	return nil, given, f
}

func (d *Decoder) count(v *values, field int) (packets int64, known bool, f *fault) {
	bad := func(problem string) (int64, bool, *fault) {
		return 0, false, &fault{reason: BadCounts, subject: d.fields[field].label, value: v[field].text, problem: problem}
	}
	text := strings.TrimSpace(v[field].text)
	n, isNumber := parseNumber(text)
	switch {
	case v[field].kind == absent:
		return bad("is missing: loss needs both the lost and the received packets")
	case v[field].conflict:
		return bad("is given twice, with different values")
	case !isNumber && isNoReading(text):
		return 0, false, nil
	case !isNumber || n.mayBeThousands():
		return bad("is not a number of packets in plain digits")
	}
	count := n.float(text)
	if count != math.Trunc(count) || math.Abs(count) > maxCount {
		return bad("is not a whole number of packets, up to 10^13")
	}
	return int64(count), true, nil
}
