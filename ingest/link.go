package ingest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

const (
	// A link is pinged every pingInterval, and is dead once a read or write waits for linkTimeout.
	pingInterval = 2 * time.Second
	linkTimeout  = 8 * time.Second

	linkReadBuffer = 64 << 10
)

var (
	errSilent = fmt.Errorf("no answer for %s", linkTimeout)
	// errLinkDown is what paho is told. It would take net.ErrClosed for its own doing, and wait for ever.
	errLinkDown = errors.New("link is down")
)

// link is one connection to an external broker, and the net.Conn that paho is given for it. The
// writer's acknowledgements go straight to it, so none can stray onto a later connection.
//
// It judges the broker's silence only while paho is reading. paho's own ping timeout would also
// fire when the queue is full, and each needless reconnect brings repeats.
type link struct {
	net.Conn
	frames framer
	// ctx ends, with the cause, when the link does.
	ctx     context.Context
	cancel  context.CancelCauseFunc
	writing sync.Mutex
}

func newLink(conn net.Conn) *link {
	l := &link{Conn: conn}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	l.frames.in = bufio.NewReaderSize(deadlineReader{conn}, linkReadBuffer)
	l.frames.screen = func(first byte, _ int) (bool, error) {
		// Nothing answers a PINGRESP, so the messages behind it would wait 40 ms for TCP's delayed ACK.
		if first>>4 == packets.Pingresp {
			sendTCPAck(conn)
		}
		return false, nil
	}
	return l
}

// ping sends PINGREQs until ctx ends. paho sends none while an earlier answer is stuck behind a full queue.
func (l *link) ping(ctx context.Context) {
	for sleep(ctx, pingInterval); ctx.Err() == nil; sleep(ctx, pingInterval) {
		_, _ = l.Write([]byte{packets.Pingreq << 4, 0}) // a failure ends the link
	}
}

func (l *link) Read(p []byte) (int, error) {
	n, err := l.frames.Read(p)
	return n, l.check(err)
}

// Write takes whole packets, from paho and from the writer.
func (l *link) Write(p []byte) (int, error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	_ = l.SetWriteDeadline(time.Now().Add(linkTimeout))
	n, err := l.Conn.Write(p)
	return n, l.check(err)
}

// SetDeadline ignores paho's deadline for the CONNACK. Every read and write has its own.
func (l *link) SetDeadline(time.Time) error { return nil }

func (l *link) Close() error {
	l.cancel(net.ErrClosed)
	return l.Conn.Close()
}

// check ends the link if err is not nil.
func (l *link) check(err error) error {
	if err == nil {
		return nil
	}
	var netErr net.Error
	if errors.As(err, &netErr) && netErr.Timeout() {
		err = errSilent
	} else if errors.Is(err, io.EOF) {
		err = errors.New("the broker closed the connection")
	}
	l.cancel(err)
	_ = l.Close()
	return errLinkDown
}

type deadlineReader struct{ conn net.Conn }

func (r deadlineReader) Read(p []byte) (int, error) {
	_ = r.conn.SetReadDeadline(time.Now().Add(linkTimeout))
	return r.conn.Read(p)
}
