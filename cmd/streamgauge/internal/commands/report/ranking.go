package report

import (
	"cmp"
	"math"
	"slices"
)

// The states of a stream or a site at the end of the period.
const (
	stateUp        = "up"
	stateSilent    = "silent"     // its gateway says that the stream sends nothing
	stateSiteDown  = "site down"  // no results and no heartbeats: nothing is known of the camera
	stateNoResults = "no results" // the results stop, and no event says why
	stateRetired   = "retired"
	stateDown      = "down"
	stateUnknown   = "unknown" // no heartbeat was read
)

// ranking is the report, as --format json prints it. Times are epoch ms, and rates percent.
type ranking struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// Results counts those used, Repeats those dropped, and Skipped what was neither a result nor an event.
	Results int `json:"results"`
	Repeats int `json:"repeats"`
	Skipped int `json:"skipped"`
	// StreamCount includes the streams that --top leaves out.
	StreamCount int         `json:"streamCount"`
	Streams     []streamRow `json:"streams"`
	Sites       []siteRow   `json:"sites"`

	// ranked is how many of Streams are there for their rank. The rest are there for their silence.
	ranked int
}

type streamRow struct {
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

type siteRow struct {
	Site        string  `json:"site"`
	Streams     int     `json:"streams"`
	DownSeconds float64 `json:"downSeconds"`
	State       string  `json:"state"`
	Since       int64   `json:"since,omitempty"`
}

// rank describes p. Windows that end after complete are not yet missed.
func (t *tally) rank(p period, complete int64) *ranking {
	f := &ranking{From: p.from, To: p.to, Results: t.results, Repeats: t.repeats, Streams: []streamRow{}, Sites: []siteRow{}}
	for name, site := range t.sites {
		outages := site.contact.outages(p.to)
		summary := siteRow{Site: name, DownSeconds: seconds(float64(outages.within(p))), State: stateUp, Since: outages.atEnd(p)}
		if summary.Since != 0 {
			summary.State = stateDown
		} else if len(site.contact) == 0 || site.contact[0].from > p.to {
			summary.State = stateUnknown
		}
		for stream, s := range site.streams {
			row := s.row(p, complete, summary.Since)
			if row.SampleCount > 0 || row.wasQuiet() {
				row.Site, row.DeviceNum, row.ChannelNum = name, stream.DeviceNum, stream.ChannelNum
				f.Streams = append(f.Streams, row)
				summary.Streams++
			}
		}
		f.Sites = append(f.Sites, summary)
	}
	slices.SortFunc(f.Sites, func(a, b siteRow) int { return cmp.Compare(a.Site, b.Site) })
	slices.SortFunc(f.Streams, worstFirst)
	for i := range f.Streams {
		f.Streams[i].Rank = i + 1
	}
	f.StreamCount = len(f.Streams)
	return f
}

func worstFirst(a, b streamRow) int {
	mean := func(r streamRow) float64 {
		if r.LostRate == nil {
			return -1
		}
		return *r.LostRate
	}
	return cmp.Or(cmp.Compare(b.DegradedSeconds, a.DegradedSeconds), cmp.Compare(mean(b), mean(a)), cmp.Compare(a.Coverage, b.Coverage),
		cmp.Compare(a.Site, b.Site), cmp.Compare(a.DeviceNum, b.DeviceNum), cmp.Compare(a.ChannelNum, b.ChannelNum))
}

// keepTop drops the streams after the first n, but for those that were quiet. With 0 it keeps all.
func (f *ranking) keepTop(n int) {
	f.ranked = min(cmp.Or(n, len(f.Streams)), len(f.Streams))
	f.Streams = slices.DeleteFunc(f.Streams, func(r streamRow) bool { return r.Rank > f.ranked && !r.wasQuiet() })
}

// wasQuiet reports whether the stream itself, and not its whole site, was missed in the period.
func (r *streamRow) wasQuiet() bool {
	return r.SilentSeconds > 0 && r.State != stateRetired || r.State == stateSilent || r.State == stateNoResults
}

func (s *streamTally) row(p period, complete, siteDownSince int64) streamRow {
	silences := s.silences()
	row := streamRow{
		Name: s.label.Name, UnitID: cmp.Or(s.unitID, s.label.UnitID), DegradedSeconds: seconds(s.degradedMs), SilentSeconds: seconds(float64(silences.within(p))),
		SampleCount: s.samples, DegradedCount: s.degraded, SevereCount: s.severe, State: stateUp,
	}
	if s.isRetired() {
		complete = min(complete, s.retired)
	}
	stopped := false
	if s.samples > 0 {
		due := s.due(p, complete)
		length := s.newest.to - s.newest.from
		span := max(due.to-due.from, s.windowMs)
		row.LostRate, row.LostRateMax = new(round(s.lossSum/float64(s.samples), 4)), new(s.worst)
		row.Coverage = round(100*min(s.measuredMs, float64(s.windowMs))/float64(span), 2)
		row.MissingWindows = new((span - s.windowMs) / length)
		// One window may be missing only because it closes late, as a stream's first one does.
		stopped = due.to-s.newest.to > length
	}
	switch since := silences.atEnd(p); {
	case s.isRetired():
		row.State, row.Since = stateRetired, s.retired
	case since != 0:
		row.State, row.Since = stateSilent, since
	case siteDownSince != 0 && (stopped || s.samples == 0):
		row.State, row.Since = stateSiteDown, siteDownSince
	case stopped:
		row.State, row.Since = stateNoResults, s.newest.to
	}
	return row
}

// due returns the run of windows that start in p and should have been reported.
func (s *streamTally) due(p period, complete int64) period {
	length := s.newest.to - s.newest.from
	roundUp := func(ms int64) int64 { return (ms + length - 1) / length * length }
	return period{roundUp(p.from), max(min(roundUp(p.to), complete/length*length), s.newest.to)}
}

func seconds(ms float64) float64 { return math.Round(ms) / 1000 }

func round(v float64, decimals int) float64 {
	scale := math.Pow10(decimals)
	return math.Round(v*scale) / scale
}
