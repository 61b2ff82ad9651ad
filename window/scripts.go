package window

import (
	"context"
	_ "embed"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

// Each script is one state change, and is safe to run twice, as go-redis may do after a timeout.
// All but enrol.lua run when Redis is full, because they are the way that memory is freed.
var (
	//go:embed lua/claim.lua
	claimSource string
	//go:embed lua/commit.lua
	commitSource string
	//go:embed lua/release.lua
	releaseSource string
	//go:embed lua/park.lua
	parkSource string
	//go:embed lua/quarantine.lua
	quarantineSource string
	//go:embed lua/take.lua
	takeSource string
	//go:embed lua/renew.lua
	renewSource string
	//go:embed lua/forget.lua
	forgetSource string
	//go:embed lua/enrol.lua
	enrolSource string
	//go:embed lua/silence.lua
	silenceSource string
	//go:embed lua/resume.lua
	resumeSource string

	claimScript      = redis.NewScript(claimSource)
	commitScript     = redis.NewScript(commitSource)
	releaseScript    = redis.NewScript(releaseSource)
	parkScript       = redis.NewScript(parkSource)
	quarantineScript = redis.NewScript(quarantineSource)
	takeScript       = redis.NewScript(takeSource)
	renewScript      = redis.NewScript(renewSource)
	forgetScript     = redis.NewScript(forgetSource)
	enrolScript      = redis.NewScript(enrolSource)
	silenceScript    = redis.NewScript(silenceSource)
	resumeScript     = redis.NewScript(resumeSource)
)

const (
	// lockTTL is how long a dead gateway keeps a stream or a list from the others.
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

func (a arguments) run(ctx context.Context, rdb redis.UniversalClient, script *redis.Script, keys ...string) *redis.Cmd {
	// Pointers, because each string would be copied to the heap on its way in.
	args := make([]any, len(a))
	for i := range a {
		args[i] = &a[i]
	}
	return script.Run(ctx, rdb, keys, args...)
}
