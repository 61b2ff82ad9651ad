package ingest

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// simulate runs a sender with an in-flight window against the linger for ten seconds of fake time,
// with commits of 500 µs. It returns the commits made and the most messages that ever fell behind.
func simulate(t *testing.T, perSecond, inFlight int, amongOthers bool) (commits, behind int) {
	synctest.Test(t, func(t *testing.T) {
		q, window := newQueue(), make(chan struct{}, inFlight)
		subject, other := new(Sender), new(Sender)
		go func() {
			for amongOthers && q.Put(context.Background(), &Message{From: other}, 0) == nil {
				time.Sleep(time.Millisecond)
			}
		}()
		defer time.Sleep(time.Second) // The other sender notices the end.
		go func() {
			defer q.close()
			began, interval := time.Now(), time.Second/time.Duration(perSecond)
			for i := range 10 * perSecond {
				time.Sleep(time.Until(began.Add(time.Duration(i) * interval)))
				window <- struct{}{}
				behind = max(behind, int(time.Since(began)/interval)-i)
				if err := q.Put(context.Background(), &Message{From: subject}, 0); err != nil {
					t.Error(err)
				}
			}
		}()
		var l linger
		for q.wait() {
			batch := l.gather(q, nil)
			time.Sleep(500 * time.Microsecond)
			commits++
			for _, m := range batch {
				if m.From == subject {
					<-window
				}
			}
			q.release(batch)
		}
	})
	return commits, behind
}

func TestLingerGathersFromSendersThatDoNotWait(t *testing.T) {
	t.Parallel()
	commits, behind := simulate(t, 2000, 1000, false)
	require.LessOrEqual(t, commits, 500)
	require.Zero(t, behind)
}

func TestLingerDoesNotHoldUpSendersThatWait(t *testing.T) {
	t.Parallel()
	_, behind := simulate(t, 5000, 20, false) // Mosquitto's defaults, which drop what is 1,000 behind
	require.Less(t, behind, 150)
	_, behind = simulate(t, 500, 1, false)
	require.Less(t, behind, 20)
	_, behind = simulate(t, 5000, 20, true)
	require.Less(t, behind, 1000)
}

func TestLingerTellsASmallWindowFromMessagesThatNagleHolds(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		perQuickAck []int
		stalled     bool
	}{{[]int{19, 0}, true}, {[]int{50, 50}, false}} {
		q := newQueue()
		l := linger{quickAcks: []func(){func() {
			for range c.perQuickAck[0] {
				require.NoError(t, q.Put(t.Context(), &Message{From: new(Sender)}, 0))
			}
			c.perQuickAck = c.perQuickAck[1:]
		}}}
		l.gather(q, nil)
		require.Equal(t, c.stalled, l.pause > 0)
	}
}
