package telemetry

import (
	"cmp"
	"hash/crc32"
	"math"
	"slices"
	"time"
)

// Reading is a stored sample, as its window's result counts it.
type Reading struct {
	ID        SampleID
	LostRate  float64
	UnitID    string
	DatedAt   int64
	Restamped bool
	Counts    *Counts
	Extras    []Extra
}

// Fingerprint tells nearly all different readings apart, whatever the order of their extras. It is stored, and never 0.
func (r *Reading) Fingerprint() uint16 {
	mix := func(bits uint64) uint64 { return (bits ^ bits>>32) * 0x9e3779b97f4a7c15 }
	sum := mix(math.Float64bits(r.LostRate))
	if r.Counts != nil {
		sum += mix(mix(mix(uint64(r.Counts.Lost)+1)+uint64(r.Counts.Received)) + uint64(r.Counts.Session))
	}
	for _, extra := range r.Extras {
		sum += mix(mix(math.Float64bits(extra.Value)) ^ uint64(crc32.ChecksumIEEE([]byte(extra.Name))))
	}
	return max(uint16(mix(sum)>>48), 1)
}

// Rules are what a result depends on besides its samples.
type Rules struct {
	// Site goes on every result and event.
	Site string
	// SampleInterval is how often a stream is expected to send.
	SampleInterval time.Duration
	// Degraded and Severe are thresholds of lostRate, in percent.
	Degraded, Severe float64
}

// Summarise computes the result of at least one reading, none of them running totals. It sorts them by time, so that the same
// samples give the same result in whatever order they came.
func (c Rules) Summarise(stream Stream, b Bounds, readings []Reading) Result {
	slices.SortFunc(readings, func(x, y Reading) int {
		if order := cmp.Or(cmp.Compare(x.DatedAt, y.DatedAt), cmp.Compare(max(x.ID, -x.ID), max(y.ID, -y.ID))); order != 0 {
			return order
		}
		return cmp.Compare(x.Fingerprint(), y.Fingerprint())
	})
	r := Result{
		ID:            resultID(c.Site, stream, b, readings),
		Site:          c.Site,
		Stream:        stream,
		WindowStart:   b.Start,
		WindowEnd:     b.Start + b.Length,
		SampleCount:   len(readings),
		ExpectedCount: max(1, int(math.Round(float64(b.Length)/1000/c.SampleInterval.Seconds()))),
		Extras:        summariseExtras(readings),
	}
	rates := make([]float64, 0, 128) // A fixed size stays on the stack.
	var sum float64
	var run int
	for _, reading := range readings {
		rates = append(rates, reading.LostRate)
		sum += reading.LostRate
		r.UnitID = cmp.Or(reading.UnitID, r.UnitID)
		if reading.Counts != nil {
			if r.Packets == nil {
				r.Packets = new(Packets)
			}
			r.Lost, r.Received = r.Lost+reading.Counts.Lost, r.Received+reading.Counts.Received
		}
		if reading.Restamped {
			r.RestampedCount++
		}
		if reading.LostRate >= c.Severe {
			r.SevereCount++
		}
		if reading.LostRate < c.Degraded {
			run = 0
			continue
		}
		run++
		r.DegradedCount++
		r.LongestDegradedRun = max(r.LongestDegradedRun, run)
	}
	slices.Sort(rates)
	r.LostRateMin, r.LostRateMax = rates[0], rates[len(rates)-1]
	r.LostRateP95 = rates[(len(rates)*95+99)/100-1]
	r.LostRate = tidyMean(sum/float64(len(rates)), r.LostRateMin, r.LostRateMax)
	return r
}

func summariseExtras(readings []Reading) map[string]ExtraSummary {
	var extras map[string]ExtraSummary
	for _, reading := range readings {
		for _, extra := range reading.Extras {
			if extras == nil {
				extras = map[string]ExtraSummary{}
			}
			e, known := extras[extra.Name]
			if !known {
				e.Min, e.Max = extra.Value, extra.Value
			}
			e.Count++
			// A running mean in this form cannot overflow.
			e.Mean += extra.Value/float64(e.Count) - e.Mean/float64(e.Count)
			e.Min, e.Max = min(e.Min, extra.Value), max(e.Max, extra.Value)
			extras[extra.Name] = e
		}
	}
	for name, e := range extras {
		e.Mean = tidyMean(e.Mean, e.Min, e.Max)
		extras[name] = e
	}
	return extras
}

// tidyMean rounds away floating-point noise, to nine decimals, without leaving the readings' range.
func tidyMean(mean, lowest, highest float64) float64 {
	if math.Abs(mean) < 1e9 {
		mean = math.Round(mean*1e9) / 1e9
	}
	return min(max(mean, lowest), highest)
}
