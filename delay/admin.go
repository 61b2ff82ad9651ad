package delay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/streamgauge/streamgauge/delay/script"
)

// ErrNotFound means that the queue holds no job with that id: it was never added, or it has
// finished, or it was cancelled or purged.
var ErrNotFound = errors.New("no such job")

// Stats describes a queue at one moment.
type Stats struct {
	Waiting int64
	Due     int64 // those of Waiting whose time has come
	Running int64
	Parked  int64
	// Oldest is the time since the oldest waiting or running job was first added, to within
	// a second. Retries do not reset it. It is zero if there is no such job.
	Oldest time.Duration
	Paused bool

	extraWeight int64
}

// Weight is the sum of the weights of the waiting and running jobs. See Put.
func (s Stats) Weight() int64 { return s.Waiting + s.Running + s.extraWeight }

// Stats counts the queue's jobs, in O(log n).
func (q *Queue) Stats(ctx context.Context) (Stats, error) {
	n, err := q.run(ctx, q.scripts.stats).Int64Slice()
	if err != nil {
		return Stats{}, q.failed("read stats", err)
	}
	return Stats{
		Waiting: n[0], Due: n[1], Running: n[2], Parked: n[3],
		Oldest: time.Duration(n[4]) * time.Millisecond, Paused: n[5] == 1, extraWeight: n[6],
	}, nil
}

// Get returns one job, or ErrNotFound.
func (q *Queue) Get(ctx context.Context, id string) (Job, error) {
	reply, err := q.run(ctx, q.scripts.get, id).StringSlice()
	if err == nil && len(reply) == 0 {
		err = ErrNotFound
	}
	if err != nil {
		return Job{}, q.failed(fmt.Sprintf("get %q", id), err)
	}
	job, _ := decodeJob(id, reply[1], State(reply[0]))
	return job, nil
}

// List returns up to limit jobs in one state, after skipping offset of them. Waiting jobs come
// with those added as due first, then by due time; parked jobs in the order they were parked.
// Pages shift if the queue changes between calls.
func (q *Queue) List(ctx context.Context, state State, offset, limit int) ([]Job, error) {
	if state != Waiting && state != Running && state != Parked {
		return nil, q.failed("list jobs", fmt.Errorf("unknown state %q", state))
	}
	if offset < 0 || limit < 0 {
		return nil, q.failed("list jobs", fmt.Errorf("offset %d or limit %d is negative", offset, limit))
	}
	var jobs []Job
	for len(jobs) < limit {
		reply, err := q.run(ctx, q.scripts.list, string(state), offset+len(jobs), min(limit-len(jobs), chunkJobs), chunkBytes).StringSlice()
		if err != nil {
			return nil, q.failed("list jobs", err)
		}
		if len(reply) == 0 {
			break
		}
		for i := 0; i < len(reply); i += 2 {
			job, _ := decodeJob(reply[i], reply[i+1], state)
			jobs = append(jobs, job)
		}
	}
	return jobs, nil
}

// Pause stops every worker from claiming jobs until Resume. Running jobs finish, and adds go on.
func (q *Queue) Pause(ctx context.Context) error {
	return q.failed("pause", q.run(ctx, q.scripts.pause, 1).Err())
}

// Resume undoes Pause.
func (q *Queue) Resume(ctx context.Context) error {
	return q.failed("resume", q.run(ctx, q.scripts.pause, 0).Err())
}

// Requeue makes a parked job due now, with its attempts back at zero, and says whether it was parked.
func (q *Queue) Requeue(ctx context.Context, id string) (wasParked bool, err error) {
	n, err := q.runOnce(ctx, q.scripts.requeue, "id", id)
	return n == 1, q.failed("requeue a job", err)
}

// RequeueAll requeues the parked jobs and returns how many.
func (q *Queue) RequeueAll(ctx context.Context) (int, error) {
	n, err := q.forAll(ctx, q.scripts.requeue, Parked)
	return n, q.failed("requeue jobs", err)
}

// Purge deletes a parked job and says whether it was parked. For a waiting job, use Cancel.
func (q *Queue) Purge(ctx context.Context, id string) (wasParked bool, err error) {
	n, err := q.runOnce(ctx, q.scripts.purge, "id", id)
	return n == 1, q.failed("purge a job", err)
}

// PurgeAll deletes the Parked or the Waiting jobs and returns how many.
func (q *Queue) PurgeAll(ctx context.Context, state State) (int, error) {
	if state != Waiting && state != Parked {
		return 0, q.failed("purge jobs", fmt.Errorf("only waiting or parked jobs can be purged, not %q", state))
	}
	n, err := q.forAll(ctx, q.scripts.purge, state)
	return n, q.failed("purge jobs", err)
}

// forAll runs a script over a state's jobs in chunks. It stops at the number there were to
// begin with, so it ends even while others add or park more.
func (q *Queue) forAll(ctx context.Context, s script.Script, state State) (done int, err error) {
	counts, err := q.run(ctx, q.scripts.stats).Int64Slice()
	if err != nil {
		return 0, err
	}
	total := int(counts[0])
	if state == Parked {
		total = int(counts[3])
	}
	for done < total {
		n, err := q.runOnce(ctx, s, string(state), min(total-done, chunkJobs))
		if err != nil || n == 0 {
			return done, err
		}
		done += n
	}
	return done, nil
}
