package window

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
)

// Outbox is a Redis list of JSON messages that wait to be sent. One gateway at a time works on its head.
type Outbox struct {
	store      *Store
	list, lock string
	filled     chan struct{}
}

func newOutbox(s *Store, list string) *Outbox {
	return &Outbox{store: s, list: list, lock: list + ":lock", filled: make(chan struct{}, 1)}
}

// Filled fires when this gateway has added to the list. What others add is found by polling.
func (o *Outbox) Filled() <-chan struct{} { return o.filled }

// Process hands up to limit of the oldest items to handle, and then removes as many from the front
// as it returns. The items stay in Redis meanwhile, so if this process dies, another gets them.
// Process returns how many it handed over: none if the list is empty or another gateway is at it.
func (o *Outbox) Process(ctx context.Context, limit int, handle func(items []string) (done int)) (int, error) {
	rdb, token := o.store.rdb, rand.Text()
	// Once the lock is taken it is released, also during a shutdown.
	ctx = context.WithoutCancel(ctx)
	lease := arguments{token}
	lease.number(lockTTL.Milliseconds())
	take := append(arguments{}, lease...)
	take.number(int64(limit - 1))
	items, err := take.run(ctx, rdb, takeScript, o.list, o.lock).StringSlice()
	if err != nil || len(items) == 0 {
		return 0, o.store.mend(ctx, err, typedKey{o.list, "list"}, typedKey{o.lock, "string"})
	}

	handled := make(chan struct{})
	var renewer sync.WaitGroup
	renewer.Go(func() {
		for {
			select {
			case <-handled:
				return
			case <-time.After(lockTTL / 4):
				// If this fails, the lock lapses and the items are sent again.
				lease.run(ctx, rdb, renewScript, o.lock)
			}
		}
	})
	forget := arguments{token}
	forget.number(int64(handle(items)))
	close(handled)
	renewer.Wait()
	return len(items), forget.run(ctx, rdb, forgetScript, o.list, o.lock).Err()
}

// MessageID returns the id of a result or an event from an outbox. For anything else it returns an
// error that says what was damaged, and an id made from the content.
func MessageID(item []byte) (string, error) {
	const start = `{"id":"`
	const end = len(start) + idLength
	if len(item) > end && string(item[:len(start)]) == start && item[end] == '"' && json.Valid(item) {
		if id := string(item[len(start):end]); strings.Trim(id, "0123456789abcdef") == "" {
			return id, nil
		}
	}
	id := "damaged-" + digest(item)
	var note damage
	if json.Unmarshal(item, &note) != nil || note.Cause == "" {
		return id, errors.New("damaged record: it is not a result")
	}
	return id, fmt.Errorf("damaged record in %s: %s", note.Key, note.Cause)
}

// Len is the length of the list.
func (o *Outbox) Len(ctx context.Context) (int64, error) {
	n, err := o.store.rdb.LLen(ctx, o.list).Result()
	return n, o.store.mend(ctx, err, typedKey{o.list, "list"})
}
