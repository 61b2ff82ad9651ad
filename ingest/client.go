package ingest

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/streamgauge/streamgauge/ingest/decode"
)

const (
	// connectTimeout covers the TLS handshake and the CONNECT packet.
	connectTimeout = 10 * time.Second
	// A packet above smallPacket bytes is refused before login. After it, such packets share
	// largePacketBytes, from their header until they are queued, and must arrive within largePacketTimeout.
	smallPacket        = 16 << 10
	largePacketBytes   = 3 * maxPacketSize
	largePacketTimeout = 30 * time.Second
	// queuePatience is how long a connection may wait for room in the queue. It is not read
	// meanwhile, so without a limit those whose devices have given up would pile up in an outage.
	queuePatience = time.Minute
	// clientReadBuffer is paid for by every connection, and holds a dozen typical messages.
	clientReadBuffer = 2 << 10
	// clientSendBuffer keeps the kernel from holding megabytes for a client that does not read.
	clientSendBuffer = 16 << 10
)

var (
	errRevoked   = errors.New("its entry in the credentials file was removed or changed")
	errTakenOver = errors.New("a newer connection has the same client id")
)

// client is one connection to the built-in broker, and the net.Conn that mochi is given for it.
type client struct {
	net.Conn // the socket, or TLS over it
	sender
	broker *broker
	tcp    *net.TCPConn
	frames framer
	key    string // mochi's name for it, which no other connection has

	// ctx ends, with the cause, when the connection is dropped. done closes when it is no longer read.
	ctx    context.Context
	cancel context.CancelCauseFunc
	done   chan struct{}

	session  *session // nil until login
	resumed  bool
	reported bool  // a reject already says why the connection ends
	large    int64 // bytes held of broker.largePackets
}

func newClient(ctx context.Context, b *broker, tcp *net.TCPConn, secure *tls.Config) *client {
	c := &client{broker: b, tcp: tcp, key: strconv.FormatUint(b.serial.Add(1), 36), done: make(chan struct{})}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	_ = tcp.SetWriteBuffer(clientSendBuffer) // fails only on a dead socket
	c.Conn = &socket{TCPConn: tcp, fail: c.drop}
	if secure != nil {
		c.Conn = tls.Server(c.Conn, secure)
	}
	c.sender = sender{conn: c.Conn, name: tcp.RemoteAddr().String()}
	c.frames = framer{in: bufio.NewReaderSize(c.Conn, clientReadBuffer), admit: c.admit}
	return c
}

func (c *client) Read(p []byte) (int, error) { return c.frames.Read(p) }

// SetDeadline applies mochi's keep-alive to reads alone, since writes never block.
func (c *client) SetDeadline(t time.Time) error { return c.SetReadDeadline(t) }

// drop ends the connection. Any goroutine may call it, and the first cause stands.
func (c *client) drop(cause error) { c.cancel(cause) }

// serve reads the connection until it ends.
func (c *client) serve() {
	context.AfterFunc(c.ctx, func() { _ = c.tcp.Close() })
	c.drop(c.speak())
	if cause := c.explain(context.Cause(c.ctx)); cause != "" && !c.reported {
		c.broker.rejects.connection(c.name, cause)
	}
	c.releaseLarge()
	c.broker.server.Clients.Delete(c.key)
	if c.session != nil {
		c.broker.connected.Add(-1)
		c.broker.sessions.leave(c.session)
	}
	close(c.done)
}

func (c *client) speak() (err error) {
	defer func() {
		if p := recover(); p != nil { // as mochi does on a truncated SUBSCRIBE
			err = fmt.Errorf("malformed packet: %v", p)
		}
	}()
	_ = c.SetReadDeadline(time.Now().Add(connectTimeout))
	if secure, ok := c.Conn.(*tls.Conn); ok {
		if err := secure.Handshake(); err != nil {
			return fmt.Errorf("TLS handshake: %w", err)
		}
	}
	return c.broker.server.EstablishConnection("", c)
}

// explain says why the connection ended, or nothing if that is routine.
func (c *client) explain(err error) string {
	for _, routine := range []error{context.Canceled, io.EOF, net.ErrClosed, syscall.ECONNRESET, syscall.EPIPE, errTakenOver} {
		if errors.Is(err, routine) {
			return ""
		}
	}
	var code packets.Code
	switch timeout := errors.Is(err, os.ErrDeadlineExceeded); {
	case errors.As(err, &code) && code == packets.CodeDisconnectWillMessage:
		return ""
	case timeout && c.session == nil:
		return fmt.Sprintf("no CONNECT packet within %s", connectTimeout)
	case timeout && c.large > 0:
		return fmt.Sprintf("a large packet did not arrive within %s", largePacketTimeout)
	case timeout:
		return "silent for longer than its keep-alive"
	}
	return excerpt(err.Error())
}

// admit judges a packet by its header, before mochi allocates it.
func (c *client) admit(first byte, size int) error {
	const tlsHandshakeRecord = 0x16
	switch {
	case c.session == nil && first == tlsHandshakeRecord:
		return errors.New("the client speaks TLS, but this is the plain listener")
	case c.session == nil && first != packets.Connect<<4:
		return errors.New("the first packet is not an MQTT CONNECT")
	case size <= smallPacket:
		return nil
	case c.session == nil || first>>4 != packets.Publish:
		return fmt.Errorf("a packet of %d bytes: only a message may exceed %s", size, humanize.IBytes(smallPacket))
	case size > maxPacketSize:
		cause := fmt.Sprintf("a packet of %d bytes, where a message may have %s; the connection was closed",
			size, humanize.IBytes(decode.MaxMessageSize))
		c.broker.rejects.message(&message{from: &c.sender, topic: c.peekTopic()}, string(decode.TooLarge), cause, "", 1)
		c.reported = true
		return packets.ErrPacketTooLarge
	}
	ctx, cancel := context.WithTimeout(c.ctx, queuePatience)
	defer cancel()
	if err := c.broker.largePackets.Acquire(ctx, int64(size)); err != nil {
		return heldTooLong(err)
	}
	c.large = int64(size)
	return c.SetReadDeadline(time.Now().Add(largePacketTimeout))
}

// peekTopic returns as much of a PUBLISH packet's topic as came with its header.
func (c *client) peekTopic() string {
	body, _ := c.frames.in.Peek(c.frames.in.Buffered())
	if len(body) < 2 {
		return ""
	}
	length := int(body[0])<<8 | int(body[1])
	return string(body[2:min(2+length, len(body))])
}

func (c *client) releaseLarge() {
	if c.large > 0 {
		c.broker.largePackets.Release(c.large)
		c.large = 0
	}
}

// publish queues a message, and reports whether the connection may go on.
func (c *client) publish(pk *packets.Packet) bool {
	err := c.session.receipts.put(c.ctx, c.broker.queue, &message{
		from: &c.sender, topic: pk.TopicName, payload: pk.Payload, size: pk.FixedHeader.Remaining,
		id: pk.PacketID, qos: pk.FixedHeader.Qos,
	}, queuePatience)
	c.releaseLarge()
	if errors.Is(err, errStopping) {
		<-c.ctx.Done() // stay open for the acknowledgements of earlier messages
	} else if err != nil {
		c.drop(heldTooLong(err))
	}
	return err == nil
}

func heldTooLong(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the gateway had no room for a message within %s; it was not acknowledged", queuePatience)
	}
	return err
}
