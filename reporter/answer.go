package reporter

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A message's outcome is nil if it is confirmed, one of these, or else why it must be retried.
var (
	// errWaiting is the outcome of a message that has not been published, and errPending of one that has.
	errWaiting = errors.New("waiting for the link")
	errPending = errors.New("no outcome yet")
	// errUnconfirmed means that someone was subscribed, and nobody answered.
	errUnconfirmed = errors.New("nobody answered")
)

// ErrNoJetStream means that no stream stores a subject, as far as can be seen from here.
var ErrNoJetStream = errors.New("no JetStream stream covers")

// unsendable marks a message that no later try can deliver.
type unsendable struct{ error }

func isUnsendable(err error) bool  { _, is := errors.AsType[unsendable](err); return is }
func isUnconfirmed(err error) bool { return errors.Is(err, errUnconfirmed) }
func isDelivered(err error) bool   { return err == nil || isUnconfirmed(err) }
func isRetryable(err error) bool   { return !isDelivered(err) && !isUnsendable(err) }

func allConfirmed(outcomes []error) bool {
	return !slices.ContainsFunc(outcomes, func(outcome error) bool { return outcome != nil })
}

// StreamAck is how a stream answers.
type StreamAck struct {
	Stream string              `json:"stream"`
	Seq    *uint64             `json:"seq"`
	Error  *jetstream.APIError `json:"error"`
}

// ParseStreamAck returns nil for an answer that is not a stream's.
func ParseStreamAck(data []byte) *StreamAck {
	var ack StreamAck
	if !bytes.HasPrefix(data, []byte("{")) || json.Unmarshal(data, &ack) != nil {
		return nil
	}
	if ack.Stream != "" && ack.Seq != nil || ack.Error != nil && ack.Error.ErrorCode != 0 {
		return &ack
	}
	return nil
}

const (
	// jsMessageTooLarge is JetStream's error code for a message beyond the stream's max_msg_size.
	jsMessageTooLarge = 10054
	// serviceError is the header by which a NATS service says that it could not handle a request.
	serviceError = "Nats-Service-Error"
)

// judge returns what a reply makes of its message, or errPending if another's word is needed.
// ack is nil unless the reply is a stream's, and then mode is not Auto.
func judge(mode Mode, subject string, reply *nats.Msg, ack *StreamAck) error {
	switch status := reply.Header.Get("Status"); {
	case status == "503" && mode == JetStream:
		return fmt.Errorf("%w %s", ErrNoJetStream, subject)
	case status == "503":
		return fmt.Errorf("nobody is subscribed to %s", subject)
	case status != "":
		return fmt.Errorf("NATS answered with status %s %s", status, reply.Header.Get("Description"))
	case mode == JetStream && ack == nil, mode == Reply && ack != nil:
		return errPending
	case ack != nil && ack.Error == nil && *ack.Seq == 0:
		// A replicated stream of NATS 2.10 notes an id before it stores the message, and keeps it if that fails.
		return fmt.Errorf("the stream %.200q acknowledged it with sequence 0, so has not stored it; it may be full or without a quorum", ack.Stream)
	case mode == Core:
		return nil
	case ack != nil && ack.Error != nil && ack.Error.ErrorCode == jsMessageTooLarge:
		return unsendable{ack.Error}
	case ack != nil && ack.Error != nil:
		return fmt.Errorf("the stream refused it: %w", ack.Error)
	case reply.Header.Get(serviceError) != "":
		return fmt.Errorf("the central service answered with an error: %.200q", reply.Header.Get(serviceError))
	}
	return nil
}

// judgeSilence returns the outcome of a message that the server has taken and nobody has answered.
// That server may be a leaf node whose own link is dead, so only Core takes its word.
func judgeSilence(mode Mode, subject string) error {
	switch mode {
	case JetStream:
		return fmt.Errorf("no stream acknowledged %s within %v", subject, stallAfter)
	case Reply:
		return fmt.Errorf("no subscriber of %s answered within %v", subject, stallAfter)
	case Core:
		return nil
	}
	return errUnconfirmed
}
