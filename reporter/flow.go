package reporter

import (
	"context"
	"sync"
	"time"

	"github.com/streamgauge/streamgauge/window/outbox"
)

const (
	minInFlight, maxInFlight = 4, 4096
	// queueFor is how long a message should wait behind others. With more, fresh results would be late,
	// and a thin link would look dead. With much less, the link would stand idle.
	queueFor = time.Second / 2
)

// flowControl keeps as many messages in flight as the link carries in a round trip and queueFor.
type flowControl struct {
	mu              sync.Mutex
	limit, inFlight int
	// roundTrip is the latency without a queue.
	roundTrip time.Duration
	// urgent is how many senders wait that go first.
	urgent  int
	changed chan struct{}
}

func newFlowControl(roundTrip time.Duration) *flowControl {
	return &flowControl{limit: minInFlight, roundTrip: roundTrip, changed: make(chan struct{})}
}

// grant is leave to send a burst.
type grant struct {
	messages int
	// inFlight includes its own.
	inFlight int
}

// acquire waits for room for some of n messages, and grants none if ctx ends first. A burst takes
// the link at most queueFor, and has at most half of the limit, so that another follows while its
// answers are on their way. An urgent one may pass the limit, and so need not wait for a backlog's answers.
func (f *flowControl) acquire(ctx context.Context, n int, urgent bool) grant {
	f.mu.Lock()
	defer f.mu.Unlock()
	if urgent {
		f.urgent++
		defer func() { f.urgent--; f.announce() }()
	}
	for ctx.Err() == nil {
		if urgent && f.inFlight < 2*f.limit || f.urgent == 0 && f.inFlight < f.limit {
			burst := min(n, f.limit/2, max(int(time.Duration(f.limit)*queueFor/(f.roundTrip+queueFor)), 1), outbox.BatchItems)
			f.inFlight += burst
			return grant{burst, f.inFlight}
		}
		changed := f.changed
		f.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		f.mu.Lock()
	}
	return grant{}
}

// release ends a grant whose messages got through in some time.
func (f *flowControl) release(g grant, took time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	// So few made no queue. The round trip may have grown, or reach beyond a leaf node.
	if g.inFlight <= minInFlight || took < f.roundTrip {
		f.roundTrip = took
	}
	fits := int(min(float64(g.inFlight)*(f.roundTrip+queueFor).Seconds()/max(took, time.Millisecond).Seconds(), maxInFlight))
	if took > f.roundTrip+queueFor {
		f.limit = max(min(f.limit, fits), minInFlight)
	} else {
		f.limit = max(f.limit, min(fits+1, 4*g.inFlight))
	}
	f.inFlight -= g.messages
	f.announce()
}

// abandon ends a grant whose messages were lost.
func (f *flowControl) abandon(g grant) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.limit, f.inFlight = minInFlight, f.inFlight-g.messages
	f.announce()
}

func (f *flowControl) announce() {
	close(f.changed)
	f.changed = make(chan struct{})
}
