package window

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestBatchesAreSmallWhileIntakeIsHurriedAndGrowWhileClosingIsBehind(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		window, overdue time.Duration
		samples         int64
		windows         int
	}{
		{time.Minute, 499 * time.Millisecond, 600, 10},
		{time.Minute, 500 * time.Millisecond, 1200, 20},
		{time.Minute, time.Hour, 4800, 80},
		{time.Hour, 0, 600, 8},
		{time.Second, 0, 600, duePage},
	} {
		clock := stoppedClock()
		p := &closePacer{now: clock.now, window: c.window, sampleInterval: time.Second}
		p.noteCommit()
		p.noteCommit()
		samples, windows := p.batchSize(c.overdue)
		require.Equal(t, []any{c.samples, c.windows}, []any{samples, windows}, "%+v", c)

		clock.jump(time.Second)
		p.noteCommit()
		samples, _ = p.batchSize(c.overdue)
		require.EqualValues(t, batchSamples, samples)
	}
}

func TestClosingGivesWayToIntakeUntilItIsAWindowBehind(t *testing.T) {
	t.Parallel()
	clock := stoppedClock()
	p := &closePacer{now: clock.now, window: time.Minute}
	took := func(d time.Duration) time.Time { return clock.now().Add(-d) }
	require.Zero(t, p.pause(took(time.Millisecond), 0))

	p.giveWay(time.Second)
	require.Equal(t, 4*time.Millisecond, p.pause(took(time.Millisecond), time.Minute-1))
	require.Equal(t, time.Second/2, p.pause(took(time.Hour), 0))
	require.Zero(t, p.pause(took(time.Millisecond), time.Minute))
	clock.jump(time.Second)
	require.Zero(t, p.pause(took(time.Millisecond), 0))
}
