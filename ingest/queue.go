package ingest

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/streamgauge/streamgauge/delay/wake"
)

const (
	// queueBytes bounds the messages that are taken but not yet committed: about 7,000 small ones.
	queueBytes = MaxSize + MaxSize/4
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
	// The writer is woken by a batch's first message and by the one that fills it, not by each.
	started, filled wake.Signal
	paced           atomic.Bool

	mu      sync.Mutex
	waiting []Message
	weight  int64
	closed  bool
}

func newQueue() *queue {
	return &queue{room: semaphore.NewWeighted(queueBytes), started: wake.New(), filled: wake.New()}
}

// Paced is set while batches linger. Then a message that is read at the next tick loses no time.
func (q *queue) Paced() *atomic.Bool { return &q.paced }

// Put adds a message. While the queue is full it waits its turn, until ctx ends or, if patience is
// not zero, for that long.
func (q *queue) Put(ctx context.Context, m *Message, patience time.Duration) error {
	m.arrived = time.Now().UnixMilli()
	if !q.room.TryAcquire(m.weight()) {
		if patience > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, patience)
			defer cancel()
		}
		if err := q.room.Acquire(ctx, m.weight()); err != nil {
			return err
		}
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
		q.started.Notify()
	}
	if q.weight >= batchBytes {
		q.filled.Notify()
	}
	return nil
}

// wait blocks until there are messages, and reports false once the queue is closed and empty.
func (q *queue) wait() bool {
	for {
		q.mu.Lock()
		n, closed := len(q.waiting), q.closed
		q.mu.Unlock()
		if n > 0 || closed {
			return n > 0
		}
		<-q.started
	}
}

func (q *queue) len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting)
}

// take returns all waiting messages and reuses the slice that it returned before. They hold their
// room until they are released.
func (q *queue) take(previous []Message) []Message {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := q.waiting
	q.waiting, q.weight = previous[:0], 0
	select {
	case <-q.filled:
	default:
	}
	return taken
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
	q.started.Notify()
	q.filled.Notify()
}
