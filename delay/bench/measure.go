package main

import (
	"context"
	"encoding/binary"
	"log"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/streamgauge/streamgauge/testenv"
)

const (
	payloadSize = 200
	timedJobs   = 10_000
)

// concurrencies are tried for both queues, as callers and as workers. Each keeps its best.
var concurrencies = []int{4, 16, 64, 200}

type bench struct {
	t      testenv.TB
	ctx    context.Context
	rdb    *redis.Client
	rounds int
}

func (b bench) must(err error) {
	if err != nil {
		b.t.Fatalf("%v", err)
	}
}

func (b bench) info(section, item string) string {
	cmd := b.rdb.InfoMap(b.ctx, section)
	b.must(cmd.Err())
	return cmd.Item(section, item)
}

func (b bench) empty() { b.must(b.rdb.FlushAll(b.ctx).Err()) }

// best returns the highest rate of several runs, since other work on the machine only slows one down.
func (b bench) best(run func() float64) (rate float64) {
	for range b.rounds {
		rate = max(rate, run())
	}
	return rate
}

func (b bench) bestConcurrency(what string, run func(concurrency int) float64) (rate float64) {
	for _, n := range concurrencies {
		got := b.best(func() float64 { return run(n) })
		log.Printf("%s, %d at once: %.0f a second", what, n, got)
		rate = max(rate, got)
	}
	return rate
}

// timeAdds returns the rate at which add puts n jobs, due in an hour, into an empty Redis.
func (b bench) timeAdds(n int, add func(at time.Time) error) float64 {
	b.empty()
	began := time.Now()
	b.must(add(began.Add(time.Hour)))
	return float64(n) / time.Since(began).Seconds()
}

func (b bench) addRate(q queue) float64 {
	const n = 20_000
	payload := make([]byte, payloadSize)
	return b.bestConcurrency(q.name()+" adds", func(callers int) float64 {
		return b.timeAdds(n, func(at time.Time) error {
			return inParallel(n, callers, func() error { return q.add(b.ctx, payload, at) })
		})
	})
}

func (b bench) batchAddRate(q queue) float64 {
	return b.best(func() float64 {
		return b.timeAdds(q.backlog(), func(at time.Time) error { return q.fill(b.ctx, q.backlog(), at) })
	})
}

func (b bench) handleRate(q queue) float64 {
	return b.bestConcurrency(q.name()+" handles", func(workers int) float64 {
		b.empty()
		b.must(q.fill(b.ctx, q.backlog(), time.Time{}))
		return b.timeHandling(q, q.backlog(), workers)
	})
}

// rateWithBacklog is the rate for the first 100,000 jobs of a due backlog.
func (b bench) rateWithBacklog(q queue, waiting int) float64 {
	const n = 100_000
	b.empty()
	b.must(q.fill(b.ctx, waiting-n, time.Time{}))
	return b.best(func() float64 {
		b.must(q.fill(b.ctx, n, time.Time{}))
		return b.timeHandling(q, n, 16)
	})
}

// timeHandling returns the rate from the first handler call to the nth, leaving out start-up.
func (b bench) timeHandling(q queue, n, workers int) float64 {
	ctx, stop := context.WithTimeout(b.ctx, testenv.Patience)
	defer stop()
	var handled atomic.Int64
	times := make(chan time.Time, 2)
	b.must(q.work(ctx, workers, 100*time.Millisecond, func([]byte) {
		switch handled.Add(1) {
		case 1:
			times <- time.Now()
		case int64(n):
			times <- time.Now()
			stop()
		}
	}))
	if len(times) < 2 {
		b.t.Fatalf("%s handled only %d of %d jobs", q.name(), handled.Load(), n)
	}
	first := <-times
	return float64(n-1) / (<-times).Sub(first).Seconds()
}

func (b bench) bytesPerJob(q queue) float64 {
	const n = 100_000
	// The dataset figure leaves out the keyspace's own table, so subtract the clients' buffers instead.
	used := func() float64 {
		all, err := strconv.ParseFloat(b.info("Memory", "used_memory"), 64)
		b.must(err)
		clients, err := strconv.ParseFloat(b.info("Memory", "mem_clients_normal"), 64)
		b.must(err)
		return all - clients
	}
	b.empty()
	b.must(q.fill(b.ctx, n, time.Now().Add(time.Hour)))
	time.Sleep(3 * time.Second) // Redis measures and trims those buffers in the background
	full := used()
	b.empty()
	return (full - used()) / n
}

type lateness struct {
	p99   time.Duration
	early int
}

// lateness adds a job each millisecond, due two seconds later, and notes when each runs.
// Redis is on this machine, so both read one clock.
func (b bench) lateness(q queue) lateness {
	b.empty()
	ctx, stop := context.WithTimeout(b.ctx, testenv.Patience)
	defer stop()
	runs := make(chan time.Duration, timedJobs)
	var worker errgroup.Group
	worker.Go(func() error {
		return q.work(ctx, 16, time.Millisecond, func(payload []byte) {
			runs <- time.Since(time.UnixMilli(int64(binary.BigEndian.Uint64(payload))))
		})
	})
	began := time.Now().Truncate(time.Millisecond)
	for i := range timedJobs {
		now := began.Add(time.Duration(i) * time.Millisecond)
		time.Sleep(time.Until(now))
		due, payload := now.Add(2*time.Second), make([]byte, payloadSize)
		binary.BigEndian.PutUint64(payload, uint64(due.UnixMilli()))
		b.must(q.add(ctx, payload, due))
	}
	var late []time.Duration
	for len(late) < timedJobs {
		select {
		case d := <-runs:
			late = append(late, d)
		case <-ctx.Done():
			b.t.Fatalf("%s ran only %d of %d timed jobs", q.name(), len(late), timedJobs)
		}
	}
	stop()
	b.must(worker.Wait())
	slices.Sort(late)
	early, _ := slices.BinarySearch(late, 0)
	return lateness{p99: late[timedJobs*99/100], early: early}
}

// inParallel calls f n times from several goroutines.
func inParallel(n, goroutines int, f func() error) error {
	var calls atomic.Int64
	var group errgroup.Group
	for range goroutines {
		group.Go(func() error {
			for calls.Add(1) <= int64(n) {
				if err := f(); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
