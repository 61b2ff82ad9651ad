package timeline

import (
	"cmp"
	"slices"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Change is an event of one stream.
type Change struct {
	At, LastSeen int64
	Type         telemetry.EventType
	UnitID       string
}

// Silence is a time in which a stream's gateway did not hear it.
type Silence struct {
	Period
	UnitID string
	// Confirmed is set if an event ended it. Otherwise a result may yet shorten it.
	Confirmed bool
}

// Silences pairs a stream's events. They may have come twice or out of order, and either of a pair may be
// missing, because a gateway drops events that wait for over a day. heardAfter returns the start of the
// stream's first window after a time, or Never.
func Silences(changes []Change, heardAfter func(ms int64) int64) (all []Silence) {
	slices.SortFunc(changes, func(a, b Change) int {
		return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.LastSeen, b.LastSeen), cmp.Compare(a.Type, b.Type))
	})
	var listed int64
	for _, c := range slices.Compact(slices.Clone(changes)) {
		if c.Type == telemetry.EventListed {
			listed = c.At
			continue
		}
		next := Silence{Period: Period{cmp.Or(c.LastSeen, c.At), c.At}, UnitID: c.UnitID, Confirmed: c.Type != telemetry.EventSilent}
		if !next.Confirmed {
			next.Period = Period{cmp.Or(c.LastSeen, listed, c.At), Never}
		}
		listed = 0
		if n := len(all) - 1; n >= 0 && all[n].To == Never {
			if next.Confirmed && c.LastSeen <= all[n].From {
				all[n].To, all[n].Confirmed = c.At, true
				continue
			}
			all[n].To = min(heardAfter(all[n].From), next.From)
		}
		all = append(all, next)
	}
	// A window soon after it may be from before, on a clock that is ahead.
	if n := len(all) - 1; n >= 0 && all[n].To == Never && heardAfter(all[n].From+telemetry.MaxAhead) != Never {
		all[n].To = heardAfter(all[n].From)
	}
	return slices.DeleteFunc(all, func(s Silence) bool { return s.To <= s.From })
}
