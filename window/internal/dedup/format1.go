package dedup

import "github.com/streamgauge/streamgauge/window/telemetry"

// FromFormat1 reads the two strings in which format 1 kept a history. They hold no readings.
// A part that is damaged is left out, with an error.
func FromFormat1(recent, past string) (h History, err error) {
	head := unseal(recent)
	s := head.summary()
	h.trend, h.trendEnd = s.trend, s.trendEnd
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
	return h, err
}
