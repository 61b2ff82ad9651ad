package queue

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/streamgauge/streamgauge/delay"
	"github.com/streamgauge/streamgauge/window/outbox"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// resultQueue shows the gateway's queue, whose jobs are batches, as a job for each result.
// What is parked is one result a job already.
type resultQueue struct{ *delay.Queue }

// batches yields the jobs in a state, after skipping some.
func (q resultQueue) batches(ctx context.Context, state delay.State, skip int) iter.Seq2[delay.Job, error] {
	const pageSize = 200
	return func(yield func(delay.Job, error) bool) {
		for ; ; skip += pageSize {
			page, err := q.Queue.List(ctx, state, skip, pageSize)
			for _, job := range page {
				if !yield(job, nil) {
					return
				}
			}
			if err != nil {
				yield(delay.Job{}, err)
			}
			if len(page) < pageSize {
				return
			}
		}
	}
}

func (q resultQueue) weigh(ctx context.Context, state delay.State, skip int64) (results int64, _ error) {
	for job, err := range q.batches(ctx, state, int(skip)) {
		if err != nil {
			return 0, err
		}
		results += int64(outbox.Entry(job.Payload).Len())
	}
	return results, nil
}

// Stats reads the few batches that run or are not due. Its Weight means nothing.
func (q resultQueue) Stats(ctx context.Context) (delay.Stats, error) {
	s, err := q.Queue.Stats(ctx)
	if err != nil {
		return s, err
	}
	running, badRunning := q.weigh(ctx, delay.Running, 0)
	notDue, badWaiting := q.weigh(ctx, delay.Waiting, s.Due)
	total := s.Weight()
	s.Running = min(running, total)
	s.Waiting = total - s.Running
	s.Due = max(s.Waiting-notDue, 0)
	return s, errors.Join(badRunning, badWaiting)
}

func unpack(batch delay.Job) (jobs []delay.Job) {
	if !outbox.Entry(batch.Payload).IsBatch() {
		return []delay.Job{batch}
	}
	for _, item := range outbox.Unpack(batch.Payload) {
		if item.Damage != nil {
			return []delay.Job{batch}
		}
		job := batch
		job.ID, job.Payload = item.ID, item.Body
		jobs = append(jobs, job)
	}
	return jobs
}

func (q resultQueue) List(ctx context.Context, state delay.State, offset, limit int) (jobs []delay.Job, _ error) {
	if state == delay.Parked {
		return q.Queue.List(ctx, state, offset, limit)
	}
	for batch, err := range q.batches(ctx, state, 0) {
		if err != nil || len(jobs) >= limit {
			return jobs, err
		}
		if n := outbox.Entry(batch.Payload).Len(); offset >= n {
			offset -= n
			continue
		}
		more := unpack(batch)
		more, offset = more[min(offset, len(more)):], 0
		jobs = append(jobs, more[:min(len(more), limit-len(jobs))]...)
	}
	return jobs, nil
}

// find returns the job that has an id, or else holds the result with that id, and the latter's place in it.
func (q resultQueue) find(ctx context.Context, id string) (job delay.Job, place int, notFound error) {
	if job, notFound = q.Queue.Get(ctx, id); !errors.Is(notFound, delay.ErrNotFound) || !telemetry.IsDigest(id) {
		return job, -1, notFound
	}
	for _, state := range []delay.State{delay.Running, delay.Waiting} {
		for batch, err := range q.batches(ctx, state, 0) {
			if place := slices.IndexFunc(unpack(batch), func(j delay.Job) bool { return j.ID == id }); place >= 0 || err != nil {
				return batch, place, err
			}
		}
	}
	return job, -1, notFound
}

func (q resultQueue) Get(ctx context.Context, id string) (delay.Job, error) {
	job, place, err := q.find(ctx, id)
	if place >= 0 {
		job = unpack(job)[place]
	}
	return job, err
}

// Reschedule moves the result's whole batch.
func (q resultQueue) Reschedule(ctx context.Context, to delay.Job) (bool, error) {
	job, _, err := q.find(ctx, to.ID)
	if err != nil {
		return false, unlessNotFound(err)
	}
	to.ID = job.ID
	return q.Queue.Reschedule(ctx, to)
}

func (q resultQueue) Cancel(ctx context.Context, id string) (bool, error) {
	job, place, err := q.find(ctx, id)
	if err != nil || job.State != delay.Waiting {
		return false, unlessNotFound(err)
	}
	items := outbox.Unpack(job.Payload)
	if place < 0 || len(items) == 1 {
		return q.Queue.Cancel(ctx, job.ID)
	}
	items = slices.Delete(items, place, place+1)
	return true, q.Put(ctx, job.ID, outbox.Pack(items), len(items))
}

func unlessNotFound(err error) error {
	if errors.Is(err, delay.ErrNotFound) {
		return nil
	}
	return err
}

func (q resultQueue) PurgeAll(ctx context.Context, state delay.State) (int, error) {
	before, err := q.Queue.Stats(ctx)
	if err != nil {
		return 0, err
	}
	n, err := q.Queue.PurgeAll(ctx, state)
	if after, failed := q.Queue.Stats(ctx); failed == nil && state == delay.Waiting {
		n = max(n, int(before.Weight()-after.Weight()))
	}
	return n, err
}
