package ingest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/streamgauge/streamgauge/ingest/decode"
)

const (
	// Only a message may exceed smallPacket bytes. Those that do share largePacketBytes, from their
	// header until they are queued, and must arrive within largePacketTimeout.
	smallPacket        = 16 << 10
	largePacketBytes   = 3 * maxPacketSize
	largePacketTimeout = 30 * time.Second
	// queuePatience is how long a connection may wait for room in the queue. It is not read
	// meanwhile, so without a limit those whose devices have given up would pile up in an outage.
	queuePatience = time.Minute
)

// screen judges each packet by its header, and takes those of the steady state: PUBLISH, PUBREL
// and PINGREQ. mochi's path for them copies a packet at every call, which doubles a connection's
// stack to 32 KB, and it would drop a message to $SYS without acknowledging it.
func (c *client) screen(first byte, size int) (taken bool, err error) {
	const tlsHandshakeRecord = 0x16
	switch kind := first >> 4; {
	case c.ctx.Err() != nil: // what is still buffered could not be acknowledged
		return false, c.ctx.Err()
	case c.session == nil && first == tlsHandshakeRecord:
		return false, errors.New("the client speaks TLS, but this is the plain listener")
	case c.session == nil && kind != packets.Connect:
		return false, errors.New("the first packet is not an MQTT CONNECT")
	case kind == packets.Publish && size > maxPacketSize:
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
	var deadline time.Time
	if c.keepAlive > 0 {
		deadline = time.Now().Add(c.keepAlive * 3 / 2) // [MQTT-3.1.2-22]
	}
	_ = c.SetReadDeadline(deadline) // fails only on a closed socket, as the next read will
	return true, err
}

func (c *client) take(first byte, size int) error {
	pk := packets.Packet{ProtocolVersion: c.version, FixedHeader: packets.FixedHeader{Remaining: size}}
	if err := pk.FixedHeader.Decode(first); err != nil {
		return err
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(c.frames.in, body); err != nil {
		return err
	}
	switch pk.FixedHeader.Type {
	case packets.Publish:
		return c.publish(&pk, body)
	case packets.Pubrel:
		if err := pk.PubrelDecode(body); err != nil {
			return err
		}
		c.session.receipts.release(pk.PacketID)
		_, err := c.Write(appendAck(nil, packets.Pubcomp, pk.PacketID)) // [MQTT-4.3.3-11]
		return err
	default:
		_, err := c.Write([]byte{packets.Pingresp << 4, 0})
		return err
	}
}

// publish queues a message. Its retain flag means nothing here, where no one can subscribe.
func (c *client) publish(pk *packets.Packet, body []byte) error {
	if err := pk.PublishDecode(body); err != nil {
		return err
	}
	const topicAliases = 0 // the CONNACK offers none
	if code := pk.PublishValidate(topicAliases); code != packets.CodeSuccess {
		return code
	}
	err := c.session.receipts.put(c.ctx, c.broker.queue, &message{
		from: &c.sender, topic: pk.TopicName, payload: pk.Payload, size: len(body), id: pk.PacketID, qos: pk.FixedHeader.Qos,
	}, queuePatience)
	if errors.Is(err, errStopping) {
		<-c.ctx.Done() // stay open for the acknowledgements of earlier messages
	}
	return heldTooLong(err)
}

func (c *client) takeLarge(first byte, size int) error {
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
func (c *client) refuseHuge(size int) error {
	m := message{from: &c.sender}
	if body, _ := c.frames.in.Peek(c.frames.in.Buffered()); len(body) > 2 {
		length := int(body[0])<<8 | int(body[1])
		m.topic = string(body[2:min(2+length, len(body))])
	}
	cause := fmt.Sprintf("a packet of %d bytes, where a message may have %s; the connection was closed",
		size, humanize.IBytes(decode.MaxMessageSize))
	c.broker.rejects.message(&m, string(decode.TooLarge), cause, "", 1)
	c.reported = true
	return packets.ErrPacketTooLarge
}

func heldTooLong(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the gateway had no room for a message within %s; it was not acknowledged", queuePatience)
	}
	return err
}
