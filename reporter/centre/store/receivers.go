package store

import (
	"context"
	"encoding/json"
	"time"

	"github.com/streamgauge/streamgauge/reporter/centre/incident"
)

// Each receiver, named by a digest, has a place in the list of notices, and one centre at a time sends to it.

// Enrol gives the receivers that have no place one at the end.
func (s *Store) Enrol(ctx context.Context, now time.Time, receivers []string) error {
	return s.write(ctx, now, func(w *writer) {
		for _, receiver := range receivers {
			w.exec(`INSERT INTO receivers VALUES ($1, (SELECT coalesce(max(n), 0) FROM notices), 0, '') ON CONFLICT DO NOTHING`, receiver)
		}
	})
}

// Waiting is a notice that a receiver has not had.
type Waiting struct {
	N int64
	incident.Notice
}

// maxClaim bounds the notices that are read at once.
const maxClaim = 1000

// Claim returns a receiver's waiting notices in order, and keeps other centres from it until Release or the end of the lease.
func (s *Store) Claim(ctx context.Context, now time.Time, receiver string, lease time.Duration) (waiting []Waiting, err error) {
	const due = `digest = $1 AND leased <= $2 AND delivered < (SELECT max(n) FROM notices)`
	var found bool
	err = s.read(ctx, func(t *tx) {
		found = t.query(`SELECT 1 FROM receivers WHERE `+due, receiver, now.UnixMilli()).one(new(int))
	})
	if err != nil || !found {
		return nil, err
	}
	err = s.write(ctx, now, func(w *writer) {
		var n int64
		var body string
		if !w.query(`UPDATE receivers SET leased = $3 WHERE `+due+` RETURNING delivered`, receiver, w.now, now.Add(lease).UnixMilli()).one(&n) {
			return
		}
		for range w.query(`SELECT n, body FROM notices WHERE n > $1 ORDER BY n LIMIT $2`, n, maxClaim).each(&n, &body) {
			next := Waiting{N: n}
			w.fail(json.Unmarshal([]byte(body), &next.Notice))
			waiting = append(waiting, next)
		}
	})
	return waiting, err
}

// Release notes that a receiver has had the notices up to n, or why not, and when it may be tried again.
func (s *Store) Release(ctx context.Context, now time.Time, receiver string, n int64, failure string, wait time.Duration) error {
	return s.write(ctx, now, func(w *writer) {
		w.exec(`UPDATE receivers SET delivered = greatest(delivered, $2), failure = $3, leased = $4 WHERE digest = $1`, receiver, n, failure, now.Add(wait).UnixMilli())
	})
}

// Health is what the store knows of the centre's.
type Health struct {
	// Clock is up to when all that came is stored.
	Clock int64
	// Unreadable counts the messages that were set aside. The latest came at LastUnreadable.
	Unreadable, LastUnreadable int64
	UnreadableCause            string
	Receivers                  map[string]ReceiverHealth
}

// ReceiverHealth has no Failure if the last try worked.
type ReceiverHealth struct {
	Waiting int64
	Failure string
}

// Health reads it.
func (s *Store) Health(ctx context.Context) (h Health, err error) {
	err = s.read(ctx, func(t *tx) {
		state := t.readState()
		h = Health{Clock: state.clock, Unreadable: state.unreadable, Receivers: map[string]ReceiverHealth{}}
		t.query(`SELECT arrived, cause FROM unreadable ORDER BY arrived DESC LIMIT 1`).one(&h.LastUnreadable, &h.UnreadableCause)
		var digest string
		var r ReceiverHealth
		for range t.query(`SELECT digest, failure, (SELECT count(*) FROM notices WHERE n > delivered) FROM receivers`).each(&digest, &r.Failure, &r.Waiting) {
			h.Receivers[digest] = r
		}
	})
	return h, err
}
