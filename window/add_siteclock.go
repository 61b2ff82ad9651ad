package window

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/streamgauge/streamgauge/window/internal/dating"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// voteLasts is how long a device's latest timestamp counts.
const voteLasts = time.Minute

// poll lets the devices outvote a gateway whose clock is not synchronised, such as a box with no
// battery that has just booted.
type poll struct {
	cfg  *Config
	site *dating.SiteClock
	// next is the earliest time of the next count, which takes longer the more streams there are.
	next   time.Time
	waited bool
	// skew is the site's, for other goroutines.
	skew atomic.Int64
}

func (p *poll) open() bool {
	return p.cfg.Timestamps == telemetry.AutoTimestamps && p.cfg.Synchronised != nil && !p.cfg.Synchronised()
}

// Undecided returns how long to wait for further samples before adding these. That is once, and only if
// the first few devices that are heard are far ahead, so that the gateway's clock may be the wrong one.
// It must not overlap a call to Add.
func (s *Store) Undecided(samples []telemetry.Sample) time.Duration {
	p := s.adder.poll
	farAhead := func(s telemetry.Sample) bool { return s.Timestamp > s.Arrived+telemetry.MaxAhead }
	if p.waited || len(s.adder.streams) >= dating.Quorum || !slices.ContainsFunc(samples, farAhead) || !p.open() {
		return 0
	}
	p.waited = true
	return min(3*p.cfg.SampleInterval/2, 3*time.Second/2)
}

// count brings the site's clock up to date with a commit's samples, before they are dated.
func (p *poll) count(samples []telemetry.Sample, owners []*tracked, streams map[telemetry.Stream]*tracked, now time.Time) {
	ahead := p.site.Skew != 0 || p.site.Unsettled
	for i := range samples {
		if s := &samples[i]; s.HasTimestamp() {
			owners[i].lead, owners[i].votes = s.Timestamp-s.Arrived, true
			ahead = ahead || owners[i].lead > dating.Tolerance
		}
	}
	switch {
	case !ahead:
	case !p.open():
		*p.site = dating.SiteClock{}
	case !now.Before(p.next):
		leads := map[string]int64{}
		for stream, t := range streams {
			if lead, known := leads[stream.DeviceNum]; t.votes && now.Sub(t.active) < voteLasts && (!known || t.lead > lead) {
				leads[stream.DeviceNum] = t.lead
			}
		}
		p.site.Count(slices.Collect(maps.Values(leads)), now.UnixMilli())
		if p.next = now; len(leads) >= dating.Quorum {
			p.next = now.Add(time.Duration(len(streams)) * 100 * time.Microsecond)
		}
	}
	if was := p.skew.Swap(p.site.Skew); was == 0 && p.site.Skew != 0 {
		p.cfg.Log.Warn().Stringer("ahead", time.Duration(p.site.Skew)*time.Millisecond).
			Msg("this machine's clock is not synchronised, and most devices agree on a later time; samples are dated by theirs")
	}
}
