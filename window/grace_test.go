package window

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// graceFor lets time pass, a second at a time, and returns how long it takes until windows may close.
func graceFor(clock *testClock, g *outageGrace, everySecond func()) (waited time.Duration) {
	for _, waiting := g.active(); waiting; _, waiting = g.active() {
		everySecond()
		clock.jump(time.Second)
		waited += time.Second
	}
	return waited
}

func TestGraceLastsWhileABacklogComesButNotForEver(t *testing.T) {
	t.Parallel()
	for oldestSample, want := range map[time.Duration]time.Duration{0: backlogWait, 10 * time.Minute: longestGrace} {
		clock := stoppedClock()
		g := newOutageGrace(clock.now)
		g.setIntake(true)
		require.Equal(t, want, graceFor(clock, g, func() { g.stored(oldestSample) }))

		g.stored(time.Hour)
		require.Zero(t, graceFor(clock, g, func() {}), "a backlog begins no grace")
		g.restart(time.Minute)
		g.resumed(0, backlogWait)
		require.Equal(t, time.Minute, graceFor(clock, g, func() {}), "the longer wait stands")
		g.setIntake(false)
		require.Equal(t, longestGrace, graceFor(clock, g, func() {}))
	}
}

func TestSteadyTimeBeginsAgainAfterEachKindOfOutage(t *testing.T) {
	t.Parallel()
	clock := stoppedClock()
	g := newOutageGrace(clock.now)
	clock.jump(time.Hour)
	require.Zero(t, g.steadyFor(), "intake starts down")
	for _, outage := range []func(){func() { g.setIntake(true) }, g.refuse, func() { g.resumed(0, 0) }} {
		outage()
		clock.jump(time.Minute)
		g.setIntake(true) // no news
		require.Equal(t, time.Minute, g.steadyFor())
	}
}
