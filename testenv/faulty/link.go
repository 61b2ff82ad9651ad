// Package faulty has a link that fails on demand, for tests and the demo.
package faulty

import (
	"net"
	"slices"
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
	// lineFree is when each direction has carried all that it was given.
	lineFree [2]time.Time
	open     map[*relay]struct{}
	traffic  Traffic
}

// Traffic is what a link has carried, in both directions.
type Traffic struct {
	Connections int
	// Bytes is TCP's payload.
	Bytes int
	// Packets is how many a link with an MTU of 1,500 would need for it, with an ACK for each second one or pause.
	Packets int
}

// segment is the most payload in one packet.
const segment = 1448

// Traffic returns the counts since the start.
func (l *Link) Traffic() Traffic {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.traffic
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

// SetBandwidth limits each direction, for all connections together. Zero removes the limit.
func (l *Link) SetBandwidth(bytesPerSecond int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bytesPerSecond = bytesPerSecond
}

func (l *Link) set(state linkState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state = state; state == linkCut {
		l.lineFree = [2]time.Time{}
	}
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
	} else {
		l.traffic.Connections++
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

// schedule returns the chunks in which some bytes arrive: none if they are swallowed.
func (l *Link) schedule(r *relay, isReply bool, bytes []byte) (chunks []chunk) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// A request whose reply is to be lost spoils its connection at once, so that the reply cannot slip through a Restore.
	r.holed = r.holed || l.state == linkSwallowing || l.state == linkSwallowingReplies
	if l.state == linkSwallowing || l.state == linkSwallowingReplies && isReply {
		return nil
	}
	segments := (len(bytes) + segment - 1) / segment
	l.traffic.Bytes, l.traffic.Packets = l.traffic.Bytes+len(bytes), l.traffic.Packets+segments+(segments+1)/2
	if l.bytesPerSecond == 0 {
		return []chunk{{bytes, time.Now().Add(l.delay)}}
	}
	lineFree := &l.lineFree[0]
	if isReply {
		lineFree = &l.lineFree[1]
	}
	if now := time.Now(); now.After(*lineFree) {
		*lineFree = now
	}
	for packet := range slices.Chunk(bytes, segment) {
		*lineFree = lineFree.Add(time.Duration(len(packet)) * time.Second / time.Duration(l.bytesPerSecond))
		chunks = append(chunks, chunk{packet, lineFree.Add(l.delay)})
	}
	return chunks
}

func (l *Link) carry(r *relay, from, to net.Conn) {
	underWay := make(chan chunk, 4096)
	l.relays.Go(func() {
		defer close(underWay)
		for buffer := make([]byte, 16<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			for _, c := range l.schedule(r, from == r.server, slices.Clone(buffer[:n])) {
				underWay <- c
			}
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
