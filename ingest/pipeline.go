// Package ingest carries messages from their sources to the store, and has each acknowledged only
// after the store has its samples.
//
// Sources put raw messages on one bounded queue. A single writer decodes them, commits them in
// batches and hands their acknowledgements back, so each sender's keep their order.
package ingest

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/ingest/decode"
	"github.com/streamgauge/streamgauge/window"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// drainTimeout is how long a shutdown may spend on committing what has been taken.
const drainTimeout = 3 * time.Second

// Store keeps samples. It is a *window.Store.
type Store interface {
	// Add commits the samples. After an error it is called again with the same slice, or in parts.
	Add(ctx context.Context, samples []telemetry.Sample) ([]window.Outcome, error)
	// SetIntake is told whether every source is up.
	SetIntake(up bool)
	// Pending is told when the oldest message arrived that is yet to be added, in epoch ms, or 0 if there is none.
	Pending(since int64)
	// GiveWay is told that intake is behind, and should come first for that long.
	GiveWay(time.Duration)
	// RoomForBacklog reports whether messages of the backlog lane may be added.
	RoomForBacklog() bool
	// Undecided returns how long to wait for further samples before adding these.
	Undecided(samples []telemetry.Sample) time.Duration
}

// Status is the state of all sources together, and of the writer.
type Status struct {
	State
	// HeldBack says why the store is refusing samples, and is nil when it is not.
	HeldBack error
	// BacklogWaits is set while the devices' backlogs have used their share of the store.
	BacklogWaits bool
	// Samples by outcome, since the start.
	Stored, Duplicate, Unmeasured, Rejected uint64
}

// Pipeline is some sources and the writer that they share.
type Pipeline struct {
	sources []Source
	writer  *writer
}

// New returns a pipeline that has not started its sources.
func New(store Store, decoder *decode.Decoder, log zerolog.Logger, sources ...Source) *Pipeline {
	w := &writer{store: store, decoder: decoder, queue: newQueue(store.RoomForBacklog), rejects: newRejectLog(decoder, log), log: log}
	return &Pipeline{sources: sources, writer: w}
}

// Run takes samples until ctx ends. Then it stops taking, commits and acknowledges what it can
// within 3 s, and stops the sources last, since the acknowledgements travel through them. A call to
// Store.Add that is stuck on a stalled Redis is not waited for: closing the Redis client ends it.
func (p *Pipeline) Run(ctx context.Context) error {
	open, closeAll := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer closeAll()
		p.writer.run(open)
	}()
	var sources sync.WaitGroup
	sink := &Sink{queue: p.writer.queue, rejectLog: p.writer.rejects, pipeline: p}
	for _, source := range p.sources {
		sources.Go(func() { source.Run(open, sink) })
	}
	<-ctx.Done()
	p.writer.queue.close()
	wake.Sleep(open.Done(), drainTimeout)
	closeAll()
	sources.Wait()
	return nil
}

// Status returns the present state and the counts. It is up only if every source is.
func (p *Pipeline) Status() Status {
	s := p.writer.status()
	s.Up = true
	for _, source := range p.sources {
		state := source.State()
		s.State = State{s.Up && state.Up, cmp.Or(s.Problem, state.Problem), s.Connections + state.Connections, cmp.Or(s.Subscription, state.Subscription)}
	}
	return s
}

// Rejects returns the counts by reason and the latest rejects.
func (p *Pipeline) Rejects() Rejects { return p.writer.rejects.snapshot() }
