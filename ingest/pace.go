package ingest

import (
	"net"
	"sync/atomic"
	"syscall"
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
	// hushed is set while the kernel does not report arrivals, which would wake a thread for nothing.
	hushed bool
}

func (p *pacer) read(tcp *net.TCPConn, into []byte) (int, error) {
	paced := p.drained && p.on.Load()
	if paced {
		tick := time.Now().Add(untilTick(time.Now()))
		if p.nudge {
			time.Sleep(time.Until(tick) - readTick/5)
			sendTCPAck(tcp)
		}
		time.Sleep(time.Until(tick))
	}
	var n int
	var err error
	if paced || p.hushed {
		n = p.readNow(tcp, into)
	}
	if n == 0 {
		n, err = tcp.Read(into)
	}
	p.drained = n < len(into)
	return n, err
}

// readNow takes what has come. It hushes a busy connection, and wakes one that must now be waited for.
// Errors are left for the ordinary read that follows.
func (p *pacer) readNow(tcp *net.TCPConn, into []byte) (n int) {
	raw, err := tcp.SyscallConn()
	if err != nil {
		return 0
	}
	_ = raw.Control(func(fd uintptr) {
		n, _ = syscall.Read(int(fd), into)
		if n = max(n, 0); p.hushed != (n > 0) {
			lowWater := 1
			if p.hushed = n > 0; p.hushed {
				lowWater = 64 << 10
			}
			_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, lowWater)
		}
	})
	return n
}

// pacedConn is a connection to an external broker, beneath any TLS.
type pacedConn struct {
	*net.TCPConn
	pacer pacer
}

func (c *pacedConn) Read(p []byte) (int, error) { return c.pacer.read(c.TCPConn, p) }

// NetConn lets sendTCPAck find the socket.
func (c *pacedConn) NetConn() net.Conn { return c.TCPConn }
