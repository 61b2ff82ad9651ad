package reporter

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// simulatedLink sends an endless backlog through flow control, in simulated time.
type simulatedLink struct {
	*flowControl
	now, lineFree time.Duration
	flights       []flight
}

type flight struct {
	grant
	sent, answered time.Duration
}

// run returns the share of the link's capacity that was used, and the longest wait for an answer.
func (l *simulatedLink) run(span time.Duration, perSecond int, roundTrip time.Duration) (used float64, longest time.Duration) {
	began, answered := l.now, 0
	for l.now < began+span {
		for l.inFlight < l.limit {
			g := l.acquire(context.Background(), 500, false)
			l.lineFree = max(l.lineFree, l.now) + time.Duration(g.messages)*time.Second/time.Duration(perSecond)
			l.flights = append(l.flights, flight{g, l.now, l.lineFree + roundTrip})
		}
		f := l.flights[0]
		l.flights, l.now = l.flights[1:], max(l.now, f.answered)
		l.release(f.grant, l.now-f.sent)
		answered, longest = answered+f.messages, max(longest, l.now-f.sent)
	}
	return float64(answered) / (l.now - began).Seconds() / float64(perSecond), longest
}

func TestFlowControlFillsALinkWithoutQueueingOnIt(t *testing.T) {
	t.Parallel()
	for _, perSecond := range []int{4, 30, 140, 1000} {
		// The server's own round trip is short where it is a leaf node.
		for _, roundTrip := range []time.Duration{time.Millisecond, 600 * time.Millisecond, 1500 * time.Millisecond} {
			l := &simulatedLink{flowControl: newFlowControl(time.Millisecond)}
			_, longest := l.run(time.Minute, perSecond, roundTrip)
			used, _ := l.run(time.Minute, perSecond, roundTrip)
			require.Greater(t, used, 0.7, "%d a second, %v", perSecond, roundTrip)
			require.Less(t, longest, roundTrip+3*time.Second, "%d a second, %v", perSecond, roundTrip)
		}
	}
}

func TestFlowControlRecoversWhenTheRoundTripGrows(t *testing.T) {
	t.Parallel()
	l := &simulatedLink{flowControl: newFlowControl(0)}
	l.run(time.Minute, 140, 50*time.Millisecond)
	l.run(2*time.Minute, 140, 2*time.Second)
	used, _ := l.run(time.Minute, 140, 2*time.Second)
	require.Greater(t, used, 0.5)
}
