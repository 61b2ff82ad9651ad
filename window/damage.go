package window

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// damage stands on the result list in place of a record that cannot be read. The reporter parks it.
type damage struct {
	Cause string `json:"damaged"`
	Key   string `json:"key"`
	Field string `json:"field,omitempty"`
	// Value is quoted as a Go string, because it need not be text.
	Value string `json:"value,omitempty"`
}

func damageNote(cause error, key, field, value string) string {
	note := damage{Cause: cause.Error(), Key: key, Field: field}
	if value != "" {
		note.Value = strconv.Quote(value)
	}
	return marshal(note)
}

// marshal encodes types that hold only text and finite numbers, which cannot fail.
func marshal[T *Result | Event | damage](value T) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func isWrongType(err error) bool { return err != nil && strings.Contains(err.Error(), "WRONGTYPE") }

// typedKey is a key and the Redis type that it should have.
type typedKey struct{ key, kind string }

// mend returns err. If that says a key has the wrong type, it first moves every such key among the
// suspects out of the way, so that the next try works.
func (s *Store) mend(ctx context.Context, err error, suspects ...typedKey) error {
	if !isWrongType(err) {
		return err
	}
	for _, suspect := range append([]typedKey{{s.keys.results(), "list"}}, suspects...) {
		moved := fmt.Sprintf("%sdamaged:%d:%s", s.keys, s.clock.now(), strings.TrimPrefix(suspect.key, string(s.keys)))
		note := damageNote(fmt.Errorf("it was not a %s, and has been renamed to %s", suspect.kind, moved), suspect.key, "", "")
		if failed := (arguments{suspect.kind, note}).run(ctx, s.rdb, quarantineScript, suspect.key, moved, s.keys.results()).Err(); failed != nil {
			return errors.Join(err, failed)
		}
	}
	return err
}

// distrust deals with new indexes of which some belong to windows that were open already, and so
// have lost their first index.
func (s *Store) distrust(ctx context.Context, members []string, deadline int64) error {
	tx := s.rdb.TxPipeline()
	for _, member := range members {
		tx.Append(ctx, s.keys.index(member), string(appendID(nil, searchMark)))
		tx.ZAddNX(ctx, s.keys.due(), redis.Z{Score: float64(deadline), Member: member})
	}
	_, err := tx.Exec(ctx)
	return err
}

// parkMember takes an unreadable member out of a sorted set.
func (s *Store) parkMember(ctx context.Context, set string, z redis.Z, cause error) error {
	text := memberText(z)
	return arguments{text, damageNote(cause, set, text, "")}.run(ctx, s.rdb, parkScript, set, s.keys.results()).Err()
}

func memberText(z redis.Z) string {
	text, _ := z.Member.(string)
	return text
}
