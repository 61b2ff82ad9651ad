package ingest

import (
	"net"
	"sync/atomic"
	"time"
)

// readTick is the beat on which paced connections are read.
const readTick = 15 * time.Millisecond

func untilTick(from time.Time) time.Duration {
	return readTick - time.Duration(from.UnixNano())%readTick
}

// pacer saves waking the process for each message, which costs more than storing it. While it is
// on, a connection that has been read dry is not read again until the next tick.
type pacer struct {
	on *atomic.Bool
	// nudge has the sender part with what Nagle's algorithm holds back, in time for the tick.
	nudge   bool
	drained bool
}

func (p *pacer) read(tcp *net.TCPConn, into []byte) (int, error) {
	if p.drained && p.on.Load() {
		tick := time.Now().Add(untilTick(time.Now()))
		if p.nudge {
			time.Sleep(time.Until(tick) - readTick/5)
			sendTCPAck(tcp)
		}
		time.Sleep(time.Until(tick))
	}
	n, err := tcp.Read(into)
	p.drained = n < len(into)
	return n, err
}

// pacedConn is a connection to an external broker, beneath any TLS.
type pacedConn struct {
	*net.TCPConn
	pacer pacer
}

func (c *pacedConn) Read(p []byte) (int, error) { return c.pacer.read(c.TCPConn, p) }

// NetConn lets sendTCPAck find the socket.
func (c *pacedConn) NetConn() net.Conn { return c.TCPConn }
