package ranking

import (
	"cmp"
	"slices"
	"strings"

	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
)

// The states of a stream or a site at the end of the period.
const (
	StateUp        = "up"
	StateSilent    = "silent"     // its gateway says that the stream sends nothing
	StateSiteDown  = "site down"  // no results and no heartbeats: nothing is known of the camera
	StateNoResults = "no results" // the results stop, and no event says why
	StateRetired   = "retired"
	StateDown      = "down"
	StateUnknown   = "unknown" // no heartbeat was read
	StateRemoved   = "removed"
)

// Report is the answer to a Query. Times are epoch ms, and rates percent.
type Report struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// Results counts those used, Repeats those dropped, and Skipped what was neither a result nor an event.
	Results int64 `json:"results"`
	Repeats int64 `json:"repeats"`
	Skipped int   `json:"skipped"`
	// StreamCount includes the streams that Top leaves out.
	StreamCount int         `json:"streamCount"`
	Streams     []StreamRow `json:"streams"`
	Sites       []SiteRow   `json:"sites"`
}

// StreamRow is one stream over the period.
type StreamRow struct {
	Rank            int     `json:"rank"`
	Site            string  `json:"site"`
	DeviceNum       string  `json:"deviceNum"`
	ChannelNum      string  `json:"channelNum"`
	Name            string  `json:"name"`
	UnitID          string  `json:"unitId"`
	DegradedSeconds float64 `json:"degradedSeconds"`
	// Without a sample there is no mean and no worst: they are nil, never 0.
	LostRate       *float64 `json:"lostRate"`
	LostRateMax    *float64 `json:"lostRateMax"`
	Coverage       float64  `json:"coverage"`
	MissingWindows *int64   `json:"missingWindows"`
	SampleCount    int64    `json:"sampleCount"`
	DegradedCount  int64    `json:"degradedCount"`
	SevereCount    int64    `json:"severeCount"`
	SilentSeconds  float64  `json:"silentSeconds"`
	State          string   `json:"state"`
	// Since is when a state other than up began.
	Since int64 `json:"since,omitempty"`
}

// SiteRow is one site over the period.
type SiteRow struct {
	Site        string  `json:"site"`
	Streams     int     `json:"streams"`
	DownSeconds float64 `json:"downSeconds"`
	State       string  `json:"state"`
	Since       int64   `json:"since,omitempty"`
}

// deliveryTime is how long after its window's end, in ms, a result is not yet missed.
const deliveryTime = 30_000

// Rank answers a query as things stand at now.
func (e *Evidence) Rank(q Query, now int64) *Report {
	p := timeline.Period{From: q.From, To: min(q.To, now)}
	if q.Shrink {
		p.From = max(p.From, e.Earliest)
	}
	p.From = min(p.From, p.To)
	f := &Report{From: p.From, To: p.To, Streams: []StreamRow{}, Sites: []SiteRow{}}
	for name, site := range e.Sites {
		if q.Site != "" && q.Site != name {
			continue
		}
		summary := site.row(name, p)
		for stream, s := range site.Streams {
			row := s.row(p, now-deliveryTime, &summary)
			row.Site, row.DeviceNum, row.ChannelNum = name, stream.DeviceNum, stream.ChannelNum
			if (row.SampleCount > 0 || row.WasQuiet()) && q.Matches(name, row.UnitID, row.Name, stream) {
				f.Streams, f.Results, f.Repeats = append(f.Streams, row), f.Results+s.Results, f.Repeats+s.Repeats
				summary.Streams++
			}
		}
		if summary.Streams > 0 || len(site.Contact) > 0 && q.Unit+q.Search == "" && (site.Removed == 0 || site.Removed > p.From) {
			f.Sites = append(f.Sites, summary)
		}
	}
	slices.SortFunc(f.Sites, func(a, b SiteRow) int { return cmp.Compare(a.Site, b.Site) })
	slices.SortFunc(f.Streams, worstFirst)
	for i := range f.Streams {
		f.Streams[i].Rank = i + 1
	}
	if f.StreamCount = len(f.Streams); q.Top > 0 {
		f.Streams = slices.DeleteFunc(f.Streams, func(r StreamRow) bool { return r.Rank > q.Top && !r.WasQuiet() })
	}
	return f
}

func worstFirst(a, b StreamRow) int {
	mean := func(r *StreamRow) float64 {
		if r.LostRate == nil {
			return -1
		}
		return *r.LostRate
	}
	if order := cmp.Or(cmp.Compare(b.DegradedSeconds, a.DegradedSeconds), cmp.Compare(mean(&b), mean(&a)), cmp.Compare(a.Coverage, b.Coverage)); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.Site, b.Site), strings.Compare(a.DeviceNum, b.DeviceNum), strings.Compare(a.ChannelNum, b.ChannelNum))
}

// WasQuiet reports whether the stream itself, and not its whole site, was missed in the period.
func (r *StreamRow) WasQuiet() bool {
	return r.SilentSeconds > 0 && r.State != StateRetired || r.State == StateSilent || r.State == StateNoResults
}

func (s *Site) row(name string, p timeline.Period) SiteRow {
	outages := s.Contact.Outages(p.To, s.Downtime)
	row := SiteRow{Site: name, DownSeconds: seconds(float64(outages.Within(p))), State: StateUp, Since: outages.Since(p.To)}
	switch {
	case s.Removed != 0 && s.Removed <= p.To:
		row.State, row.Since = StateRemoved, s.Removed
	case row.Since != 0:
		row.State = StateDown
	case len(s.Contact) == 0 || s.Contact[0].From > p.To:
		row.State = StateUnknown
	}
	return row
}

// row describes p. Windows that end after complete are not yet missed.
func (s *Stream) row(p timeline.Period, complete int64, site *SiteRow) StreamRow {
	row := StreamRow{
		Name: s.Label.Name, UnitID: cmp.Or(s.UnitID, s.Label.UnitID), DegradedSeconds: s.DegradedSeconds(), SilentSeconds: seconds(float64(s.Silences.Within(p))),
		SampleCount: s.Samples, DegradedCount: s.Degraded, SevereCount: s.Severe, State: StateUp,
	}
	var retired int64
	if s.Retired > s.Newest.From { // Otherwise it has come back.
		retired = s.Retired
	} else if site.State == StateRemoved {
		retired = site.Since
	}
	complete = min(complete, cmp.Or(retired, complete))
	stopped := false
	if s.Samples > 0 {
		due := s.due(p, complete)
		length := s.Newest.To - s.Newest.From
		span := max(due.To-due.From, s.WindowMs)
		row.LostRate, row.LostRateMax, row.Coverage = new(s.Mean()), new(s.Worst), s.Coverage(span)
		row.MissingWindows = new((span - s.WindowMs) / length)
		// One window may be missing only because it closes late, as a stream's first one does.
		stopped = due.To-s.Newest.To > length
	}
	switch since := s.Silences.Since(p.To); {
	case retired != 0:
		row.State, row.Since = StateRetired, retired
	case since != 0:
		row.State, row.Since = StateSilent, since
	case site.State == StateDown && (stopped || s.Samples == 0):
		row.State, row.Since = StateSiteDown, site.Since
	case stopped:
		row.State, row.Since = StateNoResults, s.Newest.To
	}
	return row
}

// due returns the run of windows that start in p and should have been reported.
func (s *Stream) due(p timeline.Period, complete int64) timeline.Period {
	length := s.Newest.To - s.Newest.From
	roundUp := func(ms int64) int64 { return (ms + length - 1) / length * length }
	return timeline.Period{From: roundUp(p.From), To: max(min(roundUp(p.To), complete/length*length), s.Newest.To)}
}
