package mqttwire

import (
	"net"
	"syscall"
)

// QuickAck sends now the TCP acknowledgement that the kernel is delaying. A sender that uses
// Nagle's algorithm, as Mosquitto does by default, sends no further small packet until it has it.
// It only saves time, so errors are ignored.
func QuickAck(conn net.Conn) {
	switch c := conn.(type) {
	case interface{ NetConn() net.Conn }: // TLS or WebSocket
		QuickAck(c.NetConn())
	case *net.TCPConn:
		// An even value leaves later ones delayed, so messages go on arriving in cheap batches.
		const once = 2
		if raw, err := c.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) {
				_ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, once)
			})
		}
	}
}
