package queue

import (
	"context"
	"fmt"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/delay"
)

type statsCmd struct{}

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
func (c *statsCmd) Run(ctx context.Context, q opened) error {
	return q.printStats(ctx)
}

func (q opened) printStats(ctx context.Context) error {
	s, err := q.Stats(ctx)
	if err != nil {
		return err
	}
	if q.asJSON {
		return console.JSON(q.con, statsJSON{q.name, s.Waiting, s.Due, s.Running, s.Parked, s.Oldest.Milliseconds(), s.Paused}, "")
	}
	oldest, paused := "-", "no"
	if s.Waiting+s.Running > 0 {
		oldest = s.Oldest.Round(time.Second).String()
	}
	if s.Paused {
		paused = "yes"
	}
	return q.printTable([][]string{
		{"QUEUE", "WAITING", "DUE", "RUNNING", "PARKED", "OLDEST", "PAUSED"},
		{q.name, fmt.Sprint(s.Waiting), fmt.Sprint(s.Due), fmt.Sprint(s.Running), fmt.Sprint(s.Parked), oldest, paused},
	})
}

type listCmd struct {
	State  string `enum:"all,parked,running,waiting" default:"all" help:"Which jobs: ${enum}."`
	Limit  int    `default:"50" help:"The most jobs to list."`
	Offset int    `help:"How many jobs to skip."`
}

type listJSON struct {
	Total int64     `json:"total"`
	Jobs  []jobJSON `json:"jobs"`
}

// Run prints a page of jobs.
func (c *listCmd) Run(ctx context.Context, q opened) error {
	if c.Limit < 1 || c.Offset < 0 {
		return fmt.Errorf("--limit must be 1 or more and --offset 0 or more, not %d and %d", c.Limit, c.Offset)
	}
	jobs, total, err := c.page(ctx, q)
	if err != nil {
		return err
	}
	if q.asJSON {
		list := listJSON{Total: total, Jobs: make([]jobJSON, len(jobs))}
		for i, job := range jobs {
			list.Jobs[i] = toJSON(job)
		}
		return console.JSON(q.con, list, "")
	}
	if len(jobs) == 0 {
		return q.con.Linef("No jobs to list (%d in all).", total)
	}
	rows := [][]string{{"ID", "STATE", "DUE", "ATTEMPTS", "LAST ERROR", "PAYLOAD"}}
	for _, job := range jobs {
		rows = append(rows, []string{
			job.ID, string(job.State), due(job), fmt.Sprint(job.Attempts), shorten(job.LastError), shorten(string(job.Payload)),
		})
	}
	if err := q.printTable(rows); err != nil {
		return err
	}
	if next := c.Offset + len(jobs); int64(next) < total {
		err = q.con.Linef("Jobs %d to %d of %d. For more, add --offset %d.", c.Offset+1, next, total, next)
	}
	return err
}

// page reads the chosen states as one list.
func (c *listCmd) page(ctx context.Context, q opened) (jobs []delay.Job, total int64, err error) {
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
	ID string `arg:"" help:"The job's id."`
}

// Run prints one job.
func (c *showCmd) Run(ctx context.Context, q opened) error {
	job, err := q.Get(ctx, c.ID)
	if err != nil {
		return err
	}
	if q.asJSON {
		return console.JSON(q.con, toJSON(job), "")
	}
	return q.printTable([][]string{
		{"ID", job.ID},
		{"State", string(job.State)},
		{"Added", timeText(job.Added)},
		{"Due", due(job)},
		{"Attempts", fmt.Sprint(job.Attempts)},
		{"Last error", job.LastError},
		{"Payload", string(job.Payload)},
	})
}
