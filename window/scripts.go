package window

import (
	"context"
	"embed"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/delay/script"
)

// Each script is one state change, and is safe to run twice, as go-redis may do after a timeout.
// All but admit.lua, list.lua and store.lua run when Redis is full, because they are the way that memory is freed.
var (
	//go:embed lua/*.lua
	luaFiles embed.FS
	//go:embed lua/streams.lua
	streamsLua string

	namespaceScript  = script.Load(luaFiles, "namespace", "")
	accessScript     = script.Load(luaFiles, "access", "")
	migrateScript    = script.Load(luaFiles, "migrate", "")
	storeScript      = script.Load(luaFiles, "store", "")
	claimScript      = script.Load(luaFiles, "claim", "")
	commitScript     = script.Load(luaFiles, "commit", "")
	dropScript       = script.Load(luaFiles, "drop", "")
	releaseScript    = script.Load(luaFiles, "release", "")
	parkScript       = script.Load(luaFiles, "park", "")
	quarantineScript = script.Load(luaFiles, "quarantine", "")
	silenceScript    = script.Load(luaFiles, "silence", streamsLua)
	resumeScript     = script.Load(luaFiles, "resume", streamsLua)
	admitScript      = script.Load(luaFiles, "admit", streamsLua)
	listScript       = script.Load(luaFiles, "list", streamsLua)
	retireScript     = script.Load(luaFiles, "retire", streamsLua)
	forgetScript     = script.Load(luaFiles, "forget", streamsLua)
)

const (
	// lockTTL is how long a dead gateway keeps a stream from the others.
	lockTTL = 10 * time.Second
	// forgetAfter is how long a silent stream is remembered.
	forgetAfter = 7 * day
)

// arguments are a script's ARGV.
type arguments []string

func (a *arguments) text(values ...string) { *a = append(*a, values...) }

func (a *arguments) number(value int64) { *a = append(*a, strconv.FormatInt(value, 10)) }

// counted adds how many values there are, and then the values.
func (a *arguments) counted(values []string) {
	a.number(int64(len(values)))
	a.text(values...)
}

func (a arguments) run(ctx context.Context, rdb redis.UniversalClient, s script.Script, keys ...string) *redis.Cmd {
	// Pointers, because each string would be copied to the heap on its way in.
	args := make([]any, len(a))
	for i := range a {
		args[i] = &a[i]
	}
	return s.Run(ctx, rdb, keys, args...)
}
