package window

import (
	"context"
	"regexp"
	"strings"

	"github.com/streamgauge/streamgauge/window/internal/dedup"
	"github.com/streamgauge/streamgauge/window/outbox"
)

var globSyntax = regexp.MustCompile(`[*?\[\]\\]`)

// migrateFormat1 rewrites each stream's deduplication history. Format 1's other keys are valid as they are.
// It is safe to repeat, also by several gateways at once.
func (db *database) migrateFormat1(ctx context.Context, namespace string) error {
	node, err := Node(ctx, db.rdb, namespace)
	if err != nil {
		return err
	}
	recent, past := string(db.keys)+"recent:", string(db.keys)+"past:"
	for cursor, first := uint64(0), true; first || cursor != 0; first = false {
		var found, keys []string
		if found, cursor, err = node.Scan(ctx, cursor, globSyntax.ReplaceAllString(recent, `\$0`)+"*", 1000).Result(); err != nil {
			return err
		}
		if len(found) == 0 {
			continue
		}
		for _, key := range found {
			keys = append(keys, key, past+strings.TrimPrefix(key, recent))
		}
		values, err := getAll(ctx, db.rdb, keys)
		if err != nil {
			return err
		}
		args := arguments{string(db.keys)}
		args.number(forgetAfter.Milliseconds())
		for i, key := range found {
			var note string
			history, damage := dedup.FromFormat1(values[2*i], values[2*i+1])
			if damage != nil {
				note = outbox.DamageNote(damage, key, "", values[2*i]+values[2*i+1])
			}
			_, entries := history.Changes()
			args.text(strings.TrimPrefix(key, recent), string(history.PackSummary()), note)
			args.counted(entries)
		}
		if err := args.run(ctx, db.rdb, migrateScript, db.keys.results()).Err(); err != nil {
			return db.quarantineWrongType(ctx, err)
		}
	}
	return nil
}
