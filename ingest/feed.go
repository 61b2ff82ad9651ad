package ingest

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

const (
	// FeedSamples is how many wait in a Feed at most: about 15 MiB.
	FeedSamples = 1 << 16
	// feedBatch samples make one message, and each is taken to keep feedSampleBytes in memory.
	feedBatch, feedSampleBytes = 1000, 256
)

// Feed is the Source for samples that this process measures itself. Their makers cannot be held back as a
// sender can, so while the store takes none it keeps the oldest, and counts the rest as dropped.
type Feed struct {
	filled wake.Signal

	mu      sync.Mutex
	waiting []telemetry.Sample
	dropped Dropped
}

// Dropped are the samples for which a Feed had no room. Last is when the latest was offered.
type Dropped struct {
	Samples uint64
	Last    time.Time
}

// NewFeed returns an empty one.
func NewFeed() *Feed { return &Feed{filled: wake.New()} }

// Offer never blocks.
func (f *Feed) Offer(samples ...telemetry.Sample) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now, first, kept := time.Now(), len(f.waiting), min(len(samples), FeedSamples-len(f.waiting))
	if f.waiting = append(f.waiting, samples[:kept]...); kept < len(samples) {
		f.dropped = Dropped{f.dropped.Samples + uint64(len(samples)-kept), now}
	}
	for i := first; i < len(f.waiting); i++ {
		f.waiting[i].Arrived = now.UnixMilli()
	}
	f.filled.Notify()
}

// Take waits for samples and returns the oldest, or none once ctx ends.
func (f *Feed) Take(ctx context.Context) []telemetry.Sample {
	for ; ctx.Err() == nil; f.filled.Wait(ctx, nil) {
		f.mu.Lock()
		taken := slices.Clone(f.waiting[:min(len(f.waiting), feedBatch)])
		if f.waiting = f.waiting[len(taken):]; len(f.waiting) == 0 {
			f.waiting = nil
		}
		f.mu.Unlock()
		if len(taken) > 0 {
			return taken
		}
	}
	return nil
}

// Dropped counts since the start.
func (f *Feed) Dropped() Dropped {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.dropped
}

// Run hands the samples to the pipeline.
func (f *Feed) Run(ctx context.Context, sink *Sink) {
	from := &Sender{Name: "the gateway's own probes and pollers"}
	for samples := f.Take(ctx); samples != nil; samples = f.Take(ctx) {
		if sink.Put(ctx, &Message{From: from, Samples: samples, Size: len(samples) * feedSampleBytes}, 0) != nil {
			return
		}
	}
}

// State is always up. What cannot be measured is a matter of single cameras.
func (*Feed) State() State { return State{Up: true} }
