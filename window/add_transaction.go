package window

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/window/internal/presence"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// queue puts the admitted samples in a transaction. It returns the command that counts the indexed
// windows that had no deadline.
func (a *adder) queue(ctx context.Context, tx redis.Pipeliner, samples []telemetry.Sample, deadline int64) *redis.IntCmd {
	// Arguments point into the entries, because a string would be copied to the heap on its way in.
	expires := strconv.FormatInt(deadline, 10)
	// The deadline is always sent: another gateway may have closed the window a moment ago.
	live := append(make([]any, 0, 3+2*len(a.entries)), "zadd", a.keys.due(), "nx")
	var indexed []redis.Z
	// Samples that follow each other in one window share an APPEND.
	var last *entry
	var ids []byte
	endRun := func() {
		if last != nil {
			last.appended, last.run = tx.Append(ctx, a.keys.index(last.member), string(ids)), int64(len(ids))
			indexed, ids = append(indexed, redis.Z{Score: float64(deadline), Member: &last.member}), ids[:0]
		}
	}
	for i := range a.entries {
		e := &a.entries[i]
		if a.outcomes[e.position] != Stored {
			continue
		}
		e.key, e.field = a.keys.sample(e.stream.name, e.id)
		e.value, e.lostRate = formatRecord(&samples[e.position], a.cfg.Window.Milliseconds())
		e.set = redis.NewBoolCmd(ctx, "hsetnx", &e.stream.hash, &e.field, &e.value)
		// NX keeps the first copy, and keeps a repeat from putting off the window's expiry event.
		_ = tx.BatchProcess(ctx, redis.NewBoolCmd(ctx, "set", &e.key, &e.lostRate, "pxat", &expires, "nx"), e.set)
		if e.first {
			a.expiries.add(e.key, deadline, 2*len(a.streams)+duePage)
		}
		if e.live != "" {
			live = append(live, &expires, &e.live)
			continue
		}
		if last != nil && last.member != e.member {
			endRun()
		}
		last, ids = e, appendID(ids, e.id)
	}
	if len(live) > 3 {
		tx.Do(ctx, live...)
	}
	if endRun(); last == nil {
		return nil
	}
	return tx.ZAddNX(ctx, a.keys.due(), indexed...)
}

func (a *adder) queuePresence(ctx context.Context, tx redis.Pipeliner, update *presence.Update, now int64) {
	heard := make([]redis.Z, len(update.Heard))
	for i := range heard {
		heard[i] = redis.Z{Score: float64(now), Member: &update.Heard[i]}
	}
	if len(heard) > 0 {
		tx.ZAdd(ctx, a.keys.heard(), heard...)
	}
	if len(update.Clocks) > 0 {
		tx.HSet(ctx, a.keys.clocks(), update.Clocks)
	}
	if len(update.Enrolled) > 0 {
		// Sent whole: a transaction cannot load a script that Redis has forgotten.
		enrolScript.Eval(ctx, tx, []string{a.keys.heard(), a.keys.silent()}, append([]string{strconv.FormatInt(now, 10)}, update.Enrolled...))
	}
}

// readReplies returns the windows whose index this commit has begun.
func (a *adder) readReplies(now time.Time) (begun []string) {
	for i := range a.entries {
		e := &a.entries[i]
		if e.set != nil && !e.set.Val() {
			a.outcomes[e.position] = Duplicate
		}
		if e.appended == nil {
			continue
		}
		if e.appended.Val()/idSize+int64(e.besides) >= int64(a.cfg.MaxWindowSamples) {
			a.full[e.member] = now.Add(a.cfg.Window + a.cfg.Grace)
		}
		if e.appended.Val() == e.run {
			begun = append(begun, e.member)
		}
	}
	return begun
}

// classifyError turns a failed transaction into its cause, and clears away a damaged key that would fail it again.
func (a *adder) classifyError(ctx context.Context, err error, commands []redis.Cmder) error {
	for _, command := range commands {
		if redis.IsOOMError(command.Err()) {
			return ErrFull
		}
		if isWrongType(command.Err()) {
			suspects := []typedKey{{a.keys.due(), "zset"}, {a.keys.heard(), "zset"}, {a.keys.silent(), "zset"}, {a.keys.clocks(), "hash"}}
			for _, e := range a.entries {
				suspects = append(suspects, typedKey{e.stream.hash, "hash"}, typedKey{a.keys.index(e.member), "string"})
			}
			return a.quarantineWrongType(ctx, command.Err(), suspects...)
		}
	}
	return fmt.Errorf("store samples: %w", err)
}
