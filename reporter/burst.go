package reporter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/streamgauge/streamgauge/window/outbox"
)

const (
	// stallAfter is how long a burst may go without a sign of progress, beyond the round trip.
	stallAfter = 5 * time.Second
	// answerWait is the same, for a burst that the server has taken and that needs no answer.
	answerWait = 2 * time.Second
	// shutdownGrace is how long a burst has to finish once the gateway is stopping.
	shutdownGrace = 1500 * time.Millisecond
)

// burst is messages that are published together, and so compressed together. Each asks for an answer,
// in every mode, because only then does the server say when nobody is subscribed.
// Its session's lock guards it.
type burst struct {
	id       uint64
	outcomes []error
	pending  int
	// settled is closed when none is pending.
	settled     chan struct{}
	sent, heard time.Time
}

// settle reports whether the message was pending.
func (b *burst) settle(i int, outcome error) bool {
	if !errors.Is(b.outcomes[i], errPending) {
		return false
	}
	b.outcomes[i] = outcome
	if b.pending--; b.pending == 0 {
		close(b.settled)
	}
	return true
}

// publish sends one or more items as a burst, for which await must then be called.
func (s *session) publish(items []outbox.Item) *burst {
	s.publishing.Lock()
	defer s.publishing.Unlock()
	s.lastID++
	b := &burst{
		id: s.lastID, outcomes: slices.Repeat([]error{errPending}, len(items)), pending: len(items),
		settled: make(chan struct{}), sent: time.Now(), heard: time.Now(),
	}
	s.mu.Lock()
	s.bursts = append(s.bursts, b)
	s.mu.Unlock()

	// All are made first, as the library writes whatever it has whenever we pause.
	messages := make([]nats.Msg, len(items))
	for i, item := range items {
		messages[i] = nats.Msg{Subject: s.subject, Reply: s.replyTo(b, i), Data: item.Body, Header: nats.Header{jetstream.MsgIDHeader: {item.ID}}}
	}
	for i := 0; i < len(messages) && s.alive.Err() == nil; i++ {
		if err := s.conn.PublishMsg(&messages[i]); errors.Is(err, nats.ErrMaxPayload) {
			s.mu.Lock()
			b.settle(i, unsendable{fmt.Errorf("its %d bytes exceed the server's max_payload", len(items[i].Body))})
			s.mu.Unlock()
		} else if err != nil {
			s.end(fmt.Errorf("publish: %w", err))
		}
	}
	return b
}

// await returns an outcome for each message, and gives the grant back as soon as they are off the link.
func (s *session) await(ctx context.Context, b *burst, g grant) []error {
	release := func() {
		if g.messages > 0 {
			s.flow.release(g, time.Since(b.sent))
			g = grant{}
		}
	}
	flushed := make(chan bool, 1)
	go func() { flushed <- s.flush() }()

	var taken bool
	stopping, stop := ctx.Done(), (<-chan time.Time)(nil)
	for {
		patience := stallAfter
		if taken && !s.mode().needsAnswer() {
			release()
			patience = answerWait
		}
		s.mu.Lock()
		left := time.Until(b.heard.Add(patience + s.roundTrip))
		s.mu.Unlock()
		if left <= 0 && taken {
			return s.finish(b, g, judgeSilence(s.mode(), s.subject))
		} else if left <= 0 {
			s.reconnect(errStalled)
		}

		select {
		case <-b.settled:
			release()
			return s.finish(b, g, nil)
		case taken = <-flushed:
			s.mu.Lock()
			s.progress(b)
			s.mu.Unlock()
		case <-s.alive.Done():
			return s.finish(b, g, context.Cause(s.alive))
		case <-time.After(left):
		case <-stopping:
			stopping, stop = nil, time.After(shutdownGrace)
		case <-stop:
			if taken {
				return s.finish(b, g, judgeSilence(s.mode(), s.subject))
			}
			return s.finish(b, g, errors.New("the gateway stopped before a confirmation"))
		}
	}
}

// finish gives an outcome to the messages that have none.
func (s *session) finish(b *burst, unreleased grant, outcome error) []error {
	if unreleased.messages > 0 {
		s.flow.abandon(unreleased)
	}
	if isUnconfirmed(outcome) {
		s.lastAnswered.Store(new(Core))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range b.outcomes {
		b.settle(i, outcome)
	}
	s.bursts = slices.DeleteFunc(s.bursts, func(other *burst) bool { return other == b })
	return b.outcomes
}
