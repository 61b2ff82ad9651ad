package reporter

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/streamgauge/streamgauge/window/outbox"
)

const (
	// stallAfter is how long an upload may go without a sign of progress.
	stallAfter = 5 * time.Second
	// shutdownGrace is how long an upload has to finish once the gateway is stopping.
	shutdownGrace = 1500 * time.Millisecond
)

func natsMessage(item outbox.Item, subject, reply string) *nats.Msg {
	return &nats.Msg{Subject: subject, Reply: reply, Data: item.Body, Header: nats.Header{jetstream.MsgIDHeader: {item.ID}}}
}

// unsendable marks a message that no later try can deliver.
type unsendable struct{ error }

func isUnsendable(err error) bool { _, is := errors.AsType[unsendable](err); return is }
func isRetryable(err error) bool  { return err != nil && !isUnsendable(err) }

// errPending is the outcome of a message until something is heard of it.
var errPending = errors.New("no outcome yet")

// send uploads messages and returns for each nil if its delivery is confirmed, or why it is not.
func (u *uplink) send(ctx context.Context, messages []outbox.Item) []error {
	// A connection keeps only its last complaint, and Core mode takes none as a confirmation.
	// So nothing else may be sent meanwhile.
	if mode, _ := u.state(); mode == Core || mode == Auto {
		u.coreSendMu.Lock()
		defer u.coreSendMu.Unlock()
	}
	conn, err := u.connection()
	up := &upload{uplink: u, conn: conn, outcomes: slices.Repeat([]error{errPending}, len(messages)), pending: len(messages)}
	if err == nil {
		up.mode, up.unsure, err = u.resolve(ctx, conn)
	}
	if err == nil {
		started := time.Now()
		err = up.run(ctx, messages)
		if err == nil || up.stalled {
			u.adapt(len(messages), time.Since(started), up.stalled)
		}
	}
	// Only in Core mode does a message that was never heard of come out confirmed.
	for i := range messages {
		up.settle(i, err)
	}
	return up.outcomes
}

// upload is one batch in flight. Every message asks for a reply, in every mode, because only then
// does the server say when nobody is subscribed.
type upload struct {
	*uplink
	conn   *nats.Conn
	mode   Mode
	unsure bool

	inbox    string
	outcomes []error
	pending  int
	stalled  bool
}

func (up *upload) settle(i int, outcome error) {
	if errors.Is(up.outcomes[i], errPending) {
		up.outcomes[i] = outcome
		up.pending--
	}
}

// run returns the outcome of the messages that got none of their own.
func (up *upload) run(ctx context.Context, messages []outbox.Item) error {
	reconnects, lastError := up.conn.Stats().Reconnects, up.conn.LastError()
	up.inbox = up.conn.NewInbox() + "."
	// There may be several replies to each, from a stream and from subscribers.
	replies := make(chan *nats.Msg, 4*len(messages)+16)
	subscription, err := up.conn.ChanSubscribe(up.inbox+"*", replies)
	if err != nil {
		return err
	}
	defer func() { _ = subscription.Unsubscribe() }() // It ends with the connection otherwise.

	for i, m := range messages {
		if err := up.conn.PublishMsg(natsMessage(m, up.subject, up.inbox+strconv.Itoa(i))); errors.Is(err, nats.ErrMaxPayload) {
			up.settle(i, unsendable{fmt.Errorf("its %d bytes exceed the server's max_payload", len(m.Body))})
		} else if err != nil {
			return fmt.Errorf("publish: %w", err)
		}
	}
	flushing, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Hour)
	defer cancel()
	flushed := make(chan error, 1)
	go func() {
		// The server's answer to the flush comes after its every complaint about what went before.
		err := up.conn.FlushWithContext(flushing)
		switch latest := up.conn.LastError(); {
		case errors.Is(latest, nats.ErrPermissionViolation) && !errors.Is(latest, lastError):
			err = latest
		case errors.Is(latest, nats.ErrMaxSubscriptionsExceeded):
			// Only a new connection lets us tell this complaint from the next.
			err = errors.Join(latest, up.conn.ForceReconnect())
		case up.conn.Stats().Reconnects != reconnects:
			err = nats.ErrDisconnected
		}
		flushed <- err
	}()
	return up.await(ctx, replies, flushed)
}

func (up *upload) await(ctx context.Context, replies <-chan *nats.Msg, flushed <-chan error) error {
	stall := time.NewTimer(stallAfter)
	defer stall.Stop()
	stopping := ctx.Done()
	var stop, noStream <-chan time.Time
	for up.pending > 0 {
		select {
		case reply := <-replies:
			if up.read(ctx, reply) {
				stall.Reset(stallAfter)
			}
		case err := <-flushed:
			for len(replies) > 0 {
				up.read(ctx, <-replies)
			}
			if err != nil || up.mode == Core && !up.unsure {
				return err
			}
			flushed, noStream = nil, time.After(lookupTimeout)
			stall.Reset(stallAfter)
		case <-noStream:
			if up.mode == Core {
				up.detector.lookAgainIn(time.Minute)
				return nil
			}
		case <-stall.C:
			up.stalled = true
			return up.stallCause(flushed == nil)
		case <-stopping:
			stopping, stop = nil, time.After(shutdownGrace)
		case <-stop:
			return errors.New("the gateway stopped before a confirmation")
		}
	}
	return nil
}

func (up *upload) stallCause(serverAnswered bool) error {
	switch {
	case !serverAnswered:
		_ = up.conn.ForceReconnect() // It fails only on a closed connection, which is being replaced.
		return fmt.Errorf("nothing from the NATS server for %v", stallAfter)
	case up.mode == Reply:
		return fmt.Errorf("no subscriber of %s answered within %v", up.subject, stallAfter)
	}
	return fmt.Errorf("no stream acknowledged %s within %v", up.subject, stallAfter)
}

// streamAck is how a stream answers.
type streamAck struct {
	Stream *string             `json:"stream"`
	Seq    *uint64             `json:"seq"`
	Error  *jetstream.APIError `json:"error"`
}

// jsMessageTooLarge is JetStream's error code for a message beyond the stream's max_msg_size.
const jsMessageTooLarge = 10054

// read takes a reply, and reports whether it settled a message.
func (up *upload) read(ctx context.Context, reply *nats.Msg) bool {
	i, err := strconv.Atoi(reply.Subject[len(up.inbox):])
	if err != nil || i < 0 || i >= len(up.outcomes) {
		return false
	}
	var ack streamAck
	fromStream := bytes.Contains(reply.Data, []byte(`"stream"`)) && json.Unmarshal(reply.Data, &ack) == nil && ack.Stream != nil && ack.Seq != nil
	if fromStream && up.mode == Core && up.detector.auto {
		up.mode = up.stepUp(ctx)
	}

	before := up.pending
	switch status := reply.Header.Get("Status"); {
	case status == "503" && up.mode == JetStream:
		up.settle(i, fmt.Errorf("%w %s", ErrNoJetStream, up.subject))
	case status == "503":
		up.settle(i, fmt.Errorf("nobody is subscribed to %s", up.subject))
	case status != "":
		up.settle(i, fmt.Errorf("NATS answered with status %s %s", status, reply.Header.Get("Description")))
	case up.mode == JetStream && fromStream && ack.Error == nil:
		up.settle(i, nil)
	case up.mode == JetStream && fromStream && ack.Error.ErrorCode == jsMessageTooLarge:
		up.settle(i, unsendable{ack.Error})
	case up.mode == JetStream && fromStream:
		up.settle(i, fmt.Errorf("the stream refused it: %w", ack.Error))
	case up.mode == Reply && !fromStream && reply.Header.Get(serviceError) != "":
		up.settle(i, fmt.Errorf("the central service answered with an error: %.200q", reply.Header.Get(serviceError)))
	case up.mode == Reply && !fromStream:
		up.settle(i, nil)
	}
	return up.pending < before
}

// serviceError is the header by which a NATS service says that it could not handle a request.
const serviceError = "Nats-Service-Error"
