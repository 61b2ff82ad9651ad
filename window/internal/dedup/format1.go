package dedup

import "github.com/streamgauge/streamgauge/window/telemetry"

// FromFormat1 reads the two strings in which format 1 kept a history. They hold no readings.
// A part that is damaged is left out, with an error.
func FromFormat1(recent, past string) (h History, err error) {
	head := unseal(recent)
	// The bounds and the trend's end follow from the windows.
	_, _, _ = head.next(), head.next(), head.next()
	means := make([]int64, head.count())
	for i := range means {
		means[i] = head.next()
	}
	parts := []*unpacker{unseal(past), head}
	if past == "" {
		parts = parts[1:]
	}
	for _, u := range parts {
		var b telemetry.Bounds
		var step int64
		for len(u.rest) > 0 {
			b = telemetry.Bounds{Start: b.Start + b.Length + u.next(), Length: b.Length + u.next()}
			if samples := u.ids(b.Start, &step); !u.failed {
				h.Remember(b, samples)
			}
		}
		if u.failed {
			err = ErrDamaged
		}
	}
	h.trend = h.dateMeans(means)
	return h, err
}

// dateMeans gives format 1's trend its windows. It had a mean for each that ended later than all before it.
func (h *History) dateMeans(means []int64) (trend []Point) {
	var end int64
	for _, w := range h.windows {
		if w.Start+w.Length > end {
			trend, end = append(trend, Point{Bounds: w.Bounds, Samples: int64(len(w.samples)), Peak: -1}), w.Start+w.Length
		}
	}
	n := min(len(trend), len(means))
	trend, means = trend[len(trend)-n:], means[len(means)-n:]
	for i := range trend {
		trend[i].Mean = means[i]
	}
	return trend
}
