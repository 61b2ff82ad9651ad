package probe

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv/camera"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// simulate plays a script through a meter in fake time. arrival, if set, says when a frame arrives.
func simulate(script camera.Script, transport Transport, arrival func(sent time.Duration) time.Duration) ([]telemetry.Sample, camera.Count) {
	m, sender := meter{clockRate: 90_000, reliable: transport == TCP}, camera.NewSender(script)
	var samples []telemetry.Sample
	var now time.Duration
	for sent := time.Duration(0); !sender.Done(); sent += sender.Interval() {
		at := sent
		if arrival != nil {
			at = arrival(sent)
		}
		for ; now < at; now += settle / 2 {
			samples = append(samples, m.report(now, time.UnixMilli(0).Add(now), false)...)
		}
		sender.Frame(func(b []byte) {
			p, _ := parsePacket(b, len(b))
			p.arrived = at
			m.add(p)
		})
	}
	return append(samples, m.report(now, time.UnixMilli(0).Add(now), true)...), sender.Count
}

func sum(samples []telemetry.Sample) (count camera.Count) {
	for _, s := range samples {
		if s.Counts != nil {
			count.Lost, count.Received = count.Lost+s.Counts.Lost, count.Received+s.Counts.Received
		}
	}
	return count
}

func rates(samples []telemetry.Sample) (percents []int) {
	for _, s := range samples {
		percents = append(percents, int(s.LostRate))
	}
	return percents
}

func TestMinuteOfLossIsCountedExactly(t *testing.T) {
	t.Parallel()
	for _, loss := range []float64{0, 0.001, 0.05, 0.3} {
		for _, burst := range []int{1, 20} {
			for _, transport := range []Transport{UDP, TCP} {
				for seed := range uint64(5) {
					script := camera.Script{Loss: loss, Burst: burst, Reorder: 0.02, Duplicate: 0.02, RestartEvery: 7 * time.Second, Frames: 1500, PacketSize: 100, Seed: seed}
					samples, truth := simulate(script, transport, nil)
					require.Len(t, samples, 60)
					require.Equal(t, truth, sum(samples), "%s %+v", transport, script)
				}
			}
		}
	}
}

func TestExtrasAndTimesOfASteadyStream(t *testing.T) {
	t.Parallel()
	samples, _ := simulate(camera.Script{Frames: 250, PacketSize: 1012}, UDP, nil)
	for i, s := range samples {
		require.EqualValues(t, 1000*i, s.Timestamp)
		require.Equal(t, []telemetry.Extra{{Name: "kbps", Value: 3200}, {Name: "fps", Value: 25}, {Name: "jitterMs"}}, s.Extras, "the clock wraps in the third second")
	}
	samples, _ = simulate(camera.Script{Frames: 250, PacketsAFrame: 1}, UDP, func(sent time.Duration) time.Duration { return sent + sent%(80*time.Millisecond)/4 })
	require.InDelta(t, 10, samples[9].Extras[2].Value, 0.1)
}

func TestGapMakesItsSecondsAHundredPercent(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ seconds, packetsAFrame int }{{3, 16}, {12, 16}, {25, 80}} {
		script := camera.Script{PacketsAFrame: c.packetsAFrame, PacketSize: 100, GapAt: 2 * time.Second, GapFor: time.Duration(c.seconds) * time.Second, Frames: 25 * (c.seconds + 4)}
		samples, truth := simulate(script, UDP, nil)
		require.Equal(t, truth, sum(samples))
		require.Len(t, samples, c.seconds+4)
		for i, s := range samples {
			want := 0.0
			if i >= 2 && i < 2+c.seconds {
				want = 100
			}
			require.InDelta(t, want, s.LostRate, 4, "second %d of %v", i, c)
		}
	}
}

func TestStallOverTCPNeverReadsAsNoLoss(t *testing.T) {
	t.Parallel()
	stall := func(length time.Duration) func(time.Duration) time.Duration {
		return func(sent time.Duration) time.Duration {
			if sent >= 2*time.Second && sent < 2*time.Second+length {
				return 2*time.Second + length
			}
			return sent
		}
	}
	samples, _ := simulate(camera.Script{Frames: 250}, TCP, stall(5*time.Second))
	require.Equal(t, []int{0, 0, 100, 100, 100, 100, 100, 50, 0, 0}, rates(samples))
	require.InDelta(t, 3*400, sum(samples).Lost, 16)

	samples, _ = simulate(camera.Script{Frames: 150}, TCP, stall(1500*time.Millisecond))
	require.Equal(t, []int{0, 0, 0, 0, 0}, rates(samples), "a second of a shorter stall is not measured")

	samples, _ = simulate(camera.Script{Frames: 250}, TCP, func(sent time.Duration) time.Duration { return 2 * sent })
	require.Equal(t, 100, rates(samples)[6], "a link at half the rate")
}

func TestHonestSendersAreNotLate(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script  camera.Script
		arrival func(time.Duration) time.Duration
	}{
		"a frame a second":       {camera.Script{FPS: 1, Frames: 60}, func(sent time.Duration) time.Duration { return sent + sent%(3*time.Second)/20 }},
		"a slow clock, for long": {camera.Script{FPS: 1, PacketsAFrame: 1, Frames: 50_000}, func(sent time.Duration) time.Duration { return sent + sent/5000 }},
		"starts with its cache":  {camera.Script{Frames: 500}, func(sent time.Duration) time.Duration { return max(sent-6*time.Second, 0) }},
		"pauses to restart": {camera.Script{Frames: 1000, RestartEvery: 10 * time.Second}, func(sent time.Duration) time.Duration {
			return sent + sent/(10*time.Second)*4*time.Second
		}},
	} {
		for _, transport := range []Transport{UDP, TCP} {
			samples, truth := simulate(c.script, transport, c.arrival)
			require.Equal(t, truth, sum(samples), name)
			require.Equal(t, make([]int, len(samples)), rates(samples), name)
		}
	}
}

func TestPacketsThatOurSocketDroppedAreNotLost(t *testing.T) {
	t.Parallel()
	m := meter{clockRate: 90_000}
	m.add(packet{sequence: 1}, packet{sequence: 2002, overflowed: 1990, arrived: time.Millisecond})
	require.Equal(t, "{10 1992}", fmt.Sprint(sum(m.report(time.Second, time.Now(), true))))
}

func TestStrayPacketIsNeitherLossNorARestart(t *testing.T) {
	t.Parallel()
	m := meter{clockRate: 90_000}
	m.add(packet{sequence: 1}, packet{sequence: 30_000}, packet{sequence: 2}, packet{sequence: 30_001}, packet{sequence: 4})
	require.Equal(t, "{1 3}", fmt.Sprint(sum(m.report(time.Second, time.Now(), true))))
}
