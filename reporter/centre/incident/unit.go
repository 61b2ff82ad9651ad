package incident

// Onset is the start of one stream's incident.
type Onset struct {
	Stream, Start, WindowMs int64
}

const (
	// UnitReach is within how many windows the streams of a unit's incident begin.
	UnitReach = 2
	// SilentWindowMs stands in for the length of a silent stream's window.
	SilentWindowMs = 60_000
	// MinUnit is the fewest streams that make a unit's incident.
	MinUnit = 3
)

// Shared reports whether so many of a unit's streams are enough.
func Shared(streams int, size func() int) bool { return streams >= MinUnit && 2*streams >= size() }

// Group is the onsets [First, End) of a unit's incident.
type Group struct{ First, End int }

// Groups finds the incidents of a unit in its streams' onsets, which are sorted by start. Groups
// that share an onset are one. sizeAt gives the number of the unit's streams at a time.
func Groups(onsets []Onset, sizeAt func(ms int64) int) (groups []Group) {
	// earlier holds, for each onset, where its stream's last one ends in the list.
	earlier, last := make([]int, len(onsets)), map[int64]int{}
	for i, o := range onsets {
		earlier[i], last[o.Stream] = last[o.Stream], i+1
	}
	for first, o := range onsets {
		end, streams := first, 0
		for ; end < len(onsets) && onsets[end].Start-o.Start <= UnitReach*o.WindowMs; end++ {
			if earlier[end] <= first {
				streams++
			}
		}
		if !Shared(streams, func() int { return sizeAt(o.Start) }) {
			continue
		}
		if n := len(groups) - 1; n >= 0 && first < groups[n].End {
			groups[n].End = max(groups[n].End, end)
		} else {
			groups = append(groups, Group{first, end})
		}
	}
	return groups
}
