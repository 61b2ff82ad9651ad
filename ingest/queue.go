package ingest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/streamgauge/streamgauge/delay/wake"
)

const (
	// queueBytes bounds the messages that are taken but not yet committed: about 10,000 small ones.
	queueBytes = MaxSize + batchBytes
	// messageOverhead is charged for each message on top of its bytes.
	messageOverhead = 256
	// batchBytes is what a commit's worth of one-sample messages weighs. No linger outlasts it.
	batchBytes = commitSamples * (messageOverhead + 128)
)

// ErrStopping is what Put returns once a shutdown has begun.
var ErrStopping = errors.New("the gateway is stopping")

func (m *Message) weight() int64 { return int64(m.Size + messageOverhead) }

// queue carries messages from many connections to the one writer, in order of arrival.
type queue struct {
	room *semaphore.Weighted
	// woken fires for a batch's first message, and when the batch is due before wakeAt.
	woken wake.Signal

	mu      sync.Mutex
	waiting []Message
	weight  int64
	closed  bool
	// began is when the first of waiting came, and filled when they made a whole commit.
	began, filled, wakeAt time.Time
	// watched are the senders that may need them committed early.
	watched []*pace
}

func newQueue() *queue { return &queue{room: semaphore.NewWeighted(queueBytes), woken: wake.New()} }

// Put adds a message. While the queue is full it waits its turn, until ctx ends or, if patience is
// not zero, for that long.
func (q *queue) Put(ctx context.Context, m *Message, patience time.Duration) error {
	now := time.Now()
	m.arrived = now.UnixMilli()
	if !q.room.TryAcquire(m.weight()) {
		if patience > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, patience)
			defer cancel()
		}
		if err := q.room.Acquire(ctx, m.weight()); err != nil {
			return err
		}
		now = time.Now()
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		q.room.Release(m.weight())
		return ErrStopping
	}
	q.waiting = append(q.waiting, *m)
	q.weight += m.weight()
	if len(q.waiting) == 1 {
		q.began, q.wakeAt = now, now
		q.woken.Notify()
	}
	early := q.weight >= batchBytes && q.weight-m.weight() < batchBytes
	if early {
		q.filled = now
	}
	if p := &m.From.pace; m.Ack != 0 {
		p.arrive(now)
		due := p.due()
		if !p.watched && due.Before(q.began.Add(lingerTime)) {
			p.watched, q.watched = true, append(q.watched, p)
		}
		early = early || due.Before(q.wakeAt)
	}
	if early {
		q.woken.Notify()
	}
	return nil
}

// oldest returns when the first waiting message arrived, or 0, and whether the queue is open.
func (q *queue) oldest() (arrived int64, open bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) > 0 {
		arrived = q.waiting[0].arrived
	}
	return arrived, !q.closed
}

// gather lingers until the waiting messages should be committed, and returns them, and how much too late
// that is. It reuses the slice that it returned before. They hold their room until they are released.
func (q *queue) gather(previous []Message) (taken []Message, late time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !q.closed {
		if q.wakeAt = q.began.Add(lingerTime); q.weight >= batchBytes {
			q.wakeAt = q.filled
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
	for _, p := range q.watched {
		p.watched = false
	}
	taken = q.waiting
	q.waiting, q.weight, q.watched = previous[:0], 0, slices.Delete(q.watched, 0, len(q.watched))
	return taken, late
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
	var weight int64
	for i := range messages {
		weight += messages[i].weight()
	}
	clear(messages)
	q.room.Release(weight)
}

// close makes every later Put fail.
func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.woken.Notify()
}
