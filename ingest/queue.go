package ingest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/streamgauge/streamgauge/delay/wake"
)

const (
	// queueBytes bounds a lane's messages that are taken but not yet committed: about 10,000 small ones.
	queueBytes = MaxSize + batchBytes
	// messageOverhead is charged for each message on top of its bytes.
	messageOverhead = 256
	// shortSample is the bytes of one with few fields, by which a backlog's are estimated.
	shortSample = 48
	// batchBytes is what a commit's worth of one-sample messages weighs. No linger outlasts it.
	batchBytes = commitSamples * (messageOverhead + 128)
)

// ErrStopping is what Put returns once a shutdown has begun.
var ErrStopping = errors.New("the gateway is stopping")

func (m *Message) weight() int64 { return int64(m.Size + messageOverhead) }

// lane holds messages in order of arrival.
type lane struct {
	room    *semaphore.Weighted
	waiting []Message
	weight  int64
	// began is when the first of waiting came, and filled when they made a whole commit.
	began, filled time.Time
}

// add reports whether the message has begun a commit's worth, or completed one.
func (l *lane) add(m *Message, now time.Time) (first, filled bool) {
	l.waiting = append(l.waiting, *m)
	l.weight += m.weight()
	if first = len(l.waiting) == 1; first {
		l.began = now
	}
	if filled = l.weight >= batchBytes && l.weight-m.weight() < batchBytes; filled {
		l.filled = now
	}
	return first, filled
}

// due is when the linger of its messages ends.
func (l *lane) due() time.Time {
	if l.weight >= batchBytes {
		return l.filled
	}
	return l.began.Add(lingerTime)
}

// queue carries messages from many connections to the one writer. Each commit takes all that is live, and
// then a commit's worth of backlog if the store has room for it.
type queue struct {
	roomForBacklog func() bool
	// woken fires for a lane's first message, and when the batch is due before wakeAt.
	woken wake.Signal
	// stalled is set while a backlog waits for room.
	stalled atomic.Bool

	mu            sync.Mutex
	live, backlog lane
	closed        bool
	wakeAt        time.Time
	// watched are the senders that may need their messages committed early.
	watched []*pace
}

func newQueue(roomForBacklog func() bool) *queue {
	return &queue{
		roomForBacklog: roomForBacklog, woken: wake.New(),
		live: lane{room: semaphore.NewWeighted(queueBytes)}, backlog: lane{room: semaphore.NewWeighted(queueBytes)},
	}
}

func (q *queue) laneOf(m *Message) *lane {
	if m.Backlog {
		return &q.backlog
	}
	return &q.live
}

// Put adds a message. While its lane is full it waits its turn, until ctx ends or, if patience is
// not zero, for that long.
func (q *queue) Put(ctx context.Context, m *Message, patience time.Duration) error {
	m.Backlog = m.Backlog || m.From.Backlogged()
	now, lane := time.Now(), q.laneOf(m)
	m.arrived = now.UnixMilli()
	if !lane.room.TryAcquire(m.weight()) {
		if patience > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, patience)
			defer cancel()
		}
		if err := lane.room.Acquire(ctx, m.weight()); err != nil {
			return err
		}
		now, m.heldBack = time.Now(), true
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		lane.room.Release(m.weight())
		return ErrStopping
	}
	p := &m.From.pace
	if m.Ack != 0 {
		p.arrive(now)
		m.heldBack = m.heldBack || p.heldBack
	}
	if m.Backlog {
		m.From.backlogged.Add(1)
	}
	first, early := lane.add(m, now)
	if m.Ack != 0 {
		due := p.due()
		if !p.watched && due.Before(lane.began.Add(lingerTime)) {
			p.watched, q.watched = true, append(q.watched, p)
		}
		early = early || due.Before(q.wakeAt)
	}
	if first || early {
		q.woken.Notify()
	}
	return nil
}

// oldest returns when the first message arrived that can be committed, or 0, and whether the queue is open.
func (q *queue) oldest() (arrived int64, open bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case len(q.live.waiting) > 0:
		arrived = q.live.waiting[0].arrived
	case q.backlogReady():
		arrived = time.Now().UnixMilli() // No window waits for a backlog.
	}
	return arrived, !q.closed
}

func (q *queue) backlogReady() bool {
	waiting := len(q.backlog.waiting) > 0
	ready := waiting && q.roomForBacklog()
	q.stalled.Store(waiting && !ready)
	return ready
}

// gather lingers until the waiting messages should be committed, and returns them, and how much too late that
// is for live ones alone. It reuses the slice that it returned before. They hold their room until they are released.
func (q *queue) gather(previous []Message) (taken []Message, late time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !q.closed {
		if q.wakeAt = q.live.due(); q.backlogReady() && (len(q.live.waiting) == 0 || q.backlog.due().Before(q.wakeAt)) {
			q.wakeAt = q.backlog.due()
		}
		for _, p := range q.watched {
			if due := p.due(); due.Before(q.wakeAt) {
				q.wakeAt = due
			}
		}
		if late = time.Since(q.wakeAt); late >= 0 {
			break
		}
		q.mu.Unlock()
		wake.Sleep(q.woken, -late)
		q.mu.Lock()
	}
	if q.backlogReady() {
		late = 0
	}
	return q.take(previous), late
}

// takeNow is gather without the linger.
func (q *queue) takeNow() []Message {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.take(nil)
}

func (q *queue) take(previous []Message) (taken []Message) {
	for _, p := range q.watched {
		p.watched = false
	}
	taken = q.live.waiting
	q.live.waiting, q.live.weight, q.watched = previous[:0], 0, slices.Delete(q.watched, 0, len(q.watched))
	if !q.backlogReady() {
		return taken
	}
	l, n := &q.backlog, 0
	for samples := 0; n < len(l.waiting) && samples < commitSamples; n++ {
		m := &l.waiting[n]
		samples, l.weight = samples+max(m.Size/shortSample, 1), l.weight-m.weight()
		m.From.backlogged.Add(-1)
	}
	taken, l.waiting = append(taken, l.waiting[:n]...), slices.Delete(l.waiting, 0, n)
	l.began = time.Time{} // The rest have lingered.
	return taken
}

// acknowledging notes that the senders are about to get what has been committed of theirs.
func (q *queue) acknowledging(senders []*Sender) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	for _, s := range senders {
		s.pace.acknowledge(now, len(s.committed))
	}
}

// release forgets committed messages and makes their room available.
func (q *queue) release(messages []Message) {
	var live, backlog int64
	for i := range messages {
		if m := &messages[i]; m.Backlog {
			backlog += m.weight()
		} else {
			live += m.weight()
		}
	}
	clear(messages)
	q.live.room.Release(live)
	q.backlog.room.Release(backlog)
}

// close makes every later Put fail.
func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.woken.Notify()
}
