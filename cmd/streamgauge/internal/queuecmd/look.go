package queuecmd

import (
	"context"
	"fmt"
	"time"

	"github.com/streamgauge/streamgauge/delay"
)

type statsCmd struct {
	flags `kong:"-"`
}

type statsJSON struct {
	Queue    string `json:"queue"`
	Waiting  int64  `json:"waiting"`
	Due      int64  `json:"due"`
	Running  int64  `json:"running"`
	Parked   int64  `json:"parked"`
	OldestMs int64  `json:"oldestMs"`
	Paused   bool   `json:"paused"`
}

// Run prints the counts.
func (c *statsCmd) Run(ctx context.Context, env *Env) error {
	return c.with(ctx, env, func(q *delay.Queue) error { return c.printStats(ctx, env, q) })
}

func (f flags) printStats(ctx context.Context, env *Env, q *delay.Queue) error {
	s, err := q.Stats(ctx)
	if err != nil {
		return err
	}
	if f.JSON {
		return printJSON(env.Out, statsJSON{f.Queue, s.Waiting, s.Due, s.Running, s.Parked, s.Oldest.Milliseconds(), s.Paused})
	}
	oldest, paused := "-", "no"
	if s.Waiting+s.Running > 0 {
		oldest = s.Oldest.Round(time.Second).String()
	}
	if s.Paused {
		paused = "yes"
	}
	return printTable(env.Out, [][]string{
		{"QUEUE", "WAITING", "DUE", "RUNNING", "PARKED", "OLDEST", "PAUSED"},
		{f.Queue, fmt.Sprint(s.Waiting), fmt.Sprint(s.Due), fmt.Sprint(s.Running), fmt.Sprint(s.Parked), oldest, paused},
	})
}

type listCmd struct {
	flags  `kong:"-"`
	State  string `enum:"all,parked,running,waiting" default:"all" help:"Which jobs: ${enum}."`
	Limit  int    `default:"50" help:"The most jobs to list."`
	Offset int    `help:"How many jobs to skip."`
}

type listJSON struct {
	Total int64     `json:"total"`
	Jobs  []jobJSON `json:"jobs"`
}

// Run prints a page of jobs.
func (c *listCmd) Run(ctx context.Context, env *Env) error {
	if c.Limit < 1 || c.Offset < 0 {
		return fmt.Errorf("--limit must be 1 or more and --offset 0 or more, not %d and %d", c.Limit, c.Offset)
	}
	return c.with(ctx, env, func(q *delay.Queue) error {
		jobs, total, err := c.page(ctx, q)
		if err != nil {
			return err
		}
		if c.JSON {
			list := listJSON{Total: total, Jobs: make([]jobJSON, len(jobs))}
			for i, job := range jobs {
				list.Jobs[i] = toJSON(job)
			}
			return printJSON(env.Out, list)
		}
		if len(jobs) == 0 {
			_, err := fmt.Fprintf(env.Out, "No jobs to list (%d in all).\n", total)
			return err
		}
		rows := [][]string{{"ID", "STATE", "DUE", "ATTEMPTS", "LAST ERROR", "PAYLOAD"}}
		for _, job := range jobs {
			rows = append(rows, []string{
				job.ID, string(job.State), due(job), fmt.Sprint(job.Attempts), shorten(job.LastError), shorten(string(job.Payload)),
			})
		}
		if err := printTable(env.Out, rows); err != nil {
			return err
		}
		if next := c.Offset + len(jobs); int64(next) < total {
			_, err = fmt.Fprintf(env.Out, "Jobs %d to %d of %d. For more, add --offset %d.\n", c.Offset+1, next, total, next)
		}
		return err
	})
}

// page reads the chosen states as one list.
func (c *listCmd) page(ctx context.Context, q *delay.Queue) (jobs []delay.Job, total int64, err error) {
	stats, err := q.Stats(ctx)
	if err != nil {
		return nil, 0, err
	}
	for _, state := range []delay.State{delay.Parked, delay.Running, delay.Waiting} {
		if c.State != "all" && c.State != string(state) {
			continue
		}
		more, err := q.List(ctx, state, int(max(int64(c.Offset)-total, 0)), c.Limit-len(jobs))
		if err != nil {
			return nil, 0, err
		}
		jobs, total = append(jobs, more...), total+count(stats, state)
	}
	return jobs, total, nil
}

func count(s delay.Stats, state delay.State) int64 {
	return map[delay.State]int64{delay.Parked: s.Parked, delay.Running: s.Running, delay.Waiting: s.Waiting}[state]
}

type showCmd struct {
	flags `kong:"-"`
	ID    string `arg:"" help:"The job's id."`
}

// Run prints one job.
func (c *showCmd) Run(ctx context.Context, env *Env) error {
	return c.with(ctx, env, func(q *delay.Queue) error {
		job, err := q.Get(ctx, c.ID)
		if err != nil {
			return err
		}
		if c.JSON {
			return printJSON(env.Out, toJSON(job))
		}
		return printTable(env.Out, [][]string{
			{"ID", job.ID},
			{"State", string(job.State)},
			{"Added", timeText(job.Added)},
			{"Due", due(job)},
			{"Attempts", fmt.Sprint(job.Attempts)},
			{"Last error", job.LastError},
			{"Payload", string(job.Payload)},
		})
	})
}
