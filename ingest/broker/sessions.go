package broker

import (
	"container/list"
	"fmt"
	"sync"
	"time"

	"github.com/streamgauge/streamgauge/ingest/internal/mqttwire"
)

// idleSessionBytes bounds the sessions kept for absent clients: about 30,000. The oldest go first.
const idleSessionBytes = 8 << 20

// sessionKey scopes a client id by who logged in, so that no device can take over another's.
type sessionKey struct{ identity, clientID string }

// session is what outlives a connection. With no subscriptions, that is only its receipts.
type session struct {
	key      sessionKey
	receipts mqttwire.Receipts
	expiry   time.Duration

	client *conn // nil while idle
	left   time.Time
	place  *list.Element // in sessions.idle
}

func (s *session) bytes() int {
	return 256 + len(s.key.identity) + len(s.key.clientID) + 32*s.receipts.Len()
}

type sessions struct {
	mu        sync.Mutex
	byKey     map[sessionKey]*session
	idle      list.List
	idleBytes int
}

// join gives c the session with that key, and reports whether it existed. An earlier connection is
// dropped [MQTT-3.1.4-3] and waited for, so that the receipts are complete when c reads them.
func (t *sessions) join(key sessionKey, c *conn, clean bool, expiry time.Duration) (s *session, resumed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for s = t.byKey[key]; s != nil && s.client != nil; s = t.byKey[key] {
		earlier := s.client
		t.mu.Unlock()
		earlier.drop(fmt.Errorf("%w, from %s: the device has reconnected, or two share the id", errTakenOver, c.address))
		<-earlier.done
		t.mu.Lock()
	}
	if s != nil {
		t.forget(s)
		resumed = !clean && time.Since(s.left) < s.expiry
	}
	if !resumed {
		s = &session{key: key}
	}
	s.client, s.expiry = c, expiry
	if t.byKey == nil {
		t.byKey = map[sessionKey]*session{}
	}
	t.byKey[key] = s
	return s, resumed
}

func (t *sessions) leave(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.expiry == 0 {
		delete(t.byKey, s.key)
		return
	}
	s.client, s.left, s.place = nil, time.Now(), t.idle.PushBack(s)
	t.idleBytes += s.bytes()
	for t.idleBytes > idleSessionBytes {
		t.forget(t.idle.Front().Value.(*session))
	}
}

// forget removes an idle session.
func (t *sessions) forget(s *session) {
	t.idle.Remove(s.place)
	t.idleBytes -= s.bytes()
	delete(t.byKey, s.key)
}

// clients returns those that are logged in.
func (t *sessions) clients() []*conn {
	t.mu.Lock()
	defer t.mu.Unlock()
	var clients []*conn
	for _, s := range t.byKey {
		if s.client != nil {
			clients = append(clients, s.client)
		}
	}
	return clients
}
