// Package run is `streamgauge run`, which runs the gateway.
package run

import (
	"context"
	"errors"
	"os"
	"runtime/debug"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/commands/version"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/gateway"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
)

// ErrLogged is a failure that the log has told of. A plain line after it would spoil a log in JSON.
var ErrLogged = errors.New("see the log")

// SaveMemory is for small boxes, which are shorter of memory than of the little CPU that more frequent collections take.
func SaveMemory() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
}

// Cmd holds the flags.
type Cmd struct{ settings.Gateway }

func (c *Cmd) Run(ctx context.Context, con console.Console) error {
	hangups := settings.Hangups()
	SaveMemory()
	log := c.Logger(con.Err)
	g, err := gateway.New(&c.Gateway, version.String(), log)
	if err != nil {
		return err
	}
	log.Info().Str("version", version.String()).Stringer("window", c.Window).
		Str("redis", c.RedisTarget()).Str("nats", c.NATSTarget()).Msg("starting")

	go g.Files.Follow(ctx, hangups, log)
	if err := g.Run(ctx); err != nil {
		log.Error().Err(err).Msg("the gateway cannot go on")
		return ErrLogged
	}
	log.Info().Msg("stopped")
	return nil
}
