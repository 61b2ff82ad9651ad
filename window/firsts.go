package window

import (
	"slices"
	"sync"
)

// firstKeys holds the first key of each window that this gateway has opened, in order of expiry, for
// the sweeper to touch. A window that is not here closes without an event, a second later.
type firstKeys struct {
	mu   sync.Mutex
	keys []firstKey
}

type firstKey struct {
	key     string
	expires int64
}

// add does nothing once most keys wait.
func (f *firstKeys) add(key string, expires int64, most int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.keys) < most {
		f.keys = append(f.keys, firstKey{key, expires})
	}
}

// take removes the keys whose time has passed. After the clock was set back, that includes those
// that seem to expire later than a new one would.
func (f *firstKeys) take(now, ttl int64) (keys []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, first := range f.keys {
		if first.expires >= now && first.expires <= now+ttl+awayAfter.Milliseconds() {
			break
		}
		keys = append(keys, first.key)
	}
	f.keys = slices.Delete(f.keys, 0, len(keys))
	return keys
}
