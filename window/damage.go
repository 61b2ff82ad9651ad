package window

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/window/outbox"
)

func isWrongType(err error) bool { return err != nil && strings.Contains(err.Error(), "WRONGTYPE") }

// typedKey is a key and the Redis type that it should have.
type typedKey struct{ key, kind string }

// quarantineWrongType returns err. If that says a key has the wrong type, it first moves every such
// key among the suspects out of the way, so that the next try works.
func (db *database) quarantineWrongType(ctx context.Context, err error, suspects ...typedKey) error {
	if !isWrongType(err) {
		return err
	}
	for _, suspect := range append([]typedKey{{db.keys.results(), "list"}}, suspects...) {
		moved := fmt.Sprintf("%sdamaged:%d:%s", db.keys, db.clock.now(), strings.TrimPrefix(suspect.key, string(db.keys)))
		note := outbox.DamageNote(fmt.Errorf("it was not a %s, and has been renamed to %s", suspect.kind, moved), suspect.key, "", "")
		if failed := (arguments{suspect.kind, note}).run(ctx, db.rdb, quarantineScript, suspect.key, moved, db.keys.results()).Err(); failed != nil {
			return errors.Join(err, failed)
		}
	}
	return err
}

// parkMember takes an unreadable member out of a sorted set.
func (db *database) parkMember(ctx context.Context, set string, z redis.Z, cause error) error {
	text := memberText(z)
	return arguments{text, outbox.DamageNote(cause, set, text, "")}.run(ctx, db.rdb, parkScript, set, db.keys.results()).Err()
}

func memberText(z redis.Z) string {
	text, _ := z.Member.(string)
	return text
}
