package poll

import (
	"time"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// counter turns a session's running totals into samples. The store could do that too, but it knows nothing
// of how a server's counters go wrong.
type counter struct {
	session string
	// last is the latest total that differed from the one before, and still has the times of the polls since.
	last  telemetry.Total
	still []int64
	// repaired is SRT's total of packets that came on a later try, as of last.
	repaired int64
	// peak is the most packets that it has received in a second, and usual how many it has lately expected.
	peak, usual float64
}

func (c *counter) add(samples []telemetry.Sample, stream telemetry.Stream, totals telemetry.Packets, repaired int64, now time.Time) []telemetry.Sample {
	total := telemetry.Total{At: now.UnixMilli(), Packets: totals}
	packets, follows := total.Since(c.last, interval)
	if follows && totals == c.last.Packets {
		c.still = append(c.still, total.At)
		return samples
	}
	seconds, still := max(float64(total.At-c.last.At)/1000, 1), c.still
	packets = beforeRepair(packets, repaired-c.repaired)
	if c.last, c.still, c.repaired = total, nil, repaired; !follows {
		return samples
	}
	// A sender's restart reads as thousands lost, and a duplicate over TCP as 65,535. No more can be lost than were sent.
	c.peak = max(c.peak, float64(packets.Received)/seconds)
	if float64(packets.Lost) > 1000+3*c.peak*seconds {
		return samples
	}
	// The server counts the packets of a gap only when the next one comes. They belong to the seconds in which
	// nothing did, if they are enough for that. Otherwise the sender had paused.
	var share int64
	expected := packets.Lost + packets.Received
	if gap := int64(len(still)); gap > 0 && c.usual > 0 && float64(packets.Lost) >= c.usual*float64(gap)/2 {
		share = min(packets.Lost/gap, expected/(gap+1))
	}
	c.usual = float64(expected) / seconds
	emit := func(at int64, p telemetry.Packets) {
		if rate, measured := p.LostRate(); measured {
			samples = append(samples, telemetry.Sample{Stream: stream, Timestamp: at, LostRate: rate, Counts: &telemetry.Counts{Packets: p}})
		}
	}
	for _, at := range still {
		emit(at, telemetry.Packets{Lost: share})
		packets.Lost -= share
	}
	emit(total.At, packets)
	return samples
}

// beforeRepair corrects SRT's counts. Its received include the repaired, and MediaMTX counts one too many
// as lost for each gap, which nearly doubles scattered loss. So each repaired packet explains up to two.
func beforeRepair(p telemetry.Packets, repaired int64) telemetry.Packets {
	repaired = max(min(repaired, p.Lost, p.Received), 0)
	return telemetry.Packets{Lost: max(repaired, p.Lost-repaired), Received: p.Received - repaired}
}
