package reporter

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// session is a subscription to answers, and the bursts that wait for them. It ends with the first
// doubt that it hears them all: when the connection is lost, or the server complains.
type session struct {
	*uplink
	conn *nats.Conn
	// inbox starts every reply subject. The burst's id and the message's place in it follow.
	inbox string
	// The connection's count and last error before the session began.
	reconnects uint64
	complaint  error
	roundTrip  time.Duration
	flow       *flowControl
	// alive's cause says why the session has ended.
	alive context.Context
	end   context.CancelCauseFunc

	// publishing keeps bursts whole, and in the order of their ids.
	publishing sync.Mutex
	lastID     uint64

	mu     sync.Mutex
	bursts []*burst
	heard  time.Time
}

func (u *uplink) newSession(conn *nats.Conn, roundTrip time.Duration) *session {
	s := &session{
		// Each answer repeats the inbox's name, so it is short. 50 random bits keep sites apart.
		uplink: u, conn: conn, inbox: nats.InboxPrefix + rand.Text()[:10] + ".",
		reconnects: conn.Stats().Reconnects, complaint: conn.LastError(),
		roundTrip: roundTrip, flow: newFlowControl(roundTrip), heard: time.Now(),
	}
	s.alive, s.end = context.WithCancelCause(context.Background())
	if subscription, err := conn.Subscribe(s.inbox+"*", s.read); err != nil {
		s.end(err)
	} else {
		context.AfterFunc(s.alive, func() { _ = subscription.Unsubscribe() }) // It ends with the connection otherwise.
	}
	return s
}

func (s *session) replyTo(b *burst, i int) string {
	return s.inbox + strconv.FormatUint(b.id, 36) + "-" + strconv.FormatInt(int64(i), 36)
}

// read takes an answer. Even one that comes too late for its message tells of a stream.
func (s *session) read(reply *nats.Msg) {
	ack := ParseStreamAck(reply.Data)
	s.noteAnswer(reply, ack)
	idText, placeText, _ := strings.Cut(reply.Subject[len(s.inbox):], "-")
	id, badID := strconv.ParseUint(idText, 36, 64)
	i, badPlace := strconv.ParseUint(placeText, 36, 16)
	outcome := judge(s.mode(), s.subject, reply, ack)
	if badID != nil || badPlace != nil || errors.Is(outcome, errPending) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.bursts {
		if b.id == id && int(i) < len(b.outcomes) && b.settle(int(i), outcome) {
			s.progress(b)
			return
		}
	}
}

// progress notes a sign of life for a burst, and so for those that wait behind it. s.mu is held.
func (s *session) progress(of *burst) {
	s.heard = time.Now()
	for _, b := range s.bursts {
		if b.id >= of.id {
			b.heard = s.heard
		}
	}
}

// flush waits until the server has taken all that was published, and its answers so far have been
// read. It reports false, and ends the session, if any of it was refused or may be lost.
func (s *session) flush() bool {
	ctx, cancel := context.WithTimeout(s.alive, time.Hour) // The library wants a deadline.
	defer cancel()
	// The server's answer to the flush comes after its every complaint about what went before.
	err := s.conn.FlushWithContext(ctx)
	if s.alive.Err() != nil {
		return false
	}
	switch latest := s.conn.LastError(); {
	case errors.Is(latest, nats.ErrPermissionViolation) && !errors.Is(latest, s.complaint):
		err = latest
	case errors.Is(latest, nats.ErrMaxSubscriptionsExceeded):
		// Only a new connection lets us tell this complaint from the next.
		s.reconnect(latest)
		return false
	case s.conn.Stats().Reconnects != s.reconnects:
		err = nats.ErrDisconnected
	}
	read := make(chan struct{})
	if err == nil {
		err = s.conn.Barrier(func() { close(read) })
	}
	if err != nil {
		s.end(err)
	}
	select {
	case <-read:
	case <-s.alive.Done():
	}
	return s.alive.Err() == nil
}

var errStalled = fmt.Errorf("nothing from the NATS server for %v", stallAfter)

// reconnect ends the session and replaces the connection, unless the session has ended already.
func (s *session) reconnect(cause error) {
	s.mu.Lock()
	first := s.alive.Err() == nil
	s.end(cause)
	s.mu.Unlock()
	if first {
		s.lost(cause)
		s.dialer.hangUp()
	}
}

// keepAlive pings the server if the link has been idle for a time, and returns when to call it again.
func (s *session) keepAlive(idle time.Duration) time.Duration {
	s.mu.Lock()
	quiet, busy := time.Since(s.heard), len(s.bursts) > 0
	s.mu.Unlock()
	if !busy && quiet >= idle {
		defer time.AfterFunc(stallAfter+s.roundTrip, func() { s.reconnect(errStalled) }).Stop()
		s.flush()
		return idle
	}
	return max(idle-quiet, time.Second)
}
