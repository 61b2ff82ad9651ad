// Package queuecmd is the `streamgauge queue` command: it looks into a delay queue and works on it.
package queuecmd

import (
	"cmp"
	"context"
	"io"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/delay"
)

// Env is what the subcommands need from the program. Bind it, and a context.Context, in kong.
type Env struct {
	// Open connects to Redis and returns the key prefix of the gateway's queues.
	// The subcommand closes the client.
	Open func(ctx context.Context) (rdb redis.UniversalClient, prefix string, err error)
	In   io.Reader
	Out  io.Writer
}

// Cmd is the queue command, for kong.
type Cmd struct {
	Flags flags `embed:""`

	Stats  statsCmd  `cmd:"" help:"Count the queue's jobs."`
	List   listCmd   `cmd:"" help:"List jobs, parked ones first."`
	Show   showCmd   `cmd:"" help:"Show one job in full."`
	Retry  retryCmd  `cmd:"" help:"Make parked or waiting jobs due now."`
	Purge  purgeCmd  `cmd:"" help:"Delete jobs for good, after asking."`
	Pause  pauseCmd  `cmd:"" help:"Stop every worker from taking jobs."`
	Resume resumeCmd `cmd:"" help:"Let workers take jobs again."`
}

// AfterApply hands the shared flags to the subcommands. They are declared here so that they
// can be typed before a subcommand's name as well as after it.
func (c *Cmd) AfterApply() error {
	for _, f := range []*flags{
		&c.Stats.flags, &c.List.flags, &c.Show.flags, &c.Retry.flags, &c.Purge.flags, &c.Pause.flags, &c.Resume.flags,
	} {
		*f = c.Flags
	}
	return nil
}

type flags struct {
	Queue  string `default:"results" help:"The queue's name."`
	Prefix string `help:"The key prefix of another program's queues, in place of the gateway's."`
	JSON   bool   `help:"Print JSON."`
}

// with runs do on the queue that the flags name.
func (f flags) with(ctx context.Context, env *Env, do func(*delay.Queue) error) error {
	rdb, prefix, err := env.Open(ctx)
	if err != nil {
		return err
	}
	defer rdb.Close()
	return do(delay.New(rdb, cmp.Or(f.Prefix, prefix), f.Queue))
}
