// Package ranking holds the rules by which results are combined and streams ranked. A Tally applies
// them to records as they are read, and the centre's store to what it has summed up.
package ranking

import (
	"cmp"
	"slices"
	"strings"

	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Query asks for a report.
type Query struct {
	// Period may begin at 0, and may Never end.
	timeline.Period
	// Shrink lets it begin no earlier than the records, so that the hours before a gateway was installed count against no camera.
	Shrink bool
	// Site and Unit must match whole, and Search be part of a name or id, in any case. Empty ones match all.
	Site, Unit, Search string
	// Top is how many streams to rank, or 0 for all.
	Top int
}

// Matches reports whether a stream passes Unit and Search.
func (q *Query) Matches(site, unitID, name string, stream telemetry.Stream) bool {
	search := strings.ToLower(strings.TrimSpace(q.Search))
	holdsSearch := func(text string) bool { return strings.Contains(strings.ToLower(text), search) }
	return (q.Unit == "" || q.Unit == unitID) && (search == "" || slices.ContainsFunc([]string{name, stream.DeviceNum, stream.ChannelNum, unitID, site}, holdsSearch))
}

// Evidence is what is known of a query's period.
type Evidence struct {
	// Earliest is the time of the first record, in the period or not.
	Earliest int64
	Sites    map[string]*Site
}

// Site is the evidence of one site.
type Site struct {
	Streams map[telemetry.Stream]*Stream
	Contact timeline.Runs
	// Downtime is when nobody listened for it, and Removed since when nobody does.
	Downtime []timeline.Period
	Removed  int64
}

// Stream is the evidence of one stream.
type Stream struct {
	Totals
	Repeats  int64
	Label    Label
	Silences timeline.Periods
	// Retired is when it was, if no other event follows up to the end of the period.
	Retired int64
}

// Site returns a site's evidence, which may be new.
func (e *Evidence) Site(name string) *Site {
	if e.Sites == nil {
		e.Sites = map[string]*Site{}
	}
	if e.Sites[name] == nil {
		e.Sites[name] = &Site{Streams: map[telemetry.Stream]*Stream{}}
	}
	return e.Sites[name]
}

// Label is from the latest event that had one.
type Label struct {
	telemetry.Label
	At int64
}

// Take reports whether an event has changed it.
func (l *Label) Take(r *telemetry.Record) bool {
	later := cmp.Or(cmp.Compare(r.Time, l.At), cmp.Compare(r.Name, l.Name), cmp.Compare(r.UnitID, l.UnitID)) > 0
	if !later || r.Name+r.UnitID == "" && r.Type != telemetry.EventListed {
		return false
	}
	*l = Label{telemetry.Label{Name: r.Name, UnitID: r.UnitID}, r.Time}
	return true
}
