package reporter

import (
	"context"
	"errors"
	"math"
	"sync/atomic"

	"github.com/streamgauge/streamgauge/window/outbox"
)

// maxClaimed bounds the items whose claims are in flight, at about 60 bytes of memory each.
const maxClaimed = 60_000

// relay takes the entries of a list to an uplink, with several claims in flight.
type relay struct {
	list *outbox.List
	link *uplink
	// ready says whether to claim now, when so many items wait. It may pause, and ask to be called again.
	ready func(ctx context.Context, waiting int64) (now, again bool, err error)
	// send starts an upload.
	send func(ctx context.Context, entries []outbox.Entry) *upload
	// settle deals with its outcomes, and returns how many of the first entries can be forgotten.
	settle func(ctx context.Context, entries []outbox.Entry, outcomes []error) (done int, err error)

	reader *outbox.Reader
	// settled is closed when the latest claim is, and so all of them.
	settled chan struct{}
	// failure is the latest error in settling that step has not returned.
	failure atomic.Pointer[error]
}

func (r *Reporter) run(ctx context.Context, l *relay) error {
	l.reader, l.settled = l.list.NewReader(), make(chan struct{})
	close(l.settled)
	defer l.reader.Close()
	defer func() { <-l.settled }()
	return r.repeat(ctx, l.list.Filled, l.step)
}

func (l *relay) step(ctx context.Context) (more bool, err error) {
	if l.reader.InFlight() >= maxClaimed {
		<-l.settled
	}
	if failure := l.failure.Swap(nil); failure != nil {
		return false, *failure
	}
	stats, err := l.list.Stats(ctx)
	if err != nil {
		return false, err
	}
	if stats.Unconfirmed > 0 && l.link.mode() == JetStream {
		<-l.settled
		_, err := l.list.Resend(ctx, math.MaxInt64)
		return true, err
	}
	waiting := stats.Items - int64(l.reader.InFlight())
	if waiting <= 0 {
		return false, nil
	}
	if now, again, err := l.ready(ctx, waiting); !now {
		return again, err
	}
	claim, err := l.reader.Claim(ctx, outbox.BatchItems)
	if claim == nil {
		return false, err
	}
	up, before, settled := l.send(ctx, claim.Entries), l.settled, make(chan struct{})
	l.settled = settled
	go func() {
		defer close(settled)
		outcomes := up.wait()
		if <-before; !claim.Held() {
			return
		}
		// What has failed is handed over even during a shutdown.
		done, err := l.settle(context.WithoutCancel(ctx), claim.Entries, outcomes)
		if err = errors.Join(err, claim.Done(ctx, done)); err != nil {
			l.failure.Store(&err)
		}
	}()
	return waiting > outbox.BatchItems, nil
}
