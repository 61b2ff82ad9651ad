package ranking

import (
	"cmp"
	"math"

	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// LossScale makes a sum of percentages whole.
const LossScale = 1e6

// Totals combine results of one stream. The sums are whole numbers, so that they come out the same in any order,
// and floats, so that none can overflow.
type Totals struct {
	Results, Samples, Degraded, Severe int64
	// LossSum is the sum of the samples' lostRate, times LossScale.
	LossSum, Worst         float64
	DegradedMs, MeasuredMs float64
	// WindowMs is the length of all windows that have a result, each counted once.
	WindowMs int64
	// The newest window, and the unit that it named.
	Newest timeline.Period
	UnitID string
}

// TotalsOf returns those of a result, which may be the first of its window.
func TotalsOf(r *telemetry.Result, first bool) Totals {
	length := r.WindowEnd - r.WindowStart
	interval := 1000.0 // ms; the usual one, for a result that does not say
	if r.ExpectedCount > 0 {
		interval = float64(length) / float64(r.ExpectedCount)
	}
	t := Totals{
		Results: 1, Samples: int64(r.SampleCount), Degraded: int64(r.DegradedCount), Severe: int64(r.SevereCount),
		LossSum: math.Round(r.LostRate * float64(r.SampleCount) * LossScale), Worst: max(r.LostRateMax, 0),
		DegradedMs: math.Round(float64(r.DegradedCount) * interval),
		// A device that sends faster than expected does not make up for its other windows.
		MeasuredMs: math.Round(min(float64(r.SampleCount)*interval, float64(length))),
		Newest:     timeline.Period{From: r.WindowStart, To: r.WindowEnd}, UnitID: r.UnitID,
	}
	if first {
		t.WindowMs = length
	}
	return t
}

// Add takes in further results.
func (t *Totals) Add(more Totals) {
	t.Results, t.Samples, t.Degraded, t.Severe = t.Results+more.Results, t.Samples+more.Samples, t.Degraded+more.Degraded, t.Severe+more.Severe
	t.LossSum, t.Worst = t.LossSum+more.LossSum, max(t.Worst, more.Worst)
	t.DegradedMs, t.MeasuredMs, t.WindowMs = t.DegradedMs+more.DegradedMs, t.MeasuredMs+more.MeasuredMs, t.WindowMs+more.WindowMs
	if cmp.Or(cmp.Compare(more.Newest.To, t.Newest.To), cmp.Compare(more.Newest.From, t.Newest.From), cmp.Compare(more.UnitID, t.UnitID)) > 0 {
		t.Newest, t.UnitID = more.Newest, more.UnitID
	}
}

// Mean is that of all samples, in percent. There must be one.
func (t *Totals) Mean() float64 { return round(t.LossSum/LossScale/float64(t.Samples), 4) }

// DegradedSeconds is the degraded samples times their interval.
func (t *Totals) DegradedSeconds() float64 { return seconds(t.DegradedMs) }

// Coverage is the percentage of a length of time that was measured.
func (t *Totals) Coverage(ms int64) float64 {
	return round(100*min(t.MeasuredMs, float64(t.WindowMs))/float64(max(ms, t.WindowMs)), 2)
}

func seconds(ms float64) float64 { return math.Round(ms) / 1000 }

func round(v float64, decimals int) float64 {
	scale := math.Pow10(decimals)
	return math.Round(v*scale) / scale
}
