// Package queue is `streamgauge queue`: it looks into a delay queue and works on it.
package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/delay"
	"github.com/streamgauge/streamgauge/reporter"
	"github.com/streamgauge/streamgauge/window"
)

// Cmd holds the subcommands and their flags, which can be typed before a subcommand's name as well as after it.
type Cmd struct {
	Queue          string `default:"results" help:"The queue's name."`
	Prefix         string `help:"The key prefix of another program's queues, in place of the gateway's."`
	JSON           bool   `help:"Print JSON."`
	settings.Redis `group:"Redis"`

	Stats  statsCmd  `cmd:"" help:"Count the queue's jobs."`
	List   listCmd   `cmd:"" help:"List jobs, parked ones first."`
	Show   showCmd   `cmd:"" help:"Show one job in full."`
	Retry  retryCmd  `cmd:"" help:"Make parked or waiting jobs due now."`
	Purge  purgeCmd  `cmd:"" help:"Delete jobs for good, after asking."`
	Pause  pauseCmd  `cmd:"" help:"Stop every worker from taking jobs."`
	Resume resumeCmd `cmd:"" help:"Let workers take jobs again."`
}

// opened is the queue that the flags name, and how to print what is in it.
type opened struct {
	*delay.Queue
	con    console.Console
	name   string
	asJSON bool
}

// ProvideQueue is called by kong for a subcommand's Run. The client is closed when ctx ends.
func (c *Cmd) ProvideQueue(ctx context.Context, con console.Console) (q opened, err error) {
	rdb, err := c.RedisClient()
	if err != nil {
		return q, err
	}
	context.AfterFunc(ctx, func() { rdb.Close() })
	if _, err := window.CheckFormat(ctx, rdb, c.Namespace); err != nil && c.RedisURL == "" && !errors.Is(err, window.ErrUnusable) {
		return q, fmt.Errorf("no gateway is running on --data-dir %s, or it belongs to another user: %w", c.DataDir, err)
	} else if err != nil {
		return q, fmt.Errorf("open Redis at %s: %w", c.RedisTarget(), err)
	}
	return opened{delay.New(rdb, cmp.Or(c.Prefix, reporter.QueuePrefix(c.Namespace)), c.Queue), con, c.Queue, c.JSON}, nil
}
