// Package centre is `streamgauge centre`, which runs the centre or manages it.
package centre

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/centreserver"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/commands/run"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/commands/status"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/commands/version"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/web"
	"github.com/streamgauge/streamgauge/reporter/centre/store"
)

// Cmd holds the subcommands, and the settings by which each finds the centre.
type Cmd struct {
	settings.Centre

	Serve  serveCmd  `cmd:"" name:"run" default:"1" help:"Run the centre. This is the default."`
	Status statusCmd `cmd:"" help:"Say whether all is well with a running centre."`
	Site   siteCmd   `cmd:"" help:"Add, remove, rename and list sites."`
	Mute   muteCmd   `cmd:"" help:"Hold back the notifications of a site, a unit or a camera for a time. Alone, list what is muted."`
	Unmute unmuteCmd `cmd:"" help:"End a mute."`
	Import importCmd `cmd:"" help:"Load files saved by 'tail --json --events'."`
}

type serveCmd struct{}

func (serveCmd) Run(ctx context.Context, con console.Console, c *Cmd) error {
	hangups := settings.Hangups()
	run.SaveMemory()
	log := c.Logger(con.Err)
	server, err := centreserver.New(&c.Centre, version.String(), log)
	if err != nil {
		return err
	}
	go server.Files.Follow(ctx, hangups, log)
	if err := server.Run(ctx); err != nil {
		log.Error().Err(err).Msg("the centre cannot go on")
		return run.ErrLogged
	}
	log.Info().Msg("stopped")
	return nil
}

// withStore works on the database, beside a running centre or without one.
func (c *Cmd) withStore(work func(*store.Store) error) error {
	s, target, err := c.OpenStore(nil)
	if err != nil {
		return err
	}
	defer s.Close()
	if err := work(s); err != nil {
		return fmt.Errorf("%w (database: %s)", err, target)
	}
	return nil
}

// withExistingStore does not make a new database in a folder that was given by mistake.
func (c *Cmd) withExistingStore(work func(*store.Store) error) error {
	if _, err := os.Stat(c.SQLiteFile()); c.DatabaseURL+c.DatabaseURLFile == "" && errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no centre in %s; give its --data-dir, --database-url or --config", c.Dir())
	}
	return c.withStore(work)
}

type statusCmd struct {
	JSON bool `help:"Print JSON."`
}

func (cmd *statusCmd) Run(ctx context.Context, con console.Console, c *Cmd) error {
	client, err := web.LocalClient("centre", c.HTTP)
	if err != nil {
		return err
	}
	s, err := web.Get(ctx, client, "/api/status", func(s *centreserver.Status) bool { return s.Database != "" })
	if err != nil {
		return err
	}
	rows := slices.Concat([][]string{{s.Summary}, nil}, status.Findings("Problem", s.Problems), status.Findings("Note", s.Notes))
	return status.Print(con, s, cmd.JSON, s.OK, append(rows, [][]string{
		{"Centre", "streamgauge " + s.Version}, {"NATS", s.NATS}, {"Database", s.Database},
		{"Messages", fmt.Sprintf("%d waiting, %d set aside as unreadable", s.Waiting, s.Unreadable)}, {"Incidents", fmt.Sprintf("%d open", s.OpenIncidents)},
	}...))
}
