package main

import (
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"time"

	"github.com/streamgauge/streamgauge/testenv/fleet"
	"github.com/streamgauge/streamgauge/testenv/night"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// estate is sites of 1,000 streams, in units of 16. A third of all windows have some loss.
type estate struct {
	streams int
	// One stream in badOneIn is always bad. Each of the others has a burst of ten bad minutes about once in 16 hours.
	badOneIn int
	// probed gives each result a probe's packets and extras.
	probed bool
}

func siteOf(stream int) string { return fmt.Sprint("site-", stream/1000) }

// messages are what the sites send for the windows of a period, in order of time.
func (e estate) messages(from, to time.Time, window time.Duration) iter.Seq[night.Message] {
	return func(yield func(night.Message) bool) {
		random, burst := rand.New(rand.NewPCG(uint64(from.Unix()), 0)), make([]int, e.streams)
		for start := from; start.Before(to); start = start.Add(window) {
			for stream := range e.streams {
				if burst[stream]--; random.IntN(1000) == 0 {
					burst[stream] = 10
				}
				body, _ := json.Marshal(e.result(random, stream, start, window, stream%e.badOneIn == 0 || burst[stream] > 0))
				if !yield(night.Message{Body: body}) {
					return
				}
			}
			for stream := 0; stream < e.streams && window <= time.Minute; stream += 1000 {
				for beat := start; beat.Before(start.Add(window)); beat = beat.Add(night.Step) {
					body, _ := json.Marshal(telemetry.NewHeartbeat(siteOf(stream), beat.UnixMilli(), telemetry.Heartbeat{Streams: 1000}))
					if !yield(night.Message{IsEvent: true, Body: body}) {
						return
					}
				}
			}
		}
	}
}

func (e estate) result(random *rand.Rand, stream int, start time.Time, window time.Duration, bad bool) telemetry.Result {
	samples, end := int(window.Seconds()), start.Add(window).UnixMilli()
	r := telemetry.Result{
		ID: telemetry.Digest(fmt.Appendf(nil, "%d:%d", stream, end)), Site: siteOf(stream), Stream: telemetry.Stream{DeviceNum: fleet.DeviceNum(stream), ChannelNum: "1"},
		UnitID: fmt.Sprint("nvr-", stream/16), WindowStart: start.UnixMilli(), WindowEnd: end, SampleCount: samples, ExpectedCount: samples, CreateTime: end + 5000, ModifyTime: end + 5000,
	}
	upTo := func(most float64, decimals int) float64 {
		return math.Round(most*random.Float64()*math.Pow10(decimals)) / math.Pow10(decimals)
	}
	if bad {
		r.DegradedCount, r.LostRate, r.LostRateP95, r.LostRateMax = samples/5+random.IntN(samples/2), 1+upTo(2, 9), 4+upTo(2, 2), 6+upTo(3, 2)
	} else if random.IntN(3) == 0 {
		r.DegradedCount, r.LostRate, r.LostRateP95, r.LostRateMax = random.IntN(3), upTo(0.1, 9), upTo(0.5, 2), 1+upTo(2, 2)
	}
	if r.LongestDegradedRun = r.DegradedCount; e.probed {
		r.Packets = &telemetry.Packets{Lost: int64(240 * r.LostRate), Received: 23_000 + random.Int64N(2000)}
		r.Extras = map[string]telemetry.ExtraSummary{
			"kbps": {Mean: 4000 + upTo(200, 9), Min: 3000 + upTo(900, 0), Max: 4300 + upTo(900, 0), Count: samples},
			"fps":  {Mean: 24.9 + upTo(0.1, 9), Min: 24, Max: 26, Count: samples}, "jitterMs": {Mean: 1 + upTo(2, 9), Min: upTo(1, 1), Max: 3 + upTo(9, 1), Count: samples},
		}
	}
	return r
}
