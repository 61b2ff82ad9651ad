package feed

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/streamgauge/streamgauge/reporter"
)

// Find returns the name of the JetStream stream that covers a subject, or reporter.ErrNoJetStream.
func Find(ctx context.Context, js jetstream.JetStream, subject string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, js.Options().DefaultTimeout)
	defer cancel()
	name, err := js.StreamNameBySubject(ctx, subject)
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, nats.ErrNoResponders) ||
		errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		if domain := js.Options().Domain; domain != "" {
			subject += " in the domain " + domain
		}
		return "", fmt.Errorf("%w %s", reporter.ErrNoJetStream, subject)
	}
	return name, err
}

// CentreKey names, in the metadata of a centre's own stream, the URL of that centre.
const CentreKey = "streamgauge-centre"

// CentreWithMore returns the URL of the centre whose own stream this is, if that has dropped messages from a time on.
func CentreWithMore(stream jetstream.Stream, from time.Time) string {
	if info := stream.CachedInfo(); info.State.FirstSeq > 1 && info.State.FirstTime.After(from) {
		return info.Config.Metadata[CentreKey]
	}
	return ""
}

// LeafAdvice ends the advice for a stream that was not found.
const LeafAdvice = "A stream behind a leaf node needs its --nats-domain"

// Open returns the JetStream stream that stores a subject. One that this user may not see is reporter.ErrNoJetStream too.
func Open(ctx context.Context, js jetstream.JetStream, subject string) (jetstream.Stream, error) {
	conn := js.Conn()
	name, err := Find(ctx, js, subject)
	switch {
	case errors.Is(err, reporter.ErrNoJetStream):
		return nil, err
	case err != nil && errors.Is(conn.LastError(), nats.ErrPermissionViolation):
		return nil, fmt.Errorf("%w %s, or this user may not ask about it", reporter.ErrNoJetStream, subject)
	case err != nil && !conn.IsConnected():
		return nil, fmt.Errorf("cannot reach NATS (see --nats-url): %w", err)
	case err != nil:
		return nil, fmt.Errorf("look for a stream over %s: %w", subject, err)
	}
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", name, err)
	}
	return stream, nil
}

// RemovesOnRead reports whether a consumer's acknowledgement can delete messages from the stream.
func RemovesOnRead(stream jetstream.Stream) bool {
	return stream.CachedInfo().Config.Retention != jetstream.LimitsPolicy
}

// ReaderConfig describes a consumer that leaves nothing behind. It starts at from, or at the beginning if that is zero.
func ReaderConfig(subjects []string, from time.Time) jetstream.OrderedConsumerConfig {
	config := jetstream.OrderedConsumerConfig{FilterSubjects: subjects, InactiveThreshold: time.Minute}
	if !from.IsZero() {
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &from
	}
	return config
}

// visitor takes one stored message. done is the share of the reading that is behind it, from 0 to 1.
type visitor func(data []byte, done float64) error

// ReadStored visits the subject's messages that were stored from a time on and before the stream
// was opened. It removes none.
func ReadStored(ctx context.Context, stream jetstream.Stream, subject string, from time.Time, visit visitor) error {
	read := readByConsumer
	if RemovesOnRead(stream) {
		read = readOneByOne
	}
	if err := read(ctx, stream, subject, from, visit); err != nil {
		return fmt.Errorf("read %s from stream %s: %w", subject, stream.CachedInfo().Config.Name, err)
	}
	return nil
}

func readByConsumer(ctx context.Context, stream jetstream.Stream, subject string, from time.Time, visit visitor) error {
	const stalledAfter = 30 * time.Second
	config := ReaderConfig([]string{subject}, from)
	config.MaxResetAttempts = 5
	consumer, err := stream.OrderedConsumer(ctx, config)
	if err != nil {
		return err
	}
	total := consumer.CachedInfo().NumPending
	if total == 0 {
		return nil
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(5000))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for read := uint64(1); ; read++ {
		msg, err := messages.Next(jetstream.NextMaxWait(stalledAfter))
		if err != nil {
			return errors.Join(ctx.Err(), err)
		}
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		if err := visit(msg.Data(), float64(read)/float64(total)); err != nil {
			return err
		}
		if meta.NumPending == 0 || meta.Sequence.Stream >= stream.CachedInfo().State.LastSeq {
			return nil
		}
	}
}

// readOneByOne costs a round trip a message, but needs no consumer.
func readOneByOne(ctx context.Context, stream jetstream.Stream, subject string, from time.Time, visit visitor) error {
	state := stream.CachedInfo().State
	for next := max(state.FirstSeq, 1); next <= state.LastSeq; {
		msg, err := stream.GetMsg(ctx, next, jetstream.WithGetMsgSubject(subject))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		next = msg.Sequence + 1
		if msg.Time.Before(from) {
			continue
		}
		if err := visit(msg.Data, float64(next-state.FirstSeq)/float64(state.LastSeq+1-state.FirstSeq)); err != nil {
			return err
		}
	}
	return nil
}
