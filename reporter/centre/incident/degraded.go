package incident

import (
	"cmp"
	"slices"

	"github.com/streamgauge/streamgauge/reporter/centre/ranking"
	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
)

const (
	// Reach is how many windows are looked at to open an incident, and how many that are not bad close it.
	Reach = 5
	// enoughBad of those open it.
	enoughBad = 3
)

// Grade says how a window was, or any longer time.
type Grade int

// A Bad one has a tenth of its samples degraded, and a Slight one fewer. A Severe one has half of them severe.
const (
	Clean Grade = iota
	Slight
	Bad
	Severe
)

// GradeOf needs a sample.
func GradeOf(t *ranking.Totals) Grade {
	switch {
	case t.Degraded == 0:
		return Clean
	case t.Degraded*10 < t.Samples:
		return Slight
	case t.Severe*2 < t.Samples:
		return Bad
	}
	return Severe
}

// IsBad reports whether a window is Bad or worse.
func IsBad(window *ranking.Totals) bool { return GradeOf(window) >= Bad }

// Span is a stream's bad windows, from the first one's start to the last one's end.
type Span struct {
	timeline.Period
	Peak float64
	// WindowMs is the last one's length, and UnitID the first one's unit.
	WindowMs int64
	UnitID   string
}

func (s *Span) extend(next Span) {
	if s.Peak = max(s.Peak, next.Peak); next.To > s.To {
		s.To, s.WindowMs = next.To, next.WindowMs
	}
}

// reach is the length of Reach windows, by the shorter of two.
func reach(a, b Span) int64 { return Reach * min(a.WindowMs, b.WindowMs) }

// Degradations returns the incidents in a stream's windows, each given as the totals of its results. Good windows
// may be left out, since they count as missing ones do. Incidents in settled stand, though they may grow and merge.
func Degradations(windows []ranking.Totals, settled []Span) (found []Span) {
	type step struct {
		Span
		severe, settled bool
	}
	var steps []step
	for _, span := range settled {
		steps = append(steps, step{Span: span, settled: true})
	}
	for _, w := range windows {
		if IsBad(&w) {
			steps = append(steps, step{Span: Span{w.Newest, w.Worst, w.Newest.To - w.Newest.From, w.UnitID}, severe: GradeOf(&w) == Severe})
		}
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.From, b.From) })

	var recent []Span // Bad windows that have opened nothing so far.
	for _, next := range steps {
		if n := len(found) - 1; n >= 0 && next.From-found[n].To < reach(found[n], next.Span) {
			found[n].extend(next.Span)
			continue
		}
		recent = slices.DeleteFunc(recent, func(w Span) bool { return next.From-w.From >= reach(w, next.Span) })
		if recent = append(recent, next.Span); next.settled || next.severe || len(recent) >= enoughBad {
			if next.settled {
				recent = recent[len(recent)-1:]
			}
			opened := recent[0]
			for _, w := range recent[1:] {
				opened.extend(w)
			}
			found, recent = append(found, opened), nil
		}
	}
	return found
}

const (
	// maxLag is how late a live window can come, in ms: a clock up to two minutes behind is not corrected.
	maxLag = 150_000
	// deliveryTime is how long a result may take.
	deliveryTime = 30_000
)

// ClosesAt is when the windows after a span count as missing, if its last one came at a time.
func (s *Span) ClosesAt(arrived int64) int64 {
	base := s.To
	if arrived-s.To <= maxLag {
		base = max(base, arrived)
	}
	return base + Reach*s.WindowMs + deliveryTime
}
