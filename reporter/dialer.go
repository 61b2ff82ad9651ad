package reporter

import (
	"context"
	"net"
	"sync"
)

// dialer makes an uplink's sockets, and can close them while the library is stuck on one.
type dialer struct {
	// ctx ends a dial or a handshake, in which the library cannot be closed.
	ctx context.Context

	mu     sync.Mutex
	latest net.Conn
	forget func() bool
}

// Dial turns TCP's keep-alive off. It would cost two packets every 15 s, and the uplink has its own.
func (d *dialer) Dial(network, address string) (net.Conn, error) {
	socket, err := (&net.Dialer{Timeout: stallAfter, KeepAlive: -1}).DialContext(d.ctx, network, address)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.latest != nil {
		d.forget()
	}
	d.latest, d.forget = socket, context.AfterFunc(d.ctx, func() { socket.Close() })
	return socket, nil
}

// hangUp makes the library reconnect. What the socket has not sent is dropped, so that it does not
// take a thin link from the next one.
func (d *dialer) hangUp() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if tcp, is := d.latest.(*net.TCPConn); is {
		_ = tcp.SetLinger(0) // It fails only on a socket that is closed already.
		tcp.Close()
	}
}
