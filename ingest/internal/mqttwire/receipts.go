package mqttwire

import (
	"context"
	"encoding/binary"
	"hash/maphash"
	"io"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/streamgauge/streamgauge/ingest"
)

var receiptSeed = maphash.MakeSeed()

// Receipts holds one session's QoS 2 messages that are taken but not yet released by a PUBREL, as
// packet id to a hash of the message. The hash keeps a sender that lost its own state, and uses an
// id afresh, from having a new message dropped as a repeat. The zero value is ready to use.
type Receipts struct {
	held map[uint16]uint64
}

// Put hands over a PUBLISH. A repeat is handed over only to be acknowledged [MQTT-4.3.3-10], which
// then cannot happen before the first copy is committed.
func (r *Receipts) Put(ctx context.Context, sink *ingest.Sink, m *ingest.Message, qos byte, id uint16, patience time.Duration) error {
	if qos == 1 {
		m.Ack = Ack(packets.Puback, id)
	}
	if qos < 2 {
		return sink.Put(ctx, m, patience)
	}
	sum := maphash.Comparable(receiptSeed, [2]uint64{maphash.String(receiptSeed, m.Topic), maphash.Bytes(receiptSeed, m.Payload)})
	earlier, ok := r.held[id]
	m.Ack, m.Repeat = Ack(packets.Pubrec, id), ok && earlier == sum
	if err := sink.Put(ctx, m, patience); err != nil {
		return err
	}
	if r.held == nil {
		r.held = map[uint16]uint64{}
	}
	r.held[id] = sum
	return nil
}

// Len is how many are held.
func (r *Receipts) Len() int { return len(r.held) }

// Release takes a PUBREL.
func (r *Receipts) Release(id uint16) {
	delete(r.held, id)
	if len(r.held) == 0 {
		r.held = nil // a map never shrinks
	}
}

// Ack is a whole PUBACK, PUBREC or PUBCOMP. These four bytes mean success in every version of MQTT.
func Ack(kind byte, id uint16) ingest.Ack { return ingest.Ack(kind)<<28 | 2<<16 | ingest.Ack(id) }

// WriteAcks sends acknowledgements in one write. Either library would make a system call for each.
// A connection that cannot take them closes itself, and its sender resends.
func WriteAcks(conn io.Writer, acks ...ingest.Ack) {
	b := make([]byte, 0, 4*len(acks))
	for _, ack := range acks {
		b = binary.BigEndian.AppendUint32(b, uint32(ack))
	}
	_, _ = conn.Write(b)
}
