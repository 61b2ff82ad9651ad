package dating

import (
	"cmp"
	"slices"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// judge returns the era that the beats show, if any. One that dates on arrival has the range of their timestamps.
func (e *evidence) judge(g *Gateway) (era Era, found bool) {
	for _, beats := range [][]beat{shortProof(e.beats, g), fullProof(e.beats)} {
		if beats == nil {
			continue
		}
		if era.Fault = e.standstill(beats, g); era.Fault == "" && countGaps(beats, func(a, _ beat) bool { return a.mixed }) <= outliers && keepsPace(beats, uptimeRate) {
			era.Fault = telemetry.ClockUptime
		}
		if era.Fault != "" {
			era.From, era.To = beats[0].timestamp, e.last.timestamp
			return era, true
		}
	}
	// Repeats do not keep a moving clock from being found out, unless they come like samples of their own.
	moving := slices.CompactFunc(slices.Clone(e.beats), still)
	beats := shortProof(moving, g)
	if beats == nil || !keepsPace(beats, 1) {
		beats = fullProof(moving)
	}
	if beats == nil || beats[len(beats)-1] != e.last {
		return era, false
	}
	return offsetOf(beats)
}

// recovered is judge for a clock whose timestamps are being ignored. It has to move with every sample.
func (e *evidence) recovered() (era Era, found bool) {
	if beats := fullProof(e.beats); beats != nil && countGaps(beats, still) == 0 {
		return offsetOf(beats)
	}
	return era, false
}

func offsetOf(beats []beat) (era Era, found bool) {
	lag := slices.MinFunc(beats, func(a, b beat) int { return cmp.Compare(a.lag, b.lag) }).lag
	if abs(lag) > Tolerance {
		era.Fault, era.Offset = telemetry.ClockOffset, lag
	}
	return era, keepsPace(beats, 1)
}

// fullProof returns as many of the latest beats as make a proof, or nil.
func fullProof(beats []beat) []beat {
	if len(beats) <= proof {
		return nil
	}
	return beats[len(beats)-1-proof:]
}

// shortProof is the same for a gateway that gets only its share of them.
func shortProof(beats []beat, g *Gateway) []beat {
	n := len(beats)
	// One of two gateways gets at least half of the samples. Copies of one timestamp must still last nearly a whole proof.
	for from := n - 1 - proof/2; g.Shared && from >= max(n-proof, 0); from-- {
		lasting := proof/2 - 1
		if still(beats[from], beats[n-1]) {
			lasting = proof - 2
		}
		if beats[n-1].arrived-beats[from].arrived >= int64(lasting)*g.Interval {
			return beats[from:]
		}
	}
	return nil
}

func still(a, b beat) bool { return a.timestamp == b.timestamp }

func countGaps(beats []beat, holds func(before, after beat) bool) (n int) {
	for i := range beats[1:] {
		if holds(beats[i], beats[i+1]) {
			n++
		}
	}
	return n
}

// mostGaps reports whether all gaps but the outliers are as asked.
func mostGaps(beats []beat, holds func(before, after beat) bool) bool {
	gaps := len(beats) - 1
	return countGaps(beats, holds) >= gaps-gaps*outliers/proof
}

// keepsPace reports whether timestamps with the wrong time advance at a multiple of real time. A buffer
// that drains in fits and starts may do so on average, but not from one sample to the next.
func keepsPace(beats []beat, rate int64) bool {
	within := func(least, most int64) func(a, b beat) bool {
		return func(a, b beat) bool {
			step, gap := 100*(b.timestamp-a.timestamp), rate*(b.arrived-a.arrived)
			return step >= least*gap && step <= most*gap && !b.heldBack
		}
	}
	if gaps := len(beats) - 1; gaps < proof && countGaps(beats, within(80, 115)) < gaps {
		return false
	}
	return !slices.ContainsFunc(beats, func(b beat) bool { return !b.stray }) && within(80, 110)(beats[0], beats[len(beats)-1]) &&
		mostGaps(beats, within(50, 150)) && 2*countGaps(beats, within(0, 110)) >= len(beats)-1
}

// standstill tells a clock that stands while samples come from a device that repeats itself. A healthy camera
// always reads 0, so only the pace can do that.
func (e *evidence) standstill(beats []beat, g *Gateway) telemetry.ClockFault {
	first, last, gaps := beats[0], beats[len(beats)-1], make([]int64, len(beats)-1)
	for i := range gaps {
		gaps[i] = beats[i+1].arrived - beats[i].arrived
	}
	slices.Sort(gaps)
	usual, steps := gaps[len(gaps)/2], len(gaps)-countGaps(beats, still)
	// A share of a stream is uneven, so more must speak for it: over two copies of each timestamp, and no sign of a replay.
	share := g.Shared && 2*steps < len(gaps) && usual >= g.Interval/6 && last.arrived-e.replayedAt > mostBeats*g.Interval
	even := mostGaps(beats, func(a, b beat) bool {
		gap := b.arrived - a.arrived
		return !a.mixed && (10*abs(gap-usual) <= 3*usual || share && gap >= usual/3 && gap <= 3*usual)
	})
	// A crowd of copies at short gaps is a burst, and not a pace.
	burst := steps == 0 && usual < g.Interval/2 && countGaps(e.beats, func(a, _ beat) bool { return a.crowded }) > outliers
	standing := slices.IndexFunc(e.beats, func(b beat) bool { return still(b, last) })
	// A device that sends each sample again changes its reading only with its timestamp.
	repeats := steps > 1 && countGaps(beats, func(a, b beat) bool { return still(a, b) != (a.reading == b.reading) }) == 0
	advanced := last.timestamp - first.timestamp
	switch {
	case !even || burst || len(gaps) < proof && !share || repeats || 8*(len(gaps)-steps) < 3*len(gaps):
		return ""
	case steps == 0 && 2*(last.arrived-e.beats[standing].arrived) >= 3*g.Interval:
		return telemetry.ClockStuck
	case steps == 0 || len(gaps) < proof || slices.ContainsFunc(beats, func(b beat) bool { return b.timestamp%1000 != 0 }):
		return ""
	case advanced-advanced/int64(steps) <= (last.arrived-first.arrived)*11/10:
		return telemetry.ClockCoarse
	}
	return ""
}
