package delay

import (
	"context"
	"embed"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/delay/script"
)

var (
	//go:embed lua/*.lua
	luaFiles embed.FS
	//go:embed lua/common.lua
	commonLua string
	//go:embed lua/moves.lua
	movesLua string

	defaultScripts = loadScripts(commonLua)
)

// keyNames are the ends of a queue's keys, in the order that lua/common.lua expects.
var keyNames = []string{"jobs", "ready", "delayed", "ages", "counts", "parked", "leases", "claims", "paused", "weights"}

const (
	readyKey = 1 // its name is also the wake-up channel's
	addKeys  = 5 // add.lua needs only the first few
)

// One script call handles at most this much, so that Redis is never held up for long.
const (
	chunkJobs  = 1000
	chunkBytes = 4 << 20
)

type scripts struct {
	add, put, park, cancel, reschedule      script.Script
	claim, renew, settle, release           script.Script
	requeue, purge, pause, stats, get, list script.Script
}

// loadScripts builds the scripts on common, which is where they read the clock.
func loadScripts(common string) *scripts {
	load := func(name, prelude string) script.Script { return script.Load(luaFiles, name, prelude) }
	all := common + movesLua
	return &scripts{
		add: load("add", common), put: load("put", all), park: load("park", all),
		cancel: load("cancel", all), reschedule: load("reschedule", all),
		claim: load("claim", all), renew: load("renew", all),
		settle: load("settle", all), release: load("release", all),
		requeue: load("requeue", all), purge: load("purge", all), pause: load("pause", all),
		stats: load("stats", all), get: load("get", all), list: load("list", all),
	}
}

// run runs a script that is safe to repeat, as go-redis does when a reply is lost.
func (q *Queue) run(ctx context.Context, s script.Script, args ...any) *redis.Cmd {
	if q.invalid != nil {
		return redis.NewCmdResult(nil, q.invalid)
	}
	return s.Run(ctx, q.rdb, q.keys, args...)
}

// runOnce runs a script whose second run would answer differently, such as "that job was
// not waiting" after cancelling it. A lost reply is then an error, never a wrong answer.
func (q *Queue) runOnce(ctx context.Context, s script.Script, args ...any) (int, error) {
	if q.invalid != nil {
		return 0, q.invalid
	}
	send := func(command, program string) (int, error) {
		words := []any{command, program, len(q.keys)}
		for _, key := range q.keys {
			words = append(words, key)
		}
		cmd := redis.NewCmd(ctx, append(words, args...)...)
		if err := q.rdb.Process(ctx, unrepeated{cmd}); err != nil {
			return 0, err
		}
		return cmd.Int()
	}
	n, err := send("evalsha", s.Hash())
	if redis.HasErrorPrefix(err, "NOSCRIPT") {
		return send("eval", s.Source)
	}
	return n, err
}

type unrepeated struct{ *redis.Cmd }

func (unrepeated) NoRetry() bool { return true }
