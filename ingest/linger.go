package ingest

import "time"

const (
	// lingerTime is how long a batch may gather. A commit costs about 100 µs of CPU whatever its size.
	lingerTime = 20 * time.Millisecond
	// After a stall, the pause before the next try doubles between these bounds. At the longest,
	// trying costs senders that wait for their acknowledgements 2 % of their time.
	minLingerPause = 2 * lingerTime
	maxLingerPause = 50 * lingerTime
)

// linger lets a batch grow while that holds nobody up. Senders with a small in-flight window, such
// as Mosquitto's default of 20, fall silent until they are acknowledged, and lingering would cap them
// at a window each 20 ms. So a wait whose second half brings nothing turns lingering off for a while.
type linger struct {
	// nudge, if set, makes the sender part with what Nagle's algorithm is holding back. Mosquitto
	// would otherwise seem to have stalled whatever its window.
	nudge func()

	pause   time.Duration
	nextTry time.Time
}

// wait returns when the messages in q should be committed.
func (l *linger) wait(q *queue) {
	if time.Now().Before(l.nextTry) {
		return
	}
	// The first nudge brings in the rest of a small window, so that the second can bring only news.
	if fillsWithin(q, lingerTime/4) || l.nudgeAndWait(q, lingerTime/4) {
		return
	}
	halfway := q.len()
	if l.nudgeAndWait(q, lingerTime/2) || q.len() > halfway {
		l.pause /= 2
		return
	}
	l.pause = min(max(2*l.pause, minLingerPause), maxLingerPause)
	l.nextTry = time.Now().Add(l.pause)
}

func (l *linger) nudgeAndWait(q *queue, d time.Duration) (filled bool) {
	if l.nudge != nil {
		l.nudge()
	}
	return fillsWithin(q, d)
}

func fillsWithin(q *queue, d time.Duration) bool {
	select {
	case <-q.filled:
		return true
	case <-time.After(d):
		return false
	}
}
