package ingest

import (
	"context"
	"hash/maphash"
	"time"
)

var receiptSeed = maphash.MakeSeed()

// receipts holds one session's QoS 2 messages that are taken but not yet released by a PUBREL, as
// packet id to a hash of the message. The hash keeps a sender that lost its own state, and uses an
// id afresh, from having a new message dropped as a repeat. The zero value is ready to use.
type receipts struct {
	held map[uint16]uint64
}

// put queues m. A repeat is queued only to be acknowledged [MQTT-4.3.3-10], which then cannot
// happen before the first copy is committed.
func (r *receipts) put(ctx context.Context, q *queue, m *message, patience time.Duration) error {
	if m.qos < 2 {
		return q.put(ctx, m, patience)
	}
	sum := maphash.Comparable(receiptSeed, [2]uint64{maphash.String(receiptSeed, m.topic), maphash.Bytes(receiptSeed, m.payload)})
	earlier, ok := r.held[m.id]
	m.repeat = ok && earlier == sum
	if err := q.put(ctx, m, patience); err != nil {
		return err
	}
	if r.held == nil {
		r.held = map[uint16]uint64{}
	}
	r.held[m.id] = sum
	return nil
}

func (r *receipts) release(id uint16) {
	delete(r.held, id)
	if len(r.held) == 0 {
		r.held = nil // a map never shrinks
	}
}
