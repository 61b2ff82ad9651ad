package ingest

import (
	"sync/atomic"
	"time"
)

// ReadTick is the beat on which paced connections are read.
const ReadTick = 15 * time.Millisecond

// UntilTick is the time to the next beat.
func UntilTick(from time.Time) time.Duration {
	return ReadTick - time.Duration(from.UnixNano())%ReadTick
}

const (
	// lingerTime is how long a group commit gathers. Each costs a sync, which writes about 20 KB however
	// little has changed. It stays well short of the second after which some devices send again.
	lingerTime = 600 * time.Millisecond
	// stallMargin, on top of twice its usual pause, is the silence in which a sender may be waiting for us.
	stallMargin = 20 * time.Millisecond
	// newFor is how long a new sender is hurried, in case it has connected to publish once.
	newFor = 500 * time.Millisecond
	// A sender that waits is hurried for longer each time, until finding that out costs it 1 % of its time.
	longestHurry = 100
	// maxDoubts is how many changes of pace in a row are not put down to jitter.
	maxDoubts = 3
)

// pace tells whether lingering slows a sender down. That goes for one with a small in-flight window,
// such as Mosquitto's default of 20, and for one that sleeps after each acknowledgement.
//
// The test is whether its pauses are the same after a slow acknowledgement as after a prompt one.
// If not, it is hurried: committed without lingering, until the next test. The queue's lock guards it.
type pace struct {
	// last is its latest arrival, and acked when it was last left with nothing unacknowledged.
	last, acked time.Time
	// unacked messages have come since began, at most longest apart. most is its record.
	unacked, most int
	began         time.Time
	longest       time.Duration
	// pause is the longest that it stays silent of its own accord.
	pause time.Duration

	// While hurried, it is committed when it has limit messages unacknowledged. lastBatch is how many it had last.
	hurriedUntil     time.Time
	hurriedFor       time.Duration
	limit, lastBatch int
	doubts           int

	// heldBack is set while its messages are those that a slow acknowledgement has let go.
	heldBack bool
	// watched is set while it is on the queue's list of senders that may end the linger.
	watched bool
	// These are read by its connection.
	hurried, windowed, streaming atomic.Bool
}

// arrive notes a message that needs an acknowledgement.
func (p *pace) arrive(now time.Time) {
	switch gap := now.Sub(p.last); {
	case p.last.IsZero():
		p.hurriedUntil, p.limit, p.began = now.Add(newFor), 1, now
	case p.unacked > 0:
		p.longest, p.pause = max(p.longest, gap), max(p.pause, gap)
	default:
		p.judge(now, p.acked.Sub(p.last), now.Sub(p.acked))
		p.began, p.longest = now, 0
	}
	// It has never had so many in flight, so this may be its window, whatever its pauses used to be.
	if p.unacked++; p.unacked > p.most {
		p.most, p.pause = p.unacked, p.longest
	}
	p.last = now
	p.windowed.Store(p.limit > 1)
	p.hurried.Store(now.Before(p.hurriedUntil))
}

// judge is given how long the last message waited for its acknowledgement, and how long after that the next has come.
func (p *pace) judge(now time.Time, wait, rest time.Duration) {
	p.heldBack = wait > lingerTime*5/4 && rest < wait/8
	switch gap := wait + rest; {
	case p.hurried.Load() && p.lastBatch >= p.limit || wait < rest/16 && gap > 2*p.pause:
		p.pause = max(p.longest, gap)
	case gap <= p.longest*3/2:
		p.pause, p.doubts, p.hurriedFor = p.longest, 0, 0
	case (gap - p.pause).Abs() < max(wait/4, p.pause/8):
		p.doubts, p.hurriedFor = 0, 0
	default:
		// A message that follows at once had been waiting.
		if p.doubts++; p.doubts >= maxDoubts || rest < min(wait/4, stallMargin) {
			p.hurriedFor = min(max(8*p.hurriedFor, wait, newFor), longestHurry*wait)
			p.hurriedUntil, p.limit = now.Add(p.hurriedFor), p.lastBatch-p.lastBatch/4
		}
	}
}

// acknowledge notes that n of its messages are about to be acknowledged.
func (p *pace) acknowledge(now time.Time, n int) {
	span := p.last.Sub(p.began)
	p.heldBack = false
	p.streaming.Store(span >= 2*ReadTick && time.Duration(n)*ReadTick >= span)
	if p.lastBatch, p.unacked, p.acked = p.unacked, p.unacked-n, now; p.unacked > 0 && span > p.pause {
		p.pause, p.longest, p.began = p.longest, 0, now
	}
}

// due is when its messages should be committed, unless it sends another first.
func (p *pace) due() time.Time {
	if p.hurried.Load() && p.unacked >= p.limit {
		return p.last
	}
	return p.last.Add(stallMargin + 2*p.pause)
}

// Hurried reports whether the sender seems to wait for the acknowledgements of several messages.
func (s *Sender) Hurried() bool { return s.pace.hurried.Load() && s.pace.windowed.Load() }

// Streaming reports whether the sender's messages keep coming, so that none loses time by being read at the next tick.
func (s *Sender) Streaming() bool { return s.pace.streaming.Load() }
