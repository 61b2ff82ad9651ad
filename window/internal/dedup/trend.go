package dedup

import (
	"math"
	"slices"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Point is a window in a stream's trend, with all its results.
type Point struct {
	telemetry.Bounds
	Samples int64
	// Mean and Peak are in hundredths of a percent. Peak is -1 where format 1 did not keep it.
	Mean, Peak int64
}

const trendLength = 30

// Plot adds a result to the trend. That holds the windows that were reported last, whatever their time, so that neither
// a buffer nor a clock that has stepped back is hidden behind windows with later dates.
func (h *History) Plot(r *telemetry.Result) {
	next := Point{
		Bounds:  telemetry.Bounds{Start: r.WindowStart, Length: r.WindowEnd - r.WindowStart},
		Samples: int64(r.SampleCount), Mean: int64(math.Round(100 * r.LostRate)), Peak: int64(math.Round(100 * r.LostRateMax)),
	}
	i := slices.IndexFunc(h.trend, func(p Point) bool { return p.Bounds == next.Bounds })
	if i < 0 {
		h.trend = append(h.trend[max(0, len(h.trend)+1-trendLength):], next)
		return
	}
	p := &h.trend[i]
	sum := float64(p.Mean*p.Samples) + 100*r.LostRate*float64(next.Samples)
	p.Samples += next.Samples
	p.Mean, p.Peak = int64(math.Round(sum/float64(p.Samples))), max(p.Peak, next.Peak)
}

// Trend reads a stored summary's, in the order in which its windows were first reported. A damaged summary has none.
func Trend(text string) []Point { return unseal(text).summary().trend }

// appendTrend writes each window as it differs from what would follow the one before, so a healthy one takes five bytes.
func appendTrend(b []byte, trend []Point) []byte {
	b = appendVarints(b, int64(len(trend)))
	var before Point
	for _, p := range trend {
		b, before = appendVarints(b, p.Start-before.Start-before.Length, p.Length-before.Length, p.Samples, p.Mean, p.Peak), p
	}
	return b
}

func (u *unpacker) trend() []Point {
	n := u.count()
	trend := make([]Point, n, n+1)
	var p Point
	for i := range trend {
		p = Point{telemetry.Bounds{Start: p.Start + p.Length + u.next(), Length: p.Length + u.next()}, u.next(), u.next(), u.next()}
		trend[i] = p
	}
	return trend
}
