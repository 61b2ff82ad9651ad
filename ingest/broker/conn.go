package broker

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

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/ingest/internal/mqttwire"
)

const (
	// connectTimeout covers the TLS handshake and the CONNECT packet.
	connectTimeout = 10 * time.Second
	// clientReadBuffer is paid for by every connection, and holds half a dozen typical messages.
	clientReadBuffer = 1 << 10
	// clientSendBuffer keeps the kernel from holding megabytes for a client that does not read.
	clientSendBuffer = 16 << 10
)

var (
	errRevoked   = errors.New("its entry in the credentials file was removed or changed")
	errTakenOver = errors.New("a newer connection has the same client id")
)

// conn is one connection to the built-in broker, and the net.Conn that mochi is given for it.
type conn struct {
	net.Conn // the socket, or TLS over it
	ingest.Sender
	broker *Broker
	tcp    *net.TCPConn
	frames mqttwire.Framer
	key    string // mochi's name for it, which no other connection has

	// ctx ends, with the cause, when the connection is dropped. done closes when it is no longer read.
	ctx    context.Context
	cancel context.CancelCauseFunc
	done   chan struct{}

	// Set at login.
	session   *session
	resumed   bool
	version   byte
	keepAlive time.Duration // 0 for none

	reported bool // a reject already says why the connection ends
}

func newConn(ctx context.Context, b *Broker, tcp *net.TCPConn, secure *tls.Config) *conn {
	c := &conn{broker: b, tcp: tcp, key: strconv.FormatUint(b.serial.Add(1), 36), done: make(chan struct{})}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	_ = tcp.SetWriteBuffer(clientSendBuffer) // fails only on a dead socket
	c.Conn = &socket{PacedConn: mqttwire.PacedConn{TCPConn: tcp, On: b.sink.Paced()}, fail: c.drop}
	if secure != nil {
		c.Conn = tls.Server(c.Conn, secure)
	}
	c.Sender = ingest.Sender{Name: tcp.RemoteAddr().String(), Acknowledge: func(acks []ingest.Ack) { mqttwire.WriteAcks(c.Conn, acks...) }}
	c.frames = mqttwire.Framer{In: bufio.NewReaderSize(c.Conn, clientReadBuffer), Intercept: c.interceptPacket}
	return c
}

func (c *conn) Read(p []byte) (int, error) { return c.frames.Read(p) }

// SetDeadline applies mochi's keep-alive to reads alone, since writes never block.
func (c *conn) SetDeadline(t time.Time) error { return c.SetReadDeadline(t) }

// drop ends the connection. Any goroutine may call it, and the first cause stands.
func (c *conn) drop(cause error) { c.cancel(cause) }

// serve reads the connection until it ends.
func (c *conn) serve() {
	context.AfterFunc(c.ctx, func() { _ = c.tcp.Close() })
	c.drop(c.speak())
	if cause := c.describeEnd(context.Cause(c.ctx)); cause != "" && !c.reported {
		c.broker.rejectConnection(c.Name, cause)
	}
	c.broker.server.Clients.Delete(c.key)
	if c.session != nil {
		c.broker.connected.Add(-1)
		c.broker.sessions.leave(c.session)
	}
	close(c.done)
}

func (c *conn) speak() (err error) {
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

// describeEnd says why the connection ended, or nothing if that is routine.
func (c *conn) describeEnd(err error) string {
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
	case timeout:
		return "silent for longer than its keep-alive"
	}
	return ingest.Excerpt(err.Error())
}
