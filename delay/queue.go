// Package delay is a delay queue on Redis 7.0 or later: add a job now, and a handler gets it
// when it is due.
//
// A job never runs early by Redis's clock, and runs at least once: it is deleted only after its
// handler has succeeded. A worker holds a job under a lease, so the jobs of a worker that dies go
// to another. A job that cannot succeed is parked, with its error, until someone requeues or
// purges it.
package delay

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Queue is a named queue. It is safe for concurrent use, and any number of processes may share it.
type Queue struct {
	rdb     redis.UniversalClient
	name    string
	keys    []string
	scripts *scripts
	invalid error // what is wrong with the prefix or name; every call returns it
	adds    sharedAdds
}

// New returns the queue called name, whose keys all start with prefix. It does no I/O.
// On Redis Cluster, a {hash tag} in the prefix picks the slot; without one, the name does.
func New(rdb redis.UniversalClient, prefix, name string) *Queue {
	q := &Queue{rdb: rdb, name: name, scripts: defaultScripts}
	q.adds.sending = make(chan struct{}, addsInFlight)
	base := url.QueryEscape(name)
	_, afterBrace, _ := strings.Cut(prefix, "{")
	switch tagLength := strings.Index(afterBrace, "}"); {
	case name == "":
		q.invalid = errors.New("the queue's name is empty")
	case tagLength == 0:
		q.invalid = fmt.Errorf("the prefix %q has an empty hash tag, which would scatter the queue over a cluster", prefix)
	case tagLength < 0:
		base = "{" + base + "}"
	}
	for _, key := range keyNames {
		q.keys = append(q.keys, prefix+base+":"+key)
	}
	return q
}

// Put is for a job that holds a batch of items. It adds the job, due now, or replaces the payload of
// the waiting or running job with that id, as a handler does that has finished part of its batch.
//
// weight is how many items the job holds, for Stats.Weight. A job that was added or parked weighs 1.
//
// Unlike Add, Put works when Redis is full. So use it only to move or shrink data that is there already.
func (q *Queue) Put(ctx context.Context, id string, payload []byte, weight int) error {
	if id == "" || weight < 1 {
		return q.failed("put a job", fmt.Errorf("it needs an id and a weight of 1 or more, not %q and %d", id, weight))
	}
	stored, err := q.run(ctx, q.scripts.put, id, payload, weight).Bool()
	if err == nil && !stored {
		err = fmt.Errorf("job %q is parked or damaged", id)
	}
	return q.failed("put a job", err)
}

// Park stores a job straight into the parked set, with its Attempts and with cause as its last
// error. If the queue holds a job with that id, nothing changes.
func (q *Queue) Park(ctx context.Context, job Job, cause error) error {
	if job.ID == "" {
		job.ID = newID()
	}
	err := q.run(ctx, q.scripts.park, job.ID, max(job.Attempts, 0), errorText(cause), job.Payload).Err()
	return q.failed("park a job", err)
}

// Cancel deletes a job if it is still waiting, and says whether it was. A job that is
// running, parked or finished is left alone.
func (q *Queue) Cancel(ctx context.Context, id string) (wasWaiting bool, err error) {
	n, err := q.runOnce(ctx, q.scripts.cancel, id)
	return n == 1, q.failed("cancel a job", err)
}

// Reschedule moves the job with job.ID to job.Delay or job.At if it is still waiting, and says
// whether it was. Its payload stays as it is.
func (q *Queue) Reschedule(ctx context.Context, job Job) (wasWaiting bool, err error) {
	due, err := job.dueTime()
	if err != nil {
		return false, q.failed("reschedule a job", err)
	}
	n, err := q.runOnce(ctx, q.scripts.reschedule, job.ID, due.kind, due.ms)
	return n == 1, q.failed("reschedule a job", err)
}

// failed adds context to err, which may be nil.
func (q *Queue) failed(action string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("delay queue %q: %s: %w", q.name, action, err)
}
