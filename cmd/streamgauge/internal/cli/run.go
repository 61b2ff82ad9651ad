package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/gateway"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
)

// errLogged is a failure that the log has told of. A plain line after it would spoil a log in JSON.
var errLogged = errors.New("see the log")

type runCmd struct{ settings.Gateway }

func (c *runCmd) Run(ctx context.Context, console Console) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	// Edge boxes are shorter of memory than of the little CPU that more frequent collections take.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	log := c.Logger(console.Err)
	g, err := gateway.New(&c.Gateway, version(), log)
	if err != nil {
		return err
	}
	log.Info().Str("version", version()).Str("site", c.Site).Stringer("window", c.Window).
		Str("redis", c.RedisTarget()).Str("nats", c.NATSTarget()).Msg("starting")

	stopped := make(chan error)
	go func() { stopped <- g.Run(ctx) }()
	for {
		select {
		case err := <-stopped:
			if err != nil {
				log.Error().Err(err).Msg("the gateway cannot go on")
				return errLogged
			}
			log.Info().Msg("stopped")
			return nil
		case <-hangups:
			g.Reload()
		}
	}
}
