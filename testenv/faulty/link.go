// Package faulty has a link that fails on demand, for tests and the demo.
package faulty

import (
	"net"
	"sync"
	"time"
)

// Link relays TCP connections to a server, and can fail the way a bad uplink does.
type Link struct {
	Addr string

	target   string
	listener net.Listener
	relays   sync.WaitGroup

	mu             sync.Mutex
	state          linkState
	delay          time.Duration
	bytesPerSecond int
	open           map[*relay]struct{}
}

type linkState int

const (
	linkUp linkState = iota
	linkCut
	linkSwallowing
	linkSwallowingReplies
)

// relay is one connection through the link.
type relay struct {
	client, server net.Conn
	// holed is set once bytes were swallowed. TCP never delivers what follows a gap.
	holed bool
}

func (r *relay) close() {
	r.client.Close()
	r.server.Close()
}

// NewLink starts a working link to a host:port address.
func NewLink(target string) (*Link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &Link{Addr: listener.Addr().String(), target: target, listener: listener, open: map[*relay]struct{}{}}
	l.relays.Go(l.accept)
	return l, nil
}

// Close ends the link and its connections.
func (l *Link) Close() {
	l.listener.Close()
	l.Cut()
	l.relays.Wait()
}

// Cut closes every connection, and new ones as they come.
func (l *Link) Cut() { l.set(linkCut) }

// Swallow keeps connections open but drops their bytes in both directions.
func (l *Link) Swallow() { l.set(linkSwallowing) }

// SwallowReplies lets requests reach the server and drops what it answers.
func (l *Link) SwallowReplies() { l.set(linkSwallowingReplies) }

// Restore makes the link work again. Connections that lost bytes are closed.
func (l *Link) Restore() { l.set(linkUp) }

// SetDelay delays each direction, so a round trip takes twice as long.
func (l *Link) SetDelay(delay time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.delay = delay
}

// SetBandwidth limits each direction of each connection. Zero removes the limit.
func (l *Link) SetBandwidth(bytesPerSecond int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bytesPerSecond = bytesPerSecond
}

func (l *Link) set(state linkState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state = state
	for r := range l.open {
		if state == linkCut || state == linkUp && r.holed {
			r.close()
		}
	}
}

func (l *Link) accept() {
	for {
		client, err := l.listener.Accept()
		if err != nil {
			return
		}
		l.relays.Go(func() { l.serve(client) })
	}
}

func (l *Link) serve(client net.Conn) {
	server, err := net.Dial("tcp", l.target)
	if err != nil {
		client.Close()
		return
	}
	r := &relay{client: client, server: server}
	l.mu.Lock()
	l.open[r] = struct{}{}
	if l.state == linkCut {
		r.close()
	}
	l.mu.Unlock()

	var directions sync.WaitGroup
	directions.Go(func() { l.carry(r, client, server) })
	directions.Go(func() { l.carry(r, server, client) })
	directions.Wait()

	l.mu.Lock()
	delete(l.open, r)
	l.mu.Unlock()
}

// chunk is bytes on their way.
type chunk struct {
	bytes   []byte
	arrives time.Time
}

func (l *Link) carry(r *relay, from, to net.Conn) {
	underWay := make(chan chunk, 4096)
	l.relays.Go(func() {
		defer close(underWay)
		buffer := make([]byte, 16<<10)
		var lineFree time.Time
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			l.mu.Lock()
			lost := l.state == linkSwallowing || l.state == linkSwallowingReplies && from == r.server
			r.holed = r.holed || lost
			delay, bytesPerSecond := l.delay, l.bytesPerSecond
			l.mu.Unlock()
			if lost {
				continue
			}
			if now := time.Now(); now.After(lineFree) {
				lineFree = now
			}
			if bytesPerSecond > 0 {
				lineFree = lineFree.Add(time.Duration(n) * time.Second / time.Duration(bytesPerSecond))
			}
			underWay <- chunk{append([]byte(nil), buffer[:n]...), lineFree.Add(delay)}
		}
	})
	broken := false
	for c := range underWay {
		if broken {
			continue
		}
		time.Sleep(time.Until(c.arrives))
		if _, err := to.Write(c.bytes); err != nil {
			broken = true
			r.close()
		}
	}
	r.close()
}
