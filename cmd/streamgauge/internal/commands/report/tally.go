package report

import (
	"hash/maphash"
	"math"
	"slices"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/feed"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// tally sums up records in any order, without keeping them.
type tally struct {
	asked period
	sites map[string]*siteTally
	seed  maphash.Seed
	// earliest and latest bound the times of all records, in the period or not.
	earliest, latest int64
	results, repeats int
	hasEvents        bool
}

type siteTally struct {
	streams map[telemetry.Stream]*streamTally
	contact contact
}

type streamTally struct {
	// marks holds, sorted, each result's window start in seconds (high half) and a hash of its id (low half).
	// An id only has to differ from the few others of its window, so 8 bytes a result find all repeats.
	marks []uint64

	samples, degraded, severe int64
	lossSum, worst            float64
	degradedMs, measuredMs    float64
	// windowMs is the length of all windows that have a result, each counted once.
	windowMs int64
	// The newest window, and the unit that it named.
	newest period
	unitID string

	changes []change
	// label is from the latest event that had one, at labelled.
	label    telemetry.Label
	labelled int64
	// retired is when it last was, up to the end of the period. expected is the latest event by which it was not.
	retired, expected int64
}

func newTally(asked period) *tally {
	return &tally{asked: asked, sites: map[string]*siteTally{}, seed: maphash.MakeSeed(), earliest: math.MaxInt64}
}

func (t *tally) add(r *feed.Record) {
	if r.IsEvent() {
		t.addEvent(r)
		return
	}
	t.earliest, t.latest = min(t.earliest, r.WindowStart), max(t.latest, r.WindowEnd)
	if r.WindowStart < t.asked.from || r.WindowStart >= t.asked.to {
		return
	}
	if t.stream(r).add(&r.Result, uint32(maphash.String(t.seed, r.ID))) {
		t.results++
	} else {
		t.repeats++
	}
}

func (t *tally) addEvent(r *feed.Record) {
	t.earliest, t.latest, t.hasEvents = min(t.earliest, r.Time), max(t.latest, r.Time), true
	if r.Type == telemetry.EventHeartbeat {
		t.site(r.Site).contact.add(r.Time)
	} else if r.Type.OfStream() {
		t.stream(r).addEvent(r, t.asked.to)
	}
}

func (s *streamTally) addEvent(r *feed.Record, end int64) {
	if label := (telemetry.Label{Name: r.Name, UnitID: r.UnitID}); r.Time >= s.labelled && (label != telemetry.Label{} || r.Type == telemetry.EventListed) {
		s.label, s.labelled = label, r.Time
	}
	switch {
	case r.Time > end:
	case r.Type == telemetry.EventRetired:
		s.retired = max(s.retired, r.Time)
	default:
		s.expected = max(s.expected, r.Time)
	}
	if r.Type != telemetry.EventListed {
		s.changes = append(s.changes, change{at: r.Time, lastSeen: r.LastSeen, silent: r.Type == telemetry.EventSilent})
	}
}

// isRetired is false for a stream that has come back since.
func (s *streamTally) isRetired() bool { return s.retired > max(s.expected, s.newest.from) }

func (t *tally) site(name string) *siteTally {
	if t.sites[name] == nil {
		t.sites[name] = &siteTally{streams: map[telemetry.Stream]*streamTally{}}
	}
	return t.sites[name]
}

func (t *tally) stream(r *feed.Record) *streamTally {
	streams := t.site(r.Site).streams
	if streams[r.Stream] == nil {
		streams[r.Stream] = &streamTally{}
	}
	return streams[r.Stream]
}

func startOf(mark uint64) int64 { return int64(mark>>32) * 1000 }

// add counts the result, unless it is a repeat.
func (s *streamTally) add(r *telemetry.Result, idHash uint32) bool {
	mark := uint64(r.WindowStart/1000)<<32 | uint64(idHash)
	i, repeat := slices.BinarySearch(s.marks, mark)
	if repeat {
		return false
	}
	length := r.WindowEnd - r.WindowStart
	known := i > 0 && startOf(s.marks[i-1]) == startOf(mark) || i < len(s.marks) && startOf(s.marks[i]) == startOf(mark)
	if !known {
		s.windowMs += length
	}
	s.marks = slices.Insert(s.marks, i, mark)
	if r.WindowEnd > s.newest.to {
		s.newest, s.unitID = period{r.WindowStart, r.WindowEnd}, r.UnitID
	}

	interval := 1000.0 // ms; the usual one, for a result that does not say
	if r.ExpectedCount > 0 {
		interval = float64(length) / float64(r.ExpectedCount)
	}
	s.samples += int64(r.SampleCount)
	s.degraded += int64(r.DegradedCount)
	s.severe += int64(r.SevereCount)
	s.lossSum += r.LostRate * float64(r.SampleCount)
	s.worst = max(s.worst, r.LostRateMax)
	s.degradedMs += float64(r.DegradedCount) * interval
	// A device that sends faster than expected does not make up for its other windows.
	s.measuredMs += min(float64(r.SampleCount)*interval, float64(length))
	return true
}
