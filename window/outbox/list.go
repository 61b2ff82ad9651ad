// Package outbox holds results and events in Redis lists until they have been sent, and keeps those
// that were sent but not confirmed.
package outbox

import (
	"context"
	"embed"
	"math"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/delay/script"
	"github.com/streamgauge/streamgauge/delay/wake"
)

var (
	//go:embed lua/*.lua
	luaFiles embed.FS
	//go:embed lua/common.lua
	commonLua string

	takeScript   = script.Load(luaFiles, "take", commonLua)
	renewScript  = script.Load(luaFiles, "renew", commonLua)
	forgetScript = script.Load(luaFiles, "forget", commonLua)
	statsScript  = script.Load(luaFiles, "stats", commonLua)
	keepScript   = script.Load(luaFiles, "keep", commonLua)
	resendScript = script.Load(luaFiles, "resend", commonLua)
)

// Keys are a list's keys in Redis. lua/common.lua describes them.
type Keys struct{ List, Lock, Unconfirmed, Counts string }

// Repair is given each error from a list's keys, and returns it, having cleared its cause if it can.
type Repair func(ctx context.Context, err error, keys Keys) error

// List is a Redis list of entries.
type List struct {
	// Filled fires when this gateway has added to the list. What others add is found by polling.
	Filled wake.Signal
	// Keys are for the owner's scripts, which push entries. They add a batch's items, less one, to the
	// field `extra` of Counts.
	Keys Keys

	rdb    redis.Cmdable
	repair Repair
	// room is the most bytes that unconfirmed entries may take.
	room atomic.Int64
}

// New returns the list at a key.
func New(rdb redis.Cmdable, key string, repair Repair) *List {
	l := &List{Filled: wake.New(), Keys: Keys{key, key + ":lock", key + ":unconfirmed", key + ":counts"}, rdb: rdb, repair: repair}
	l.room.Store(math.MaxInt64)
	return l
}

// Stats describes a list.
type Stats struct {
	Items int64
	// Oldest is when the first item was made, in epoch ms, or 0.
	Oldest int64
	// Unconfirmed items are no longer on the list.
	Unconfirmed, UnconfirmedBytes int64
}

// Stats asks Redis once.
func (l *List) Stats(ctx context.Context) (s Stats, err error) {
	reply, err := l.run(ctx, statsScript).Slice()
	if err != nil {
		return s, err
	}
	s.Items, _ = reply[0].(int64)
	s.Unconfirmed, _ = reply[1].(int64)
	s.UnconfirmedBytes, _ = reply[2].(int64)
	if first, _ := reply[3].(string); first != "" {
		s.Oldest = Entry(first).Made()
	}
	return s, nil
}

func (l *List) run(ctx context.Context, s script.Script, args ...any) *redis.Cmd {
	cmd := s.Run(ctx, l.rdb, []string{l.Keys.List, l.Keys.Lock, l.Keys.Unconfirmed, l.Keys.Counts}, args...)
	if cmd.Err() != nil {
		cmd.SetErr(l.repair(ctx, cmd.Err(), l.Keys))
	}
	return cmd
}
