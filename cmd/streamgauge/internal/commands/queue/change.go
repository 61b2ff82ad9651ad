package queue

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/delay"
)

type pauseCmd struct{}

// Run pauses the queue and prints its counts.
func (c *pauseCmd) Run(ctx context.Context, q opened) error {
	if err := q.Pause(ctx); err != nil {
		return err
	}
	return q.printStats(ctx)
}

type resumeCmd struct{}

// Run resumes the queue and prints its counts.
func (c *resumeCmd) Run(ctx context.Context, q opened) error {
	if err := q.Resume(ctx); err != nil {
		return err
	}
	return q.printStats(ctx)
}

type retryCmd struct {
	IDs []string `arg:"" optional:"" name:"id" sep:"none" help:"The jobs' ids."`
	All bool     `help:"Retry every parked job."`
}

// Run makes jobs due.
func (c *retryCmd) Run(ctx context.Context, q opened) error {
	if c.All == (len(c.IDs) > 0) {
		return errors.New("give either the ids of the jobs to retry, or --all for every parked job")
	}
	if c.All {
		n, err := q.RequeueAll(ctx)
		return errors.Join(err, q.printCount("Retried", n))
	}
	n, err := eachJob(ctx, q, distinct(c.IDs), q.Requeue, func(ctx context.Context, id string) (bool, error) {
		return q.Reschedule(ctx, delay.Job{ID: id})
	})
	return errors.Join(err, q.printCount("Retried", n))
}

type purgeCmd struct {
	IDs   []string    `arg:"" optional:"" name:"id" sep:"none" help:"The jobs' ids. Without any, every job in --state."`
	State delay.State `enum:"parked,waiting" default:"parked" help:"Which jobs, when no id is given: ${enum}."`
	Yes   bool        `short:"y" help:"Do not ask."`
}

// Run deletes jobs.
func (c *purgeCmd) Run(ctx context.Context, q opened) error {
	if ids := distinct(c.IDs); len(ids) > 0 {
		if err := c.confirm(ctx, q, english.Plural(len(ids), "job", "")); err != nil {
			return err
		}
		n, err := eachJob(ctx, q, ids, q.Purge, q.Cancel)
		return errors.Join(err, q.printCount("Purged", n))
	}
	stats, err := q.Stats(ctx)
	if err != nil {
		return err
	}
	agreed := int(count(stats, c.State))
	if agreed == 0 {
		return q.printCount("Purged", 0)
	}
	if err := c.confirm(ctx, q, english.Plural(agreed, string(c.State)+" job", "")); err != nil {
		return err
	}
	// The question may have stood for a long time, and the answer covers only what it named.
	if stats, err = q.Stats(ctx); err != nil {
		return err
	}
	if now := count(stats, c.State); !c.Yes && now > int64(agreed) {
		return fmt.Errorf("nothing was purged: there are now %d %s jobs, not %d; pass --yes to purge however many there are", now, c.State, agreed)
	}
	n, err := q.PurgeAll(ctx, c.State)
	return errors.Join(err, q.printCount("Purged", n))
}

func (c *purgeCmd) confirm(ctx context.Context, q opened, what string) error {
	if c.Yes {
		return nil
	}
	if q.asJSON {
		return errors.New("nothing was purged: with --json there is nowhere to ask, so pass --yes")
	}
	if _, err := fmt.Fprintf(q.con.Out, "Delete %s from queue %q for good? [y/N] ", what, q.name); err != nil {
		return err
	}
	var answer string
	read := func() error {
		answer, _ = bufio.NewReader(q.con.In).ReadString('\n') // a failed read is no answer
		return nil
	}
	if console.Interruptible(ctx, read) == nil && slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return nil
	}
	return errors.New("nothing was purged: answer y, or pass --yes")
}

type jobAction func(ctx context.Context, id string) (applied bool, err error)

// eachJob applies one action to the parked jobs among ids and another to the waiting ones.
// An id that is neither is an error that does not stop the rest.
func eachJob(ctx context.Context, q opened, ids []string, ifParked, ifWaiting jobAction) (done int, err error) {
	var skipped error
	for _, id := range ids {
		applied, err := ifParked(ctx, id)
		if err == nil && !applied {
			applied, err = ifWaiting(ctx, id)
		}
		if err != nil {
			return done, errors.Join(skipped, err)
		}
		if applied {
			done++
			continue
		}
		job, err := q.Get(ctx, id)
		if err == nil {
			err = fmt.Errorf("job %q was left alone: it is %s", id, job.State)
		}
		skipped = errors.Join(skipped, err)
	}
	return done, skipped
}

func distinct(ids []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}

func (q opened) printCount(verb string, n int) error {
	if q.asJSON {
		return console.JSON(q.con, map[string]int{strings.ToLower(verb): n}, "")
	}
	return q.con.Linef("%s %s.", verb, english.Plural(n, "job", ""))
}
