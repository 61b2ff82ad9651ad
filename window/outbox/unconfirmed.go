package outbox

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

// KeepFor is how long unconfirmed items are kept after they were sent.
const KeepFor = 24 * time.Hour

// stampSize is the length of the time before an unconfirmed entry.
const stampSize = 13

// Keep stores entries that were sent and never answered. The oldest give way when there is no room.
func (l *List) Keep(ctx context.Context, entries ...Entry) error {
	args := []any{l.room.Load(), KeepFor.Milliseconds()}
	for _, entry := range entries {
		args = append(args, []byte(entry))
	}
	for {
		if more, err := l.run(ctx, keepScript, args...).Bool(); err != nil || !more {
			return err
		}
		args = args[:2]
	}
}

// SetRoom limits the bytes of unconfirmed entries from the next call of Keep, which may have no entries.
func (l *List) SetRoom(bytes int64) { l.room.Store(bytes) }

// Resend puts the unconfirmed items that were sent within an age back on the list, and returns how many.
// What a reader has in flight meanwhile is sent again too.
func (l *List) Resend(ctx context.Context, age time.Duration) (items int64, err error) {
	defer l.Filled.Notify()
	for token := rand.Text(); ; {
		reply, err := l.run(ctx, resendScript, token, lockTTL.Milliseconds(), age.Milliseconds()).Int64Slice()
		if err != nil {
			return items, err
		}
		if items += reply[0]; reply[1] == 0 {
			return items, nil
		}
	}
}

// LastUnconfirmed returns the unconfirmed item that was sent last, or none.
func (l *List) LastUnconfirmed(ctx context.Context) ([]Item, error) {
	kept, err := l.rdb.LIndex(ctx, l.Keys.Unconfirmed, -1).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	items := Unpack(kept[min(stampSize, len(kept)):])
	return items[len(items)-1:], nil
}
