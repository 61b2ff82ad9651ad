package fleet

import (
	"fmt"
	"time"
)

// ClockFault is a way in which a stream's clock goes wrong, and stays so.
type ClockFault struct {
	// timestamp is given the true time, and that at which the clock went wrong.
	timestamp func(now, since int64) int64
	// anonymous is set if the samples are then like those with no timestamp, which count again when they are resent.
	anonymous bool
}

func offBy(d time.Duration) ClockFault {
	return ClockFault{timestamp: func(now, _ int64) int64 { return now + d.Milliseconds() }}
}

// ClockFaults has one of each kind.
var ClockFaults = []ClockFault{
	offBy(-time.Hour), offBy(9 * time.Minute), offBy(-11 * 365 * 24 * time.Hour),
	{timestamp: func(_, since int64) int64 { return since }, anonymous: true},
	{timestamp: func(now, since int64) int64 { return now - since + (14 * 24 * time.Hour).Milliseconds() }, anonymous: true},
}

type brokenClock struct {
	ClockFault
	round int64
}

// BreakClock makes a stream's clock go wrong a second from now. It must be right until then.
func (f *Fleet) BreakClock(stream int, fault ClockFault) {
	f.clocks[stream].Store(&brokenClock{fault, int64((time.Since(f.cfg.Start)+time.Second)/f.cfg.Interval) + 1})
}

// shown is the timestamp that a stream's clock gives a sample.
func (f *Fleet) shown(stream int, round int64) int64 {
	if clock := f.clocks[stream].Load(); clock != nil && round >= clock.round {
		return clock.timestamp(f.timestamp(stream, round), f.timestamp(stream, clock.round))
	}
	return f.timestamp(stream, round)
}

// checkBrokenClock goes by the stream's totals, since its dates are the gateway's estimates.
func (f *Fleet) checkBrokenClock(v *Verdict, stream int, rounds int64, results []Result) {
	var counted, inTime int64
	from, to := f.cfg.Start.Add(-f.cfg.Behind).UnixMilli(), time.Now().UnixMilli()
	for _, r := range results {
		if counted += r.SampleCount; r.WindowEnd > from && r.WindowStart <= to {
			inTime += r.SampleCount
		}
	}
	lost, doubled := max(rounds-f.cfg.ClockAllowance-inTime, 0), max(counted-rounds, 0)
	if f.clocks[stream].Load().anonymous {
		doubled = 0
	}
	if v.Lost, v.Doubled = v.Lost+lost, v.Doubled+doubled; lost+doubled > 0 {
		v.faults = append(v.faults, fmt.Errorf("stream %s, whose clock went wrong, has %d samples, but %d were counted and %d of those at the right time",
			DeviceNum(stream), rounds, counted, inTime))
	}
}
