package ingest

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/streamgauge/streamgauge/ingest/credentials"
)

const (
	// queueBytes bounds the messages that are taken but not yet committed: about 7,000 small ones.
	queueBytes = maxPacketSize + maxPacketSize/4
	// messageOverhead is charged for each message on top of its bytes.
	messageOverhead = 256
	// batchBytes is what a commit's worth of one-sample messages weighs. No linger outlasts it.
	batchBytes = commitSamples * (messageOverhead + 128)
)

var errStopping = errors.New("the gateway is stopping")

// sender is the far end of one connection.
type sender struct {
	// conn takes the acknowledgements. It closes itself when it cannot, and the sender resends.
	conn io.Writer
	// name is shown with the sender's rejects.
	name string
	// device limits which deviceNums it may publish for. Nil means any.
	device *credentials.Device

	// These are the writer's.
	acks   []byte // packets for the commit in hand
	rhythm rhythm
}

// message is one PUBLISH, not yet decoded.
type message struct {
	from    *sender
	topic   string
	payload []byte
	size    int // bytes that topic and payload keep in memory
	id      uint16
	qos     byte
	// repeat marks a QoS 2 message that was taken before. It only needs its acknowledgement.
	repeat bool
	// replayed marks a retained message that a broker sent because we subscribed.
	replayed bool

	arrived int64 // epoch ms, set by the queue
	samples int   // how many it adds to the commit, set by the writer
}

func (m *message) weight() int64 { return int64(m.size + messageOverhead) }

// queue carries messages from many connections to the one writer, in order of arrival.
type queue struct {
	room *semaphore.Weighted
	// The writer is woken by a batch's first message and by the one that fills it, not by each.
	started, filled chan struct{}
	// paced is set while batches linger. See pacer.
	paced atomic.Bool

	mu      sync.Mutex
	waiting []message
	weight  int64
	closed  bool
}

func newQueue() *queue {
	return &queue{
		room:    semaphore.NewWeighted(queueBytes),
		started: make(chan struct{}, 1),
		filled:  make(chan struct{}, 1),
	}
}

// put adds a message. While the queue is full it waits its turn, until ctx ends or, if patience is
// not zero, for that long.
func (q *queue) put(ctx context.Context, m *message, patience time.Duration) error {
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
		return errStopping
	}
	q.waiting = append(q.waiting, *m)
	q.weight += m.weight()
	if len(q.waiting) == 1 {
		signal(q.started)
	}
	if q.weight >= batchBytes {
		signal(q.filled)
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
func (q *queue) take(previous []message) []message {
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
func (q *queue) release(messages []message) {
	var weight int64
	for i := range messages {
		weight += messages[i].weight()
	}
	clear(messages)
	q.room.Release(weight)
}

// close makes every later put fail.
func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	signal(q.started)
	signal(q.filled)
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
