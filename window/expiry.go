package window

import (
	"context"
	"slices"
	"sync"
)

// expirer makes Redis send expiry events on time. Left alone, Redis notices an expired key only
// when it happens to sample it, which among many keys takes up to a minute.
type expirer struct {
	*database
	ttl   int64
	queue *expiryQueue
	pacer *closePacer
}

// step reads the keys that are due, which makes Redis expire them. It leaves those that a group commit
// is about to read, since Redis syncs its log for an expiry too.
func (e *expirer) step(ctx context.Context) error {
	for keys := range slices.Chunk(e.queue.take(e.clock.now()-e.pacer.behind(), e.ttl), duePage) {
		if err := e.rdb.Exists(ctx, keys...).Err(); err != nil {
			return err
		}
	}
	return nil
}

// expiryQueue holds the first key of each window that this gateway has opened, in order of expiry.
// A window that is not here closes without an event, a second later.
type expiryQueue struct {
	mu   sync.Mutex
	keys []firstKey
}

type firstKey struct {
	key     string
	expires int64
}

// add does nothing once most keys wait.
func (q *expiryQueue) add(key string, expires int64, most int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.keys) < most {
		q.keys = append(q.keys, firstKey{key, expires})
	}
}

// take removes the keys whose time has passed. After the clock was set back, that includes those
// that seem to expire later than a new one would.
func (q *expiryQueue) take(now, ttl int64) (keys []string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, first := range q.keys {
		if first.expires >= now && first.expires <= now+ttl+2*awayAfter.Milliseconds() {
			break
		}
		keys = append(keys, first.key)
	}
	q.keys = slices.Delete(q.keys, 0, len(keys))
	return keys
}
