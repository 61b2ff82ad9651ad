package incident

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
)

// SortByImportance puts first those that are open, then those of sites and units, then the longest.
func SortByImportance(all []Incident, now int64) {
	rank := func(i *Incident) (n int) {
		if i.End != nil {
			n += 2
		}
		if i.DeviceNum != "" {
			n++
		}
		return n
	}
	slices.SortFunc(all, func(a, b Incident) int {
		return cmp.Or(cmp.Compare(rank(&a), rank(&b)), cmp.Compare(b.Length(now), a.Length(now)), cmp.Compare(a.ID, b.ID))
	})
}

// WithoutParts drops those whose unit's incident is there too.
func WithoutParts(all []Incident) []Incident {
	units := map[string]bool{}
	for _, i := range all {
		units[i.ID] = i.Kind == Unit
	}
	return slices.DeleteFunc(all, func(i Incident) bool { return i.PartOf != nil && units[*i.PartOf] })
}

// PageOf returns the query of the fleet page's view that shows some incidents, with a margin. It goes by
// time, since an id changes when late results move the start.
func PageOf(all ...Incident) string {
	first := all[0]
	from, to, open, query := first.Start, first.Start, false, url.Values{"view": {"map"}, "site": {first.Site}}
	for _, i := range all {
		from, to, open = min(from, i.Start), max(to, *cmp.Or(i.End, &i.Start)), open || i.End == nil
		if i.Site != first.Site {
			query.Del("site")
		}
	}
	const leastMargin = 15 * 60_000
	margin := max((to-from)/4, leastMargin)
	query.Set("from", strconv.FormatInt(max(from-margin, 0), 10))
	if !open {
		query.Set("to", strconv.FormatInt(to+margin, 10))
	}
	if len(all) > 1 {
		return "?" + query.Encode()
	}
	query.Set("at", strconv.FormatInt(first.Start, 10))
	if first.Kind == Unit {
		query.Set("unit", first.UnitID)
	} else if first.Kind != Site {
		query.Set("view", "camera")
		query.Set("deviceNum", first.DeviceNum)
		query.Set("channelNum", first.ChannelNum)
	}
	return "?" + query.Encode()
}
