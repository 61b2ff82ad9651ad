package reporter

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/streamgauge/streamgauge/window"
	"github.com/streamgauge/streamgauge/window/outbox"
)

// mode returns the rule that is in force.
func (u *uplink) mode() Mode {
	if u.streamSeen.Load() {
		return JetStream
	}
	return u.delivery
}

// apparentMode is mode, but for Auto it goes by who answered last, once anything has been sent.
func (u *uplink) apparentMode() Mode {
	if last := u.lastAnswered.Load(); last != nil && u.mode() == Auto {
		return *last
	}
	return u.mode()
}

func (u *uplink) noteAnswer(reply *nats.Msg, ack *StreamAck) {
	switch {
	case u.mode() != Auto:
	case ack != nil:
		u.streamSeen.Store(true)
		u.streamFound.Notify()
		u.log.Info().Str("stream", ack.Stream).Msg("a stream has answered; deliveries now wait for its acknowledgement")
	case reply.Header.Get("Status") == "":
		u.lastAnswered.Store(new(Reply))
	default:
		u.lastAnswered.Store(new(Core))
	}
}

// streamMemory keeps in Redis the subjects on which a stream has answered, for the next start and for other gateways.
type streamMemory struct {
	*Reporter
	saved map[*uplink]bool
	// probed is the id of the latest probe.
	probed string
}

func (m *streamMemory) step(ctx context.Context) (more bool, err error) {
	key := window.Prefix(m.cfg.Namespace) + "jetstream"
	for _, u := range []*uplink{m.results, m.events} {
		switch {
		case u.delivery != Auto || m.saved[u]:
		case u.streamSeen.Load():
			m.saved[u] = m.rdb.SAdd(ctx, key, u.subject).Err() == nil // A full Redis refuses it for now.
		default:
			if m.saved[u], err = m.rdb.SIsMember(ctx, key, u.subject).Result(); err != nil {
				return false, err
			} else if m.saved[u] {
				u.streamSeen.Store(true)
			}
		}
	}
	if m.results.mode() == Auto && m.results.problem() == nil && m.heartbeatStored.Swap(false) {
		err = m.probe(ctx)
	}
	return false, err
}

// probe sends one unconfirmed result again, unless a new one is coming. A stream that stores heartbeats
// probably takes results too, and a quiet site has no other way to find out.
func (m *streamMemory) probe(ctx context.Context) error {
	if coming, err := m.store.ClosesWithin(ctx, outbox.KeepFor/2); coming || err != nil {
		return err
	}
	last, err := m.store.Results.LastUnconfirmed(ctx)
	if len(last) > 0 && last[0].ID != m.probed && isDelivered(m.results.send(ctx, aside(), last).wait()[0]) {
		m.probed = last[0].ID
	}
	return err
}

// aside returns a lane for a message whose outcome does not matter.
func aside() *lane {
	return &lane{breaker: newBreaker(), urgent: true, report: func(context.Context, []error) {}}
}
