package dating

import "slices"

const (
	// Quorum is the fewest devices that can outvote the gateway's clock.
	Quorum = 3
	// A site's clock settles for settleFor after each change, but only within bootFor of the first count.
	// That is when devices upload what they kept while the box was off.
	settleFor, bootFor = 10_000, 600_000
	// skewStep is the least change of a skew that is followed.
	skewStep = 2000
)

// SiteClock is the time that a site's devices agree on, for a gateway whose own clock is not synchronised.
type SiteClock struct {
	// Skew is how far that is ahead of the gateway's clock, or 0.
	Skew int64
	// Unsettled is set while it may be further ahead. A timestamp that is ahead is then believed.
	Unsettled bool

	first, moved int64
}

// Count takes how far each device's latest timestamp is ahead of the gateway's clock. It reorders them.
func (s *SiteClock) Count(leads []int64, now int64) {
	if s.first == 0 {
		s.first = now
	}
	slices.Sort(leads)
	majority := max(len(leads)/2+1, Quorum)
	lead, agreed := agreement(leads, majority)
	if lead <= Tolerance {
		lead = 0
	}
	if agreed && abs(lead-s.Skew) > skewStep {
		s.Skew, s.moved = lead, now
	}
	if !agreed && len(leads) >= majority && leads[len(leads)-majority] > Tolerance {
		s.moved = now
	}
	s.Unsettled = s.moved != 0 && now-s.moved < settleFor && now-s.first < bootFor
}

// agreement returns the median of the highest n sorted leads that are within the tolerance of each other.
func agreement(leads []int64, n int) (lead int64, agreed bool) {
	for i := len(leads) - n; i >= 0; i-- {
		if leads[i+n-1]-leads[i] <= Tolerance {
			return leads[i+n/2], true
		}
	}
	return 0, false
}
