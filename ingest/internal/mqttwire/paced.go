package mqttwire

import (
	"cmp"
	"errors"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/streamgauge/streamgauge/ingest"
)

// Pace is how a connection's sender behaves. It is an *ingest.Sender.
type Pace interface {
	Streaming() bool
	Hurried() bool
}

// PacedConn saves waking the process for each message, which costs more than storing it. While its
// sender is streaming, a connection that has been read dry is not read again until the next tick.
type PacedConn struct {
	*net.TCPConn
	Pace    Pace
	drained bool
	// lowWaterRaised is set while the kernel does not report arrivals, which would wake a thread for nothing.
	lowWaterRaised bool
}

// NetConn lets QuickAck find the socket.
func (p *PacedConn) NetConn() net.Conn { return p.TCPConn }

func (p *PacedConn) Read(into []byte) (n int, err error) {
	if p.drained && p.Pace.Hurried() {
		QuickAck(p.TCPConn)
	}
	paced := p.drained && p.Pace.Streaming()
	if paced {
		time.Sleep(ingest.UntilTick(time.Now()))
	}
	socket, err := p.SyscallConn()
	if err != nil {
		return 0, err
	}
	if ended := socket.Read(func(fd uintptr) (done bool) {
		n, err = rawRead(fd, into)
		done = !wouldBlock(err)
		p.setLowWater(fd, done && (paced || p.lowWaterRaised))
		paced = false
		return done
	}); ended != nil {
		return 0, ended
	}
	if n <= 0 {
		return 0, cmp.Or(err, io.EOF)
	}
	p.drained = n < len(into)
	return n, nil
}

// setLowWater raises a busy connection's mark, and lowers that of one that must be waited for.
func (p *PacedConn) setLowWater(fd uintptr, raised bool) {
	if raised != p.lowWaterRaised {
		lowWater := 1
		if p.lowWaterRaised = raised; raised {
			lowWater = 64 << 10
		}
		_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, lowWater) // fails only on a dead socket
	}
}

// WriteNow writes as much as the kernel takes at once.
func (p *PacedConn) WriteNow(b []byte) (n int, err error) {
	socket, err := p.SyscallConn()
	if err != nil {
		return 0, err
	}
	if closed := socket.Write(func(fd uintptr) bool {
		n, err = rawWrite(fd, b)
		return true
	}); closed != nil {
		return 0, closed
	}
	if wouldBlock(err) {
		err = nil
	}
	return max(n, 0), err
}

func wouldBlock(err error) bool { return errors.Is(err, syscall.EAGAIN) }
