// Package queue is `streamgauge queue`: it looks into a delay queue and works on it.
package queue

import (
	"cmp"
	"context"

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
	Resend resendCmd `cmd:"" help:"Send again the results and events that a subscriber took without an answer."`
	Purge  purgeCmd  `cmd:"" help:"Delete jobs for good, after asking."`
	Pause  pauseCmd  `cmd:"" help:"Stop every worker from taking jobs."`
	Resume resumeCmd `cmd:"" help:"Let workers take jobs again."`
}

// jobs is a delay queue as the subcommands see it.
type jobs interface {
	Stats(ctx context.Context) (delay.Stats, error)
	List(ctx context.Context, state delay.State, offset, limit int) ([]delay.Job, error)
	Get(ctx context.Context, id string) (delay.Job, error)
	Reschedule(ctx context.Context, job delay.Job) (bool, error)
	Requeue(ctx context.Context, id string) (bool, error)
	RequeueAll(ctx context.Context) (int, error)
	Cancel(ctx context.Context, id string) (bool, error)
	Purge(ctx context.Context, id string) (bool, error)
	PurgeAll(ctx context.Context, state delay.State) (int, error)
	Pause(ctx context.Context) error
	Resume(ctx context.Context) error
}

// opened is the queue that the flags name, and how to print what is in it.
type opened struct {
	jobs
	// store is nil unless the queue is the gateway's.
	store  *window.Store
	con    console.Console
	name   string
	asJSON bool
}

// ProvideQueue is called by kong for a subcommand's Run. The client is closed when ctx ends.
func (c *Cmd) ProvideQueue(ctx context.Context, con console.Console) (q opened, err error) {
	rdb, err := c.OpenRedis(ctx)
	if err != nil {
		return q, err
	}
	context.AfterFunc(ctx, func() { rdb.Close() })
	ours := reporter.QueuePrefix(c.Namespace)
	queue := delay.New(rdb, cmp.Or(c.Prefix, ours), c.Queue)
	q = opened{jobs: queue, con: con, name: c.Queue, asJSON: c.JSON}
	if cmp.Or(c.Prefix, ours) == ours && c.Queue == reporter.QueueName {
		cfg := window.DefaultConfig()
		cfg.Namespace = c.Namespace
		q.jobs, q.store = resultQueue{queue}, window.New(rdb, cfg)
	}
	return q, nil
}
