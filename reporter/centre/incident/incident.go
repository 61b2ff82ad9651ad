// Package incident holds the rules that turn windows, silences and heartbeats into incidents. They are
// functions of what is known, and never of the order in which it came. Times are epoch ms.
package incident

import (
	"fmt"

	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Kind tells incidents apart.
type Kind string

// The kinds of incident.
const (
	Degraded Kind = "degraded"
	Silent   Kind = "silent"
	Unit     Kind = "unit"
	Site     Kind = "site"
)

// Kinds lists them all.
var Kinds = []Kind{Degraded, Silent, Unit, Site}

// SilentAfter is how long a silence must last, in ms, to be an incident.
const SilentAfter = 120_000

// Incident is as the API and the webhooks give it.
type Incident struct {
	ID     string `json:"id"`
	Kind   Kind   `json:"kind"`
	Site   string `json:"site"`
	UnitID string `json:"unitId"`
	telemetry.Stream
	Name  string `json:"name"`
	Start int64  `json:"start"`
	// End is nil while it is open.
	End *int64 `json:"end"`
	// LostRateMax is the worst sample of its bad windows, or nil if it has none.
	LostRateMax *float64 `json:"lostRateMax"`
	// PartOf is the id of a unit's incident, and Streams how many are part of one.
	PartOf  *string `json:"partOf"`
	Streams int     `json:"streams,omitempty"`
	// Problems are what a site's heartbeat named. There are none if it is unheard.
	Problems []string `json:"problems,omitempty"`
	// Page is the query that shows it on the fleet page.
	Page string `json:"page"`
}

// Length is in ms, up to now if it is open.
func (i *Incident) Length(now int64) int64 {
	if i.End != nil {
		now = *i.End
	}
	return max(now-i.Start, 0)
}

// ID rests on what an incident is about and on its start.
func ID(kind Kind, site, about string, start int64) string {
	return telemetry.Digest(fmt.Appendf(nil, "%s:%s:%s:%d", kind, telemetry.Escape(site), about, start))[:20]
}

// BeatInterval is how often a gateway sends a heartbeat, in ms.
const BeatInterval = 30_000

// HeardUntil is the time up to which a site would have said that a stream is back.
func HeardUntil(lastBeat, now int64) int64 {
	if lastBeat == 0 {
		return now
	}
	return min(now, lastBeat+BeatInterval+5000)
}

// Troubled returns when a site had a problem, from a run of heartbeats that named one and the runs of all its heartbeats.
func Troubled(problem timeline.Period, contact timeline.Runs) timeline.Period {
	for i, run := range contact {
		if run.To > problem.To || run.To == problem.To && i+1 < len(contact) {
			return timeline.Period{From: problem.From, To: min(problem.To+BeatInterval, run.To)}
		}
	}
	return timeline.Period{From: problem.From, To: timeline.Never}
}
