package reporter

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"

	"golang.org/x/time/rate"

	"github.com/streamgauge/streamgauge/window/outbox"
)

// lane is one kind of traffic on an uplink.
type lane struct {
	*breaker
	// urgent traffic goes before the rest. ordered traffic probes with its first message, and
	// other traffic with any, as the centre may refuse only that one.
	urgent, ordered bool
	// pace, if set, applies where no answer is needed.
	pace *rate.Limiter
	// report hears of the outcomes of each burst.
	report func(ctx context.Context, outcomes []error)
}

// upload is some items on their way. It does not hold their bodies.
type upload struct {
	outcomes []error
	bursts   sync.WaitGroup
}

// wait returns an outcome for each item.
func (up *upload) wait() []error {
	up.bursts.Wait()
	return up.outcomes
}

// newUpload returns the upload of items that are not sent, and the places of those that can be.
func newUpload(items []outbox.Item) (up *upload, places []int) {
	up = &upload{outcomes: make([]error, len(items))}
	for i, item := range items {
		if item.Damage != nil {
			up.outcomes[i] = unsendable{item.Damage}
		} else {
			up.outcomes[i], places = errWaiting, append(places, i)
		}
	}
	return up, places
}

// send returns once it has published all the items that the lane's breaker admits.
func (u *uplink) send(ctx context.Context, l *lane, items []outbox.Item) *upload {
	up, places := newUpload(items)
	for len(places) > 0 && ctx.Err() == nil {
		admitted, probe := l.admit()
		if !admitted {
			break
		}
		most := len(places)
		if probe {
			most = 1
		}
		if probe && !l.ordered {
			other := rand.IntN(len(places))
			places[0], places[other] = places[other], places[0]
		}
		s, err := u.session()
		if err != nil {
			up.settle(ctx, l, places, slices.Repeat([]error{err}, most))
			break
		}
		g := s.reserve(ctx, l, most)
		if g.messages == 0 {
			break
		}
		chosen, messages := places[:g.messages], make([]outbox.Item, g.messages)
		for i, place := range chosen {
			messages[i] = items[place]
		}
		b := s.publish(messages)
		up.bursts.Go(func() { up.settle(ctx, l, chosen, s.await(ctx, b, g)) })
		if places = places[g.messages:]; probe {
			up.bursts.Wait()
		}
	}
	return up
}

func (up *upload) settle(ctx context.Context, l *lane, places []int, outcomes []error) {
	for i, outcome := range outcomes {
		up.outcomes[places[i]] = outcome
	}
	l.report(ctx, outcomes)
}

// reserve waits until some of n messages may be sent. It grants none if ctx or the session ends first.
func (s *session) reserve(ctx context.Context, l *lane, n int) grant {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.alive, cancel)()
	g := s.flow.acquire(ctx, n, l.urgent)
	if l.pace != nil && !s.mode().needsAnswer() && l.pace.WaitN(ctx, g.messages) != nil {
		s.flow.abandon(g)
		return grant{}
	}
	return g
}
