package broker

import (
	"errors"
	"sync"

	"github.com/streamgauge/streamgauge/ingest/internal/mqttwire"
)

// maxUnsent bytes may wait for a client beyond what the kernel holds. That is an acknowledgement
// for every packet id, so only a client that ignores them can exceed it.
const maxUnsent = 4 << 16

var errNotReading = errors.New("the client does not read its acknowledgements")

// socket is a TCP connection whose Write never blocks, so that the one writer can acknowledge every
// device itself, and a stuck one holds up no other. A goroutine exists only while bytes are waiting.
type socket struct {
	mqttwire.PacedConn
	// fail is called, and must close the socket, when too much is waiting.
	fail func(error)

	mu     sync.Mutex
	unsent []byte
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rest := p
	if len(s.unsent) == 0 {
		n, err := s.WriteNow(p)
		if err != nil || n == len(p) {
			return n, err
		}
		rest = p[n:]
		go s.drain()
	} else if len(s.unsent) > maxUnsent {
		s.fail(errNotReading)
		return 0, errNotReading
	}
	s.unsent = append(s.unsent, rest...)
	return len(p), nil
}

func (s *socket) drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.unsent) > 0 {
		chunk := s.unsent
		s.mu.Unlock()
		_, err := s.TCPConn.Write(chunk)
		s.mu.Lock()
		if err != nil {
			break // the reader meets the same error
		}
		s.unsent = s.unsent[len(chunk):]
	}
	s.unsent = nil
}
