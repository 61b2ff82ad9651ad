package subscriber

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/ingest/endpoint"
	"github.com/streamgauge/streamgauge/ingest/internal/mqttwire"
)

const (
	// keepAlive is what the broker is told. It drops a gateway that is silent for 1.5 times as long.
	keepAlive = 10 * time.Second
	// A connection is pinged every pingInterval, and is dead once a read or write waits for connTimeout.
	pingInterval = 2 * time.Second
	connTimeout  = 8 * time.Second

	readBuffer = 64 << 10
)

var (
	errSilent = fmt.Errorf("no answer for %s", connTimeout)
	// errConnDown is what paho is told. It would take net.ErrClosed for its own doing, and wait for ever.
	errConnDown = errors.New("the connection is down")
)

// conn is one connection to an external broker, and the net.Conn that paho is given for it. The
// writer's acknowledgements go straight to it, so none can stray onto a later connection.
//
// It judges the broker's silence only while paho is reading. paho's own ping timeout would also
// fire when the queue is full, and each needless reconnect brings repeats.
type conn struct {
	net.Conn
	frames mqttwire.Framer
	sender ingest.Sender
	inbox  mqttwire.Inbox
	// pongs counts the answers to its pings.
	pongs atomic.Int64
	// ctx ends, with the cause, when the connection does.
	ctx     context.Context
	cancel  context.CancelCauseFunc
	writing sync.Mutex
}

// dial returns a connection, and the options of a paho client that uses it.
func dial(ctx context.Context, e endpoint.Endpoint, clientID string) (*conn, *paho.ClientOptions, error) {
	c := new(conn)
	socket, err := endpoint.Dialer{Timeout: connTimeout, ReadBuffer: readBuffer, WrapTCP: func(tcp *net.TCPConn) net.Conn {
		return &mqttwire.PacedConn{TCPConn: tcp, Pace: &c.sender}
	}}.Dial(ctx, e)
	if err != nil {
		return nil, nil, err
	}
	c.Conn, c.inbox.Out, c.sender.Acknowledge = socket, c, c.inbox.Acknowledge
	c.frames.Intercept = c.countPongs
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	c.frames.In = bufio.NewReaderSize(deadlineReader{socket}, readBuffer)
	return c, paho.NewClientOptions().
		AddBroker(e.String()).
		SetCustomOpenConnectionFn(func(*url.URL, paho.ClientOptions) (net.Conn, error) { return c, nil }).
		SetProtocolVersion(4).
		SetClientID(clientID).SetUsername(e.Username).SetPassword(e.Password.Get()).
		SetAutoReconnect(false).
		SetKeepAlive(keepAlive).SetPingTimeout(math.MaxInt64).
		SetLogger(slog.New(slog.DiscardHandler)), nil // it logs several lines a message; its errors reach us anyway
}

// logIn reports whether the broker still had the client's session.
func (c *conn) logIn(ctx context.Context, client paho.Client) (resumed bool, err error) {
	login := client.Connect().(*paho.ConnectToken)
	if err = await(ctx, login); errors.Is(err, errConnDown) {
		err = context.Cause(c.ctx)
	}
	return err == nil && login.SessionPresent(), err
}

// ping sends PINGREQs until ctx ends. paho sends none while an earlier answer is stuck behind a full queue.
func (c *conn) ping(ctx context.Context) {
	for !wake.Sleep(ctx.Done(), pingInterval) {
		_, _ = c.Write([]byte{packets.Pingreq << 4, 0}) // a failure ends the connection
	}
}

func (c *conn) countPongs(first byte, _ int) (taken bool, err error) {
	if first>>4 == packets.Pingresp {
		c.pongs.Add(1)
	}
	return false, nil
}

var errUnanswered = errors.New("the broker answers pings, but not this")

// awaitAnswer gives up once the broker has answered several later pings. A timeout would also pass while
// the answer is stuck behind a full queue.
func (c *conn) awaitAnswer(ctx context.Context, t paho.Token) error {
	const laterPings = 3
	for enough := c.pongs.Load() + laterPings; ; {
		overtaken := c.pongs.Load() >= enough
		waiting, cancel := context.WithTimeout(ctx, pingInterval/8)
		err := await(waiting, t)
		if cancel(); ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded) {
			return err
		} else if overtaken {
			return errUnanswered
		}
	}
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.frames.Read(p)
	return n, c.check(err)
}

// Write takes whole packets, from paho and from the writer.
func (c *conn) Write(p []byte) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.SetWriteDeadline(time.Now().Add(connTimeout))
	n, err := c.Conn.Write(p)
	return n, c.check(err)
}

// SetDeadline ignores paho's deadline for the CONNACK. Every read and write has its own.
func (c *conn) SetDeadline(time.Time) error { return nil }

func (c *conn) Close() error {
	c.cancel(net.ErrClosed)
	return c.Conn.Close()
}

// check ends the connection if err is not nil.
func (c *conn) check(err error) error {
	if err == nil {
		return nil
	}
	var netErr net.Error
	if errors.As(err, &netErr) && netErr.Timeout() {
		err = errSilent
	} else if errors.Is(err, io.EOF) {
		err = errors.New("the broker closed the connection")
	}
	c.cancel(err)
	_ = c.Close()
	return errConnDown
}

type deadlineReader struct{ conn net.Conn }

func (r deadlineReader) Read(p []byte) (int, error) {
	// Otherwise a broker that holds messages back for TCP's delayed ACK would seem to have stalled.
	mqttwire.QuickAck(r.conn)
	_ = r.conn.SetReadDeadline(time.Now().Add(connTimeout))
	return r.conn.Read(p)
}
