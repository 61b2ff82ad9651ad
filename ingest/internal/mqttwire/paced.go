package mqttwire

import (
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

func (p *PacedConn) Read(into []byte) (int, error) {
	if p.drained && p.Pace.Hurried() {
		QuickAck(p.TCPConn)
	}
	paced := p.drained && p.Pace.Streaming()
	if paced {
		time.Sleep(ingest.UntilTick(time.Now()))
	}
	var n int
	var err error
	if paced || p.lowWaterRaised {
		n = p.readNow(into)
	}
	if n == 0 {
		n, err = p.TCPConn.Read(into)
	}
	p.drained = n < len(into)
	return n, err
}

// readNow takes what has come. It raises a busy connection's low-water mark, and lowers that of one that must be waited for.
// Errors are left for the ordinary read that follows.
func (p *PacedConn) readNow(into []byte) (n int) {
	raw, err := p.SyscallConn()
	if err != nil {
		return 0
	}
	_ = raw.Control(func(fd uintptr) {
		n, _ = syscall.Read(int(fd), into)
		if n = max(n, 0); p.lowWaterRaised != (n > 0) {
			lowWater := 1
			if p.lowWaterRaised = n > 0; p.lowWaterRaised {
				lowWater = 64 << 10
			}
			_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, lowWater)
		}
	})
	return n
}
