package mqttwire

import (
	"context"
	"hash/maphash"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/streamgauge/streamgauge/ingest"
)

var receiptSeed = maphash.MakeSeed()

// receipt stands for a message that was handed over. The hash keeps a sender that lost its own state, and
// uses an id afresh, from having a new message dropped as a repeat.
type receipt struct {
	sum     uint32
	id      uint16
	qos     byte
	backlog bool
}

// Receipts holds the messages that a session's next connection may bring again: those at QoS 2 until their
// PUBREL, and those at QoS 1 that an earlier connection left unacknowledged. The zero value is ready to use.
type Receipts struct {
	mu   sync.Mutex
	held map[uint16]receipt
}

// Len is how many are held.
func (r *Receipts) Len() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.held)
}

// release frees a packet id, and returns the message that held it.
func (r *Receipts) release(id uint16) (receipt, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	was, held := r.held[id]
	if delete(r.held, id); len(r.held) == 0 {
		r.held = nil // a map never shrinks
	}
	return was, held
}

// Release takes a PUBREL.
func (r *Receipts) Release(id uint16) { r.release(id) }

// Clear is for a session that has been lost.
func (r *Receipts) Clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.held = nil
}

func (r *Receipts) hold(message receipt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.held == nil {
		r.held = map[uint16]receipt{}
	}
	r.held[message.id] = message
}

// crossing is how many acknowledged messages are remembered, since a resend can cross its acknowledgement.
// ESP-IDF resends each second for 30 s.
const crossing = 32

// Inbox takes one connection's messages, knows their resends, and writes their acknowledgements.
type Inbox struct {
	Receipts *Receipts
	Out      io.Writer
	// Reasons is set for MQTT 5, whose acknowledgements can refuse.
	Reasons bool

	mu sync.Mutex
	// recent ends with the unacked messages, in order.
	recent  []receipt
	unacked int
	closed  bool
}

// Put hands over a PUBLISH. A repeat is handed over only to be acknowledged [MQTT-4.3.3-10], which
// then cannot happen before the first copy is committed.
func (in *Inbox) Put(ctx context.Context, sink *ingest.Sink, m *ingest.Message, qos byte, id uint16, patience time.Duration) error {
	if qos == 0 {
		return sink.Put(ctx, m, patience)
	}
	sum := maphash.Comparable(receiptSeed, [2]uint64{maphash.String(receiptSeed, m.Topic), maphash.Bytes(receiptSeed, m.Payload)})
	earlier, held := in.Receipts.release(id)
	if !held && m.Resent && qos == 1 {
		earlier = in.find(id)
	}
	repeat := earlier.qos == qos && earlier.sum == uint32(sum) && (m.Resent || qos == 2)
	m.Ignored = m.Ignored || repeat
	m.Backlog = m.Backlog || m.From.Backlogged() || repeat && earlier.backlog
	message := receipt{uint32(sum), id, qos, m.Backlog}
	if m.Ack = Ack(packets.Puback, id); qos == 2 {
		m.Ack = Ack(packets.Pubrec, id)
		in.Receipts.hold(message)
	}
	in.note(message)
	err := sink.Put(ctx, m, patience)
	if err != nil {
		in.unnote()
		if in.Receipts.release(id); held {
			in.Receipts.hold(earlier)
		}
	}
	return err
}

func (in *Inbox) find(id uint16) receipt {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, message := range slices.Backward(in.recent) {
		if message.id == id {
			return message
		}
	}
	return receipt{}
}

func (in *Inbox) note(message receipt) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if spent := len(in.recent) - in.unacked - crossing; len(in.recent) == cap(in.recent) && spent > len(in.recent)/4 {
		in.recent = slices.Delete(in.recent, 0, spent)
	}
	in.recent, in.unacked = append(in.recent, message), in.unacked+1
}

func (in *Inbox) unnote() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.recent, in.unacked = in.recent[:len(in.recent)-1], in.unacked-1
}

// Acknowledge sends acknowledgements in one write. Either library would make a system call for each.
// A connection that cannot take them closes itself, and its sender resends.
func (in *Inbox) Acknowledge(verdicts []ingest.Verdict) {
	b := make([]byte, 0, 4*len(verdicts))
	in.mu.Lock()
	if in.closed {
		in.mu.Unlock()
		return
	}
	in.unacked -= len(verdicts)
	for _, v := range verdicts {
		var code byte
		if in.Reasons && v.Rejected != "" {
			code = reasonCode(v.Rejected)
			in.Receipts.Release(uint16(v.Ack)) // No PUBREL follows a refusal. [MQTT-4.3.3-9]
		}
		b = AppendAck(b, v.Ack, code)
	}
	in.mu.Unlock()
	_, _ = in.Out.Write(b)
}

// Close ends the connection's part, after its last Put. What it left unacknowledged will come again, and may yet be committed.
func (in *Inbox) Close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, message := range in.recent[len(in.recent)-in.unacked:] {
		if message.qos == 1 {
			in.Receipts.hold(message)
		}
	}
	in.closed = true
}
