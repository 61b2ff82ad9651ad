package window

import (
	"slices"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Running totals are stored as they came, and measured against each other only here, in order of time and
// under the stream's lock. So neither their order of arrival nor the gateway that took them matters.

func hasTotals(r telemetry.Reading) bool { return r.Counts != nil && r.Counts.Totals }

func totalOf(r *telemetry.Reading) telemetry.Total {
	t := telemetry.Total{At: r.DatedAt, Order: r.Counts.Received, Packets: r.Counts.Packets, Session: r.Counts.Session}
	if r.ID < 0 {
		_, t.Order = r.ID.Serial()
	}
	return t
}

// measureTotals turns running totals into counts, and leaves out the readings that then measure nothing.
func (c *closeBatch) measureTotals(s *closingStream, readings []telemetry.Reading) []telemetry.Reading {
	var totals []*telemetry.Reading
	for i := range readings {
		if hasTotals(readings[i]) {
			totals = append(totals, &readings[i])
		}
	}
	if totals == nil {
		return readings
	}
	slices.SortFunc(totals, func(a, b *telemetry.Reading) int { return totalOf(a).Compare(totalOf(b)) })
	for _, r := range totals {
		packets := s.history.Spans.Add(totalOf(r), c.cfg.SampleInterval)
		switch rate, measured := packets.LostRate(); {
		case measured && r.Counts.Unrated:
			r.LostRate, r.Counts = rate, &telemetry.Counts{Packets: packets}
		case measured:
			r.Counts = &telemetry.Counts{Packets: packets}
		case !r.Counts.Unrated:
			r.Counts = nil
		}
	}
	return slices.DeleteFunc(readings, hasTotals)
}

// bridges returns a late result for each base that a window's totals have given a reading before it.
func (c *closeBatch) bridges(s *closingStream, w *closingWindow) (results []*telemetry.Result) {
	if len(s.history.Spans) < 2 {
		return nil
	}
	// A total with a lostRate of its own has been counted, base or not.
	i := slices.IndexFunc(w.samples, func(sample stored) bool { return hasTotals(sample.Reading) })
	if i < 0 || !w.samples[i].Counts.Unrated {
		return nil
	}
	for _, t := range s.history.Spans.JoinWithin(w.Bounds, c.cfg.SampleInterval) {
		if rate, measured := t.LostRate(); measured {
			reading := telemetry.Reading{
				ID: telemetry.SampleID(t.At), DatedAt: t.At, LostRate: rate, UnitID: w.samples[i].UnitID, Counts: &telemetry.Counts{Packets: t.Packets},
			}
			result := c.summarise(s, telemetry.Bounds{Start: t.At - t.At%w.Length, Length: w.Length}, []telemetry.Reading{reading})
			result.Late = true
			results = append(results, result)
		}
	}
	return results
}
