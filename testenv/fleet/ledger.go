package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
)

// Verdict compares a centre's results with the ledger.
type Verdict struct {
	Acknowledged, Counted int64
	// Lost and Doubled are summed over windows, so that one cannot hide the other.
	Lost, Doubled int64
	Results       int
	// Split is how many results share their window with an earlier one.
	Split int

	faults    []error
	tolerance float64
}

// Err is nil if every acknowledged sample is in exactly one result, and every mean is right.
func (v Verdict) Err() error {
	if len(v.faults) == 0 {
		return nil
	}
	return fmt.Errorf("%d samples lost and %d doubled; the first of %d faults:\n%w",
		v.Lost, v.Doubled, len(v.faults), errors.Join(v.faults[:min(len(v.faults), 8)]...))
}

// Check is meant for after Run has returned nil, when all that was sent has been acknowledged.
func (f *Fleet) Check(centre *Centre) Verdict { return f.CheckBefore(centre, math.MaxInt64) }

// CheckBefore checks only the windows up to a boundary, which is in epoch ms on the devices' clocks.
func (f *Fleet) CheckBefore(centre *Centre, boundary int64) Verdict {
	v := Verdict{Acknowledged: f.Acknowledged(), Counted: centre.Counted(), tolerance: max(centre.tolerance, 1e-8)}
	byDevice := map[string][]Result{}
	for _, r := range centre.Results() {
		if r.WindowStart < boundary {
			byDevice[r.DeviceNum] = append(byDevice[r.DeviceNum], r)
			v.Results++
		}
	}
	if err := centre.Err(); err != nil {
		v.faults = append(v.faults, err)
	}

	for stream := range f.cfg.Streams {
		d, place := f.devices[stream%f.cfg.Connections], int64(stream/f.cfg.Connections)
		rounds := (d.acknowledged() - place + d.streams - 1) / d.streams
		for rounds > 0 && f.timestamp(stream, rounds-1) >= boundary {
			rounds--
		}
		check := f.checkStream
		if f.clocks[stream].Load() != nil {
			check = f.checkBrokenClock
		}
		check(&v, stream, rounds, byDevice[DeviceNum(stream)])
		delete(byDevice, DeviceNum(stream))
	}
	for device := range byDevice {
		v.faults = append(v.faults, fmt.Errorf("results for %q, which is not in the fleet", device))
	}
	return v
}

// checkStream walks a stream's samples and results in time order. Results whose windows overlap,
// because they are late or the window's length changed, are weighed together.
func (f *Fleet) checkStream(v *Verdict, stream int, rounds int64, results []Result) {
	slices.SortFunc(results, func(a, b Result) int { return cmp.Compare(a.WindowStart, b.WindowStart) })
	fault := func(format string, args ...any) {
		v.faults = append(v.faults, fmt.Errorf("stream %s: %s", DeviceNum(stream), fmt.Sprintf(format, args...)))
	}
	var round int64
	// take passes the samples before a time, and returns their number and their sum.
	take := func(before int64) (n int64, sum float64) {
		for ; round < rounds && f.timestamp(stream, round) < before; round++ {
			n, sum = n+1, sum+f.LostRate(stream, round)
		}
		return n, sum
	}
	skip := func(before int64) {
		if n, _ := take(before); n > 0 {
			v.Lost += n
			fault("%d samples up to %d are in no result", n, f.timestamp(stream, round-1))
		}
	}

	for len(results) > 0 {
		start, end := results[0].WindowStart, results[0].WindowEnd
		var counted int64
		var weighted float64
		firsts := map[[2]int64]int{}
		for v.Split--; len(results) > 0 && results[0].WindowStart < end; results = results[1:] {
			r := results[0]
			end, counted, weighted = max(end, r.WindowEnd), counted+r.SampleCount, weighted+r.LostRate*float64(r.SampleCount)
			v.Split++
			if bounds := [2]int64{r.WindowStart, r.WindowEnd}; !r.Late {
				if firsts[bounds]++; firsts[bounds] > 1 {
					fault("two results for the window at %d, and neither is late", r.WindowStart)
				}
			}
		}
		skip(start)
		switch n, sum := take(end); {
		case n != counted:
			v.Lost, v.Doubled = v.Lost+max(0, n-counted), v.Doubled+max(0, counted-n)
			fault("[%d, %d) has %d samples, but %d were counted", start, end, n, counted)
		case math.Abs(sum-weighted)/float64(n) > v.tolerance:
			fault("[%d, %d) has the mean %v, but %v was reported", start, end, sum/float64(n), weighted/float64(n))
		}
	}
	skip(math.MaxInt64)
}
