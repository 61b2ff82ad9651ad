package broker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/ingest/decode"
	"github.com/streamgauge/streamgauge/ingest/internal/mqttwire"
)

const (
	// Only a message may exceed smallPacket bytes. Those that do share largePacketBytes, from their
	// header until they are queued, and must arrive within largePacketTimeout.
	smallPacket        = 16 << 10
	largePacketBytes   = 3 * ingest.MaxSize
	largePacketTimeout = 30 * time.Second
	// queuePatience is how long a connection may wait for room in the queue. It is not read
	// meanwhile, so without a limit those whose devices have given up would pile up in an outage.
	queuePatience = time.Minute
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
	case kind == packets.Publish && size > ingest.MaxSize:
		return false, c.refuseHuge(size)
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
	pk := packets.Packet{ProtocolVersion: c.version, FixedHeader: packets.FixedHeader{Remaining: size}}
	if err := pk.FixedHeader.Decode(first); err != nil {
		return err
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(c.frames.In, body); err != nil {
		return err
	}
	switch pk.FixedHeader.Type {
	case packets.Publish:
		return c.publish(&pk, body)
	case packets.Pubrel:
		if err := pk.PubrelDecode(body); err != nil {
			return err
		}
		c.session.receipts.Release(pk.PacketID)
		mqttwire.WriteAcks(c.Conn, mqttwire.Ack(packets.Pubcomp, pk.PacketID)) // [MQTT-4.3.3-11]
		return nil
	default:
		_, err := c.Write([]byte{packets.Pingresp << 4, 0})
		return err
	}
}

// publish queues a message. Its retain flag means nothing here, where no one can subscribe.
func (c *conn) publish(pk *packets.Packet, body []byte) error {
	if err := pk.PublishDecode(body); err != nil {
		return err
	}
	const topicAliases = 0 // the CONNACK offers none
	if code := pk.PublishValidate(topicAliases); code != packets.CodeSuccess {
		return code
	}
	m := ingest.Message{From: &c.Sender, Topic: pk.TopicName, Payload: pk.Payload, Size: len(body)}
	err := c.session.receipts.Put(c.ctx, c.broker.sink, &m, pk.FixedHeader.Qos, pk.PacketID, queuePatience)
	if errors.Is(err, ingest.ErrStopping) {
		<-c.ctx.Done() // stay open for the acknowledgements of earlier messages
	}
	return heldTooLong(err)
}

func (c *conn) takeLarge(first byte, size int) error {
	ctx, cancel := context.WithTimeout(c.ctx, queuePatience)
	defer cancel()
	if err := c.broker.largePackets.Acquire(ctx, int64(size)); err != nil {
		return heldTooLong(err)
	}
	defer c.broker.largePackets.Release(int64(size))
	_ = c.SetReadDeadline(time.Now().Add(largePacketTimeout))
	err := c.take(first, size)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("a message of %d bytes did not arrive within %s", size, largePacketTimeout)
	}
	return err
}

// refuseHuge records a message that is too large to read, with as much of its topic as has come.
func (c *conn) refuseHuge(size int) error {
	m := ingest.Message{From: &c.Sender}
	if body, _ := c.frames.In.Peek(c.frames.In.Buffered()); len(body) > 2 {
		length := int(body[0])<<8 | int(body[1])
		m.Topic = string(body[2:min(2+length, len(body))])
	}
	cause := fmt.Sprintf("a packet of %d bytes, where a message may have %s; the connection was closed",
		size, humanize.IBytes(decode.MaxMessageSize))
	c.broker.sink.RejectSamples(&m, string(decode.TooLarge), cause, "", 1)
	c.reported = true
	return packets.ErrPacketTooLarge
}

func heldTooLong(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the gateway had no room for a message within %s; it was not acknowledged", queuePatience)
	}
	return err
}
