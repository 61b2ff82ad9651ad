package ingest

import (
	"slices"
	"time"

	"github.com/streamgauge/streamgauge/delay/wake"
)

// ReadTick is the beat on which paced connections are read.
const ReadTick = 15 * time.Millisecond

// UntilTick is the time to the next beat.
func UntilTick(from time.Time) time.Duration {
	return ReadTick - time.Duration(from.UnixNano())%ReadTick
}

const (
	// A batch gathers for two ticks, since a commit costs about 100 µs of CPU whatever its size.
	// That is short of the 40 ms after which TCP's delayed ACK would make a stalled sender seem busy.
	lingerTime = 2 * ReadTick
	// readTime is how long after a tick the connections have surely been read.
	readTime = 2 * time.Millisecond
	// After a stall, the pause before the next try doubles between these bounds. At the longest,
	// trying costs senders that wait for their acknowledgements 2 % of their time.
	minLingerPause = 2 * lingerTime
	maxLingerPause = 50 * lingerTime
	// stalledAfter is how many batches in a row show that one sender among others is waiting.
	stalledAfter = 5
)

// linger lets a batch grow while that holds nobody up. Senders with a small in-flight window, such
// as Mosquitto's default of 20, fall silent until they are acknowledged, and lingering would cap them
// at a window a batch. So a wait whose second half brings nothing turns lingering off for a while.
type linger struct {
	// quickAcks are those of the sources. Without one, Mosquitto would seem to have stalled whatever its window.
	quickAcks []func()

	pause   time.Duration
	nextTry time.Time
	batch   uint64 // counts the waits that ran their time
}

// senderStats is what linger knows of a sender: it has sent only in the first half of streak batches, up to batch.
type senderStats struct{ batch, streak uint64 }

// gather takes the messages in q once they should be committed, as queue.take does.
func (l *linger) gather(q *queue, previous []Message) []Message {
	if time.Now().Before(l.nextTry) {
		return q.take(previous)
	}
	halfway, filled := l.wait(q)
	messages := q.take(previous)
	stalled := !filled && l.stalled(messages[:halfway], messages[halfway:])
	if q.paced.Store(!stalled); stalled {
		l.pause = min(max(2*l.pause, minLingerPause), maxLingerPause)
		l.nextTry = time.Now().Add(l.pause)
	} else {
		l.pause /= 2
	}
	return messages
}

// wait returns how many messages had come at half time, or that a whole commit's worth has come.
func (l *linger) wait(q *queue) (halfway int, filled bool) {
	if q.paced.Load() {
		filled = wake.Sleep(q.filled, UntilTick(time.Now().Add(-readTime)))
		halfway = q.len()
		return halfway, filled || wake.Sleep(q.filled, UntilTick(time.Now().Add(-readTime)))
	}
	// The first quick ack brings in the rest of a small window, so that the second can bring only news.
	filled = wake.Sleep(q.filled, lingerTime/6) || l.quickAckAndWait(q, lingerTime/6)
	halfway = q.len()
	return halfway, filled || l.quickAckAndWait(q, lingerTime/3)
}

func (l *linger) stalled(early, late []Message) bool {
	l.batch++
	for i := range early {
		switch r := &early[i].From.stats; r.batch {
		case l.batch - 1:
			*r = senderStats{l.batch, r.streak + 1}
		case l.batch:
		default:
			*r = senderStats{l.batch, 1}
		}
	}
	for i := range late {
		late[i].From.stats.streak = 0
	}
	return len(late) == 0 || slices.ContainsFunc(early, func(m Message) bool { return m.From.stats.streak >= stalledAfter })
}

func (l *linger) quickAckAndWait(q *queue, d time.Duration) (filled bool) {
	for _, quickAck := range l.quickAcks {
		quickAck()
	}
	return wake.Sleep(q.filled, d)
}
