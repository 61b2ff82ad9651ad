package subscriber

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/streamgauge/streamgauge/ingest"
)

var (
	retained     = ingest.Reject{Reason: ingest.ReasonRetained, Cause: "the broker replayed a retained message; only live messages count"}
	errMalformed = fmt.Errorf("%w: a malformed PUBLISH", errProtocol)
)

// take reads a PUBLISH and queues it. paho would pass each through three goroutines, which costs more than storing it.
// One that is larger than ingest.MaxSize is cut down to that, which still leaves its payload too large for the decoder.
func (s *Subscriber) take(c *conn, first byte, size int) error {
	body := make([]byte, min(size, ingest.MaxSize))
	if _, err := io.ReadFull(c.frames.In, body); err != nil {
		return err
	}
	if _, err := c.frames.In.Discard(size - len(body)); err != nil {
		return err
	}
	qos, retain := first>>1&3, first&1 == 1
	if qos > 2 || len(body) < 2 {
		return errMalformed
	}
	topicEnd := 2 + int(binary.BigEndian.Uint16(body))
	payloadStart := topicEnd + 2*int(min(qos, 1))
	if len(body) < payloadStart {
		return errMalformed
	}
	var id uint16
	if qos > 0 {
		id = binary.BigEndian.Uint16(body[topicEnd:])
	}
	m := ingest.Message{From: &c.sender, Topic: string(body[2:topicEnd]), Payload: body[payloadStart:], Size: len(body), Resent: first&8 != 0}
	if retain { // the flag is cleared on a live message [MQTT-3.3.1-9]
		m.Refusal = &retained
	} else {
		s.heard.Store(true)
	}
	s.taking.Lock()
	defer s.taking.Unlock()
	// This fails only when the connection or the gateway is going down. The broker then sends it again.
	_ = c.inbox.Put(c.ctx, s.sink, &m, qos, id, 0)
	return nil
}
