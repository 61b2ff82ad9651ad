// Package outbox holds results and events in Redis lists until they have been sent.
package outbox

import (
	"context"
	"crypto/rand"
	"embed"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/delay/script"
	"github.com/streamgauge/streamgauge/delay/wake"
)

var (
	//go:embed lua/*.lua
	luaFiles embed.FS

	takeScript   = script.Load(luaFiles, "take", "")
	renewScript  = script.Load(luaFiles, "renew", "")
	forgetScript = script.Load(luaFiles, "forget", "")
)

// lockTTL is how long a dead gateway keeps a list from the others.
const lockTTL = 10 * time.Second

// Repair is given each error from a list's keys, and returns it, having cleared its cause if it can.
type Repair func(ctx context.Context, err error, list, lock string) error

// List is a Redis list of items. One gateway at a time works on its head.
type List struct {
	// Filled fires when this gateway has added to the list. What others add is found by polling.
	Filled wake.Signal

	rdb       redis.Cmdable
	key, lock string
	repair    Repair
}

// New returns the list at a key. Its owner adds items, in the scripts that make them.
func New(rdb redis.Cmdable, key string, repair Repair) *List {
	return &List{Filled: wake.New(), rdb: rdb, key: key, lock: key + ":lock", repair: repair}
}

// Process hands up to limit of the oldest items to handle, and then removes as many from the front
// as it returns. The items stay in Redis meanwhile, so if this process dies, another gets them.
// Process returns how many it handed over: none if the list is empty or another gateway is at it.
func (l *List) Process(ctx context.Context, limit int, handle func([]Item) (done int)) (int, error) {
	// Once the lock is taken it is released, also during a shutdown.
	ctx = context.WithoutCancel(ctx)
	keys, token := []string{l.key, l.lock}, rand.Text()
	bodies, err := takeScript.Run(ctx, l.rdb, keys, token, lockTTL.Milliseconds(), limit-1).StringSlice()
	if err != nil || len(bodies) == 0 {
		return 0, l.repair(ctx, err, l.key, l.lock)
	}
	items := make([]Item, len(bodies))
	for i, body := range bodies {
		items[i] = Parse([]byte(body))
	}

	handled := make(chan struct{})
	var renewer sync.WaitGroup
	renewer.Go(func() {
		for !wake.Sleep(handled, lockTTL/4) {
			// If this fails, the lock lapses and the items are sent again.
			renewScript.Run(ctx, l.rdb, []string{l.lock}, token, lockTTL.Milliseconds())
		}
	})
	done := handle(items)
	close(handled)
	renewer.Wait()
	return len(items), forgetScript.Run(ctx, l.rdb, keys, token, done).Err()
}

// Len is the length of the list.
func (l *List) Len(ctx context.Context) (int64, error) {
	n, err := l.rdb.LLen(ctx, l.key).Result()
	return n, l.repair(ctx, err, l.key, l.lock)
}
