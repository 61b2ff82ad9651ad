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
	"sync/atomic"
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
	errMalformed = errors.New("malformed packet")
	errLoggedIn  = errors.New("the client has logged in")
	errTakenOver = errors.New("a newer connection has the same client id")
)

// conn is one connection to the built-in broker, and the net.Conn that mochi is given for it.
type conn struct {
	net.Conn // the socket, or TLS over it
	ingest.Sender
	broker  *Broker
	tcp     *net.TCPConn
	frames  mqttwire.Framer
	inbox   mqttwire.Inbox
	address string
	key     string // mochi's name for it, which no other connection has

	// ctx ends, with the cause, when the connection is dropped. done closes when it is no longer read.
	ctx    context.Context
	cancel context.CancelCauseFunc
	done   chan struct{}

	// Set at login.
	session           *session
	loggedIn, resumed bool
	version           byte
	keepAlive         time.Duration // 0 for none

	// hearsReasons is set once a client of MQTT 5 has its CONNACK.
	hearsReasons atomic.Bool

	reported bool // a reject already says why the connection ends
}

func newConn(ctx context.Context, b *Broker, tcp *net.TCPConn, secure *tls.Config) *conn {
	c := &conn{broker: b, tcp: tcp, address: tcp.RemoteAddr().String(), key: strconv.FormatUint(b.serial.Add(1), 36), done: make(chan struct{})}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	_ = tcp.SetWriteBuffer(clientSendBuffer) // fails only on a dead socket
	c.Conn = &socket{PacedConn: mqttwire.PacedConn{TCPConn: tcp, Pace: &c.Sender}, fail: c.drop}
	if secure != nil {
		c.Conn = tls.Server(c.Conn, secure)
	}
	c.Sender = ingest.Sender{Name: c.address, Acknowledge: c.inbox.Acknowledge}
	c.inbox.Out = c.Conn
	c.frames = mqttwire.Framer{In: bufio.NewReaderSize(c.Conn, clientReadBuffer), Intercept: c.interceptPacket}
	return c
}

// Read ends mochi's own loop once the client has its CONNACK. That loop would keep two goroutines and
// 25 KB for each connection.
func (c *conn) Read(p []byte) (int, error) {
	if c.session != nil && !c.loggedIn {
		c.loggedIn = true
		c.hearsReasons.Store(c.version == 5)
		return 0, errLoggedIn
	}
	return c.frames.Read(p)
}

// Close is mochi's, which is done with a connection long before it ends. Use drop.
func (c *conn) Close() error { return nil }

// SetDeadline applies mochi's keep-alive to reads alone, since writes never block.
func (c *conn) SetDeadline(t time.Time) error { return c.SetReadDeadline(t) }

// drop ends the connection. Any goroutine may call it, and the first cause stands.
func (c *conn) drop(cause error) { c.cancel(cause) }

// serve logs the client in, has its packets read until the connection ends, and then calls ended.
func (c *conn) serve(ended func()) {
	context.AfterFunc(c.ctx, c.hangUp)
	err := guarded(c.handshake)
	c.broker.server.Clients.Delete(c.key)
	// A new goroutine, since this one's stack has grown.
	go func() {
		defer ended()
		if errors.Is(err, errLoggedIn) {
			err = guarded(c.readPackets)
		}
		c.end(err)
	}()
}

// hangUp closes the socket, and first tells a client of MQTT 5 why.
func (c *conn) hangUp() {
	if c.hearsReasons.Load() {
		if code := disconnectCode(context.Cause(c.ctx)); code != 0 {
			_, _ = c.Write([]byte{packets.Disconnect << 4, 1, code})
		}
	}
	_ = c.tcp.Close()
}

// disconnectCode is 0 if the client has left by itself.
func disconnectCode(cause error) byte {
	if code, ok := errors.AsType[packets.Code](cause); ok {
		if code.Code < packets.ErrUnspecifiedError.Code {
			return 0
		}
		return code.Code
	}
	for err, code := range map[error]packets.Code{
		io.EOF: {}, errTakenOver: packets.ErrSessionTakenOver, errRevoked: packets.ErrNotAuthorized, errNoRoom: packets.ErrServerBusy,
		context.Canceled: packets.ErrServerShuttingDown, os.ErrDeadlineExceeded: packets.ErrKeepAliveTimeout, errMalformed: packets.ErrMalformedPacket,
	} {
		if errors.Is(cause, err) {
			return code.Code
		}
	}
	return packets.ErrUnspecifiedError.Code
}

func (c *conn) end(err error) {
	c.drop(err)
	if cause := c.describeEnd(context.Cause(c.ctx)); cause != "" && !c.reported {
		c.broker.rejectConnection(c.Name, cause)
	}
	if c.session != nil {
		c.inbox.Close()
		c.broker.connected.Add(-1)
		c.broker.sessions.leave(c.session)
	}
	close(c.done)
}

func guarded(speak func() error) (err error) {
	defer func() {
		if p := recover(); p != nil { // as mochi does on a truncated SUBSCRIBE
			err = fmt.Errorf("%w: %v", errMalformed, p)
		}
	}()
	return speak()
}

func (c *conn) handshake() error {
	_ = c.SetReadDeadline(time.Now().Add(connectTimeout))
	if secure, ok := c.Conn.(*tls.Conn); ok {
		if err := secure.Handshake(); err != nil {
			return fmt.Errorf("TLS handshake: %w", err)
		}
	}
	// Waiting in mochi would take several times the memory, which counts when a whole site connects at once.
	if _, err := c.frames.In.Peek(1); err != nil {
		return err
	}
	return c.broker.server.EstablishConnection("", c)
}

// readPackets gives mochi those that interceptPacket does not take.
func (c *conn) readPackets() error {
	for {
		c.extendKeepAlive()
		if err := c.frames.Await(); err != nil {
			return err
		}
		if err := c.passToMochi(); err != nil {
			return err
		}
	}
}

func (c *conn) passToMochi() error {
	cl := c.broker.server.NewClient(c, "", c.key, false)
	cl.Properties.ProtocolVersion, cl.Properties.Props.SessionExpiryInterval = c.version, uint32(c.session.expiry/time.Second)
	var header packets.FixedHeader
	if err := cl.ReadFixedHeader(&header); err != nil {
		return err
	}
	pk, err := cl.ReadPacket(&header)
	if err != nil {
		return err
	}
	err = c.broker.server.InjectPacket(cl, pk)
	c.broker.server.UnsubscribeClient(cl) // Nothing is delivered, so a subscription that was granted is not kept.
	if err == nil && cl.Closed() {
		return io.EOF
	}
	return err
}

func (c *conn) extendKeepAlive() {
	var deadline time.Time
	if c.keepAlive > 0 {
		deadline = time.Now().Add(c.keepAlive * 3 / 2) // [MQTT-3.1.2-22]
	}
	_ = c.SetReadDeadline(deadline) // fails only on a closed socket, as the next read will
}

// describeEnd says why the connection ended, or nothing if that is routine.
func (c *conn) describeEnd(err error) string {
	for _, routine := range []error{context.Canceled, io.EOF, net.ErrClosed, syscall.ECONNRESET, syscall.EPIPE} {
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
