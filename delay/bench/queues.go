package main

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/delay"
)

// queue is what the two contenders have in common. A zero time means "due now".
type queue interface {
	name() string
	add(ctx context.Context, payload []byte, at time.Time) error
	// fill adds n jobs in the fastest way the queue has.
	fill(ctx context.Context, n int, at time.Time) error
	// backlog is a number of jobs that it handles in a second or two.
	backlog() int
	// work calls handle for each due job until ctx ends. poll is for a queue that must look for them.
	work(ctx context.Context, workers int, poll time.Duration, handle func(payload []byte)) error
}

type ourQueue struct{ *delay.Queue }

func newOurs(rdb redis.UniversalClient) ourQueue { return ourQueue{delay.New(rdb, "delay:", "q")} }

func (ourQueue) name() string { return "delay" }
func (ourQueue) backlog() int { return 200_000 }

func (q ourQueue) add(ctx context.Context, payload []byte, at time.Time) error {
	_, err := q.Add(ctx, delay.Job{Payload: payload, At: at})
	return err
}

func (q ourQueue) fill(ctx context.Context, n int, at time.Time) error {
	const batch = 500
	payload := make([]byte, payloadSize)
	return inParallel(n/batch, 4, func() error {
		jobs := make([]delay.Job, batch)
		for i := range jobs {
			jobs[i] = delay.Job{Payload: payload, At: at}
		}
		_, err := q.AddBatch(ctx, jobs)
		return err
	})
}

func (q ourQueue) work(ctx context.Context, workers int, _ time.Duration, handle func([]byte)) error {
	return q.Work(ctx, delay.WorkOptions{Workers: workers}, func(_ context.Context, job delay.Job) error {
		handle(job.Payload)
		return nil
	})
}

// asynqQueue gives asynq what suits it: one-letter names, ids as short as ours in place of its
// UUIDs, and due jobs put straight on its pending list.
type asynqQueue struct {
	rdb    redis.UniversalClient
	client *asynq.Client
}

func newAsynq(rdb redis.UniversalClient) asynqQueue {
	return asynqQueue{rdb, asynq.NewClientFromRedisClient(rdb)}
}

func (asynqQueue) name() string { return "asynq" }
func (asynqQueue) backlog() int { return 20_000 }

func (q asynqQueue) add(ctx context.Context, payload []byte, at time.Time) error {
	options := []asynq.Option{asynq.Queue("q"), asynq.TaskID(rand.Text()[:16])}
	if !at.IsZero() {
		options = append(options, asynq.ProcessAt(at))
	}
	_, err := q.client.EnqueueContext(ctx, asynq.NewTask("t", payload), options...)
	return err
}

func (q asynqQueue) fill(ctx context.Context, n int, at time.Time) error {
	payload := make([]byte, payloadSize)
	return inParallel(n, 32, func() error { return q.add(ctx, payload, at) })
}

func (q asynqQueue) work(ctx context.Context, workers int, poll time.Duration, handle func([]byte)) error {
	server := asynq.NewServerFromRedisClient(q.rdb, asynq.Config{
		Concurrency:              workers,
		Queues:                   map[string]int{"q": 1},
		TaskCheckInterval:        poll,
		DelayedTaskCheckInterval: poll,
		LogLevel:                 asynq.ErrorLevel,
	})
	err := server.Start(asynq.HandlerFunc(func(_ context.Context, task *asynq.Task) error {
		handle(task.Payload())
		return nil
	}))
	if err != nil {
		return err
	}
	<-ctx.Done()
	server.Shutdown()
	return nil
}
