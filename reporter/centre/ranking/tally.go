package ranking

import (
	"sort"

	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Tally sums up records in any order, without keeping them.
type Tally struct {
	Evidence
	// Latest is the time of the last record, in the period or not.
	Latest    int64
	HasEvents bool

	asked   Query
	streams map[siteStream]*streamTally
}

type siteStream struct {
	site string
	telemetry.Stream
}

type streamTally struct {
	Stream
	// marks place windows by the second.
	marks   timeline.Marks
	changes []timeline.Change
	// Up to the end of the period: when it was last retired, and the latest other event.
	retired, expected int64
}

// NewTally returns an empty one.
func NewTally(asked Query) *Tally {
	return &Tally{Evidence: Evidence{Earliest: timeline.Never}, asked: asked, streams: map[siteStream]*streamTally{}}
}

// Add counts a record, unless it is a repeat.
func (t *Tally) Add(r *telemetry.Record) {
	if r.IsEvent() {
		t.addEvent(r)
		return
	}
	t.Earliest, t.Latest = min(t.Earliest, r.WindowStart), max(t.Latest, r.WindowEnd)
	if r.WindowStart < t.asked.From || r.WindowStart >= t.asked.To {
		return
	}
	s := t.stream(r)
	if added, first := s.marks.Add(timeline.NewMark(uint32(r.WindowStart/1000), timeline.HashID(r.ID))); added {
		s.Add(TotalsOf(&r.Result, first))
	} else {
		s.Repeats++
	}
}

func (t *Tally) addEvent(r *telemetry.Record) {
	t.Earliest, t.Latest, t.HasEvents = min(t.Earliest, r.Time), max(t.Latest, r.Time), true
	if r.Type == telemetry.EventHeartbeat {
		t.Site(r.Site).Contact.Add(r.Time)
	}
	if !r.Type.OfStream() {
		return
	}
	s := t.stream(r)
	s.Label.Take(r)
	s.changes = append(s.changes, timeline.Change{At: r.Time, LastSeen: r.LastSeen, Type: r.Type})
	switch {
	case r.Time > t.asked.To:
	case r.Type == telemetry.EventRetired:
		s.retired = max(s.retired, r.Time)
	default:
		s.expected = max(s.expected, r.Time)
	}
}

func (t *Tally) stream(r *telemetry.Record) *streamTally {
	key := siteStream{r.Site, r.Stream}
	s := t.streams[key]
	if s == nil {
		s = new(streamTally)
		t.streams[key], t.Site(r.Site).Streams[r.Stream] = s, &s.Stream
	}
	return s
}

// Report ranks what has been added, as things stand at now.
func (t *Tally) Report(now int64) *Report {
	for _, s := range t.streams {
		s.Silences, s.Retired = nil, 0
		for _, silence := range timeline.Silences(s.changes, s.heardAfter) {
			s.Silences = append(s.Silences, silence.Period)
		}
		if s.retired > s.expected {
			s.Retired = s.retired
		}
	}
	return t.Rank(t.asked, now)
}

func (s *streamTally) heardAfter(ms int64) int64 {
	start := func(i int) int64 { return int64(s.marks[i].Window()) * 1000 }
	if i := sort.Search(len(s.marks), func(i int) bool { return start(i) > ms }); i < len(s.marks) {
		return start(i)
	}
	return timeline.Never
}
