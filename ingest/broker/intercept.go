package broker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/ingest/internal/mqttwire"
)

const (
	// smallPacket is the most bytes of any packet but a large message.
	smallPacket = 16 << 10
	// queuePatience is how long a connection may wait for room in the queue. It is not read
	// meanwhile, so without a limit those whose devices have given up would pile up in an outage.
	queuePatience = time.Minute
	// backlogPatience is longer, since a backlog may have to wait for windows to close.
	backlogPatience = 5 * time.Minute
)

// interceptPacket judges each packet by its header, and takes those of the steady state: PUBLISH, PUBREL
// and PINGREQ. mochi's path for them copies a packet at every call, which doubles a connection's
// stack to 32 KB, and it would drop a message to $SYS without acknowledging it.
func (c *conn) interceptPacket(first byte, size int) (taken bool, err error) {
	const tlsHandshakeRecord = 0x16
	switch kind := first >> 4; {
	case c.ctx.Err() != nil: // what is still buffered could not be acknowledged
		return false, c.ctx.Err()
	case c.session == nil && first == tlsHandshakeRecord:
		return false, errors.New("the client speaks TLS, but this is the plain listener")
	case c.session == nil && kind != packets.Connect:
		return false, errors.New("the first packet is not an MQTT CONNECT")
	case kind == packets.Publish && size > smallPacket:
		err = c.takeLarge(first, size)
	case size > smallPacket:
		return false, fmt.Errorf("a packet of %d bytes: only a message may exceed %s", size, humanize.IBytes(smallPacket))
	case kind == packets.Publish || kind == packets.Pubrel || kind == packets.Pingreq:
		err = c.take(first, size)
	default:
		return false, nil
	}
	c.extendKeepAlive()
	return true, err
}

func (c *conn) take(first byte, size int) error {
	body := make([]byte, size)
	if _, err := io.ReadFull(c.frames.In, body); err != nil {
		return err
	}
	if first>>4 == packets.Publish {
		m, err := c.decodePublish(first, body)
		if err != nil {
			return err
		}
		m.Backlog = c.broker.sink.IsBacklog(&m.Message)
		return c.publish(&m)
	}
	return c.answer(first, body)
}

// answer takes a PUBREL or a PINGREQ.
func (c *conn) answer(first byte, body []byte) error {
	pk := packets.Packet{ProtocolVersion: c.version, FixedHeader: packets.FixedHeader{Remaining: len(body)}}
	if err := pk.FixedHeader.Decode(first); err != nil {
		return err
	}
	reply := []byte{packets.Pingresp << 4, 0}
	if pk.FixedHeader.Type == packets.Pubrel {
		if err := pk.PubrelDecode(body); err != nil {
			return err
		}
		c.session.receipts.Release(pk.PacketID)
		reply = mqttwire.AppendAck(nil, mqttwire.Ack(packets.Pubcomp, pk.PacketID), 0) // [MQTT-4.3.3-11]
	}
	_, err := c.Write(reply)
	return err
}

// publication is a PUBLISH. Its retain flag means nothing here, where nothing is delivered.
type publication struct {
	ingest.Message
	qos byte
	id  uint16
}

// decodePublish may be given only the start of a packet's body.
func (c *conn) decodePublish(first byte, body []byte) (publication, error) {
	pk := packets.Packet{ProtocolVersion: c.version, FixedHeader: packets.FixedHeader{Remaining: len(body)}}
	if err := pk.FixedHeader.Decode(first); err != nil {
		return publication{}, err
	}
	if err := pk.PublishDecode(body); err != nil {
		return publication{}, err
	}
	const topicAliases = 0 // the CONNACK offers none
	if code := pk.PublishValidate(topicAliases); code != packets.CodeSuccess {
		return publication{}, code
	}
	m := ingest.Message{From: &c.Sender, Topic: pk.TopicName, Payload: pk.Payload, Size: len(body), Resent: pk.FixedHeader.Dup}
	m.Ignored = strings.HasPrefix(m.Topic, bridgeState)
	return publication{m, pk.FixedHeader.Qos, pk.PacketID}, nil
}

// bridgeState starts the topic on which a Mosquitto bridge says that it is up.
const bridgeState = "$SYS/broker/connection/"

func (c *conn) publish(m *publication) error {
	err := c.inbox.Put(c.ctx, c.broker.sink, &m.Message, m.qos, m.id, patience(m.Backlog))
	if errors.Is(err, ingest.ErrStopping) {
		<-c.ctx.Done() // stay open for the acknowledgements of earlier messages
	}
	return heldTooLong(err, patience(m.Backlog))
}

func patience(backlog bool) time.Duration {
	if backlog {
		return backlogPatience
	}
	return queuePatience
}

var errNoRoom = errors.New("the gateway had no room for a message")

func heldTooLong(err error, patience time.Duration) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w within %s; it was not acknowledged", errNoRoom, patience)
	}
	return err
}
