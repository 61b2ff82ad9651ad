package window

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"math"
	"net/url"
	"slices"
)

// summarise computes the result of at least one record. It sorts them by time, so that the same
// samples give the same result in whatever order they came.
func (c *Config) summarise(stream Stream, b bounds, records []record) Result {
	slices.SortFunc(records, func(x, y record) int {
		return cmp.Or(cmp.Compare(x.datedAt, y.datedAt), cmp.Compare(max(x.id, -x.id), max(y.id, -y.id)))
	})
	r := Result{
		ID:            resultID(c.Site, stream, b, records),
		Site:          c.Site,
		Stream:        stream,
		WindowStart:   b.start,
		WindowEnd:     b.start + b.length,
		SampleCount:   len(records),
		ExpectedCount: max(1, int(math.Round(float64(b.length)/1000/c.SampleInterval.Seconds()))),
		Extras:        summariseExtras(records),
	}
	rates := make([]float64, 0, 128) // A fixed size stays on the stack.
	var sum float64
	var run int
	var unit string
	for _, record := range records {
		rates = append(rates, record.lostRate)
		sum += record.lostRate
		unit = cmp.Or(record.unit, unit)
		if record.restamped {
			r.RestampedCount++
		}
		if record.lostRate >= c.Severe {
			r.SevereCount++
		}
		if record.lostRate < c.Degraded {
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
	r.UnitID, _ = url.PathUnescape(unit) // A damaged label is dropped, not the readings.
	return r
}

func summariseExtras(records []record) map[string]ExtraSummary {
	var extras map[string]ExtraSummary
	for _, record := range records {
		for _, extra := range record.extras {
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

func resultID(site string, stream Stream, b bounds, records []record) string {
	content := make([]byte, 0, 4096)
	content = append(content, escape(site)+":"+member(stream.name(), b)+"\n"...)
	for _, record := range records {
		content = binary.BigEndian.AppendUint64(content, uint64(record.id))
		content = append(append(content, record.text...), '\n')
	}
	return digest(content)
}

const idLength = 32

// digest makes the id of a result or an event.
func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:idLength/2])
}
