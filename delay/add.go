package delay

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"
)

// addsInFlight keeps Redis busy with one call while the next is on its way.
const addsInFlight = 2

// sharedAdds lets calls of Add that overlap share a round trip. Nothing waits on a timer:
// a group takes in more jobs only while earlier groups are being sent.
type sharedAdds struct {
	sending chan struct{} // an element for each group in flight
	mu      sync.Mutex
	open    *addGroup
}

// addGroup is sent by the caller that began it.
type addGroup struct {
	jobs      []Job
	done      chan struct{} // closed once the fields below are set
	err       error
	abandoned bool // the sender's context ended, which says nothing about the others'
}

// Add adds a job and returns its id. If the queue holds a job with that id, in any state,
// nothing changes. The id comes with an error too, because the job may have been stored all
// the same: try again under that id.
func (q *Queue) Add(ctx context.Context, job Job) (id string, err error) {
	if job.ID == "" {
		job.ID = newID()
	}
	if _, err := job.dueTime(); err != nil || ctx.Err() != nil {
		return job.ID, q.failed("add a job", cmp.Or(err, ctx.Err()))
	}
	job.Payload = bytes.Clone(job.Payload) // the group may outlive this call
	for {
		group, first := q.adds.join(job)
		if first {
			return job.ID, q.send(ctx, group)
		}
		select {
		case <-ctx.Done():
			return job.ID, q.failed("add a job", ctx.Err())
		case <-group.done:
			if !group.abandoned {
				return job.ID, group.err
			}
		}
	}
}

func (s *sharedAdds) join(job Job) (group *addGroup, first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if first = s.open == nil; first {
		s.open = &addGroup{done: make(chan struct{})}
	}
	s.open.jobs = append(s.open.jobs, job)
	return s.open, first
}

func (q *Queue) send(ctx context.Context, group *addGroup) error {
	defer close(group.done)
	select {
	case q.adds.sending <- struct{}{}:
		defer func() { <-q.adds.sending }()
	case <-ctx.Done(): // AddBatch then fails at once
	}
	q.adds.mu.Lock()
	q.adds.open = nil
	q.adds.mu.Unlock()
	_, group.err = q.AddBatch(ctx, group.jobs)
	// A read can time out on the context's deadline just before the context itself ends.
	deadline, limited := ctx.Deadline()
	group.abandoned = group.err != nil && (ctx.Err() != nil || limited && !time.Now().Before(deadline))
	return group.err
}

// AddBatch adds jobs as Add does, and returns how many were new. It writes the ids that it
// makes up into jobs, so after an error, call it again with the same slice. Jobs stored by a
// call whose reply was lost are not counted as new.
func (q *Queue) AddBatch(ctx context.Context, jobs []Job) (added int, err error) {
	if q.invalid != nil {
		return 0, q.failed("add jobs", q.invalid)
	}
	due := make([]dueTime, len(jobs))
	for i := range jobs {
		if due[i], err = jobs[i].dueTime(); err != nil {
			return 0, q.failed(fmt.Sprintf("add job %d (id %q)", i, jobs[i].ID), err)
		}
		if jobs[i].ID == "" {
			jobs[i].ID = newID()
		}
	}
	const argsPerJob = 4
	args, size := make([]any, 0, argsPerJob*min(len(jobs), chunkJobs)), 0
	for i, job := range jobs {
		args = append(args, job.ID, due[i].kind, due[i].ms, job.Payload)
		size += len(job.Payload)
		if len(args) < argsPerJob*chunkJobs && size < chunkBytes && i < len(jobs)-1 {
			continue
		}
		n, err := q.scripts.add.Run(ctx, q.rdb, q.keys[:addKeys], args...).Int()
		if err != nil {
			return added, q.failed("add jobs", err)
		}
		added, args, size = added+n, args[:0], 0
	}
	return added, nil
}
