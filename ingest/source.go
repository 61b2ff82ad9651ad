package ingest

import (
	"context"
	"sync"

	"github.com/streamgauge/streamgauge/ingest/credentials"
	"github.com/streamgauge/streamgauge/ingest/decode"
)

// Source is a way in for samples.
type Source interface {
	// Run hands messages to the sink. ctx ends after the last acknowledgement, and then Run closes its connections.
	Run(ctx context.Context, sink *Sink)
	// State may be called at any time, from any goroutine.
	State() State
}

// State is how a source is doing.
type State struct {
	// Up is true while samples can come in.
	Up bool
	// Problem says what is wrong. It can be set while Up is true.
	Problem     string
	Connections int
}

// Sink is the sources' end of the pipeline.
type Sink struct {
	*queue
	*rejectLog
	pipeline *Pipeline
	mu       sync.Mutex // keeps an older state from being told last
}

// StateChanged must be called whenever a source's State goes up or down.
func (s *Sink) StateChanged() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pipeline.writer.store.SetIntake(s.pipeline.Status().Up)
}

// Ack is what a source needs to acknowledge a message. Zero means that it needs none.
type Ack uint32

// Sender is the far end of one connection.
type Sender struct {
	// Name is shown with the sender's rejects.
	Name string
	// Device limits which deviceNums it may publish for. Nil means any.
	Device *credentials.Device
	// Acknowledge is called after each commit, with the sender's part of it in order. The writer waits for it,
	// and then reuses the slice.
	Acknowledge func([]Ack)

	committed []Ack // the writer's
	pace      pace
}

// MaxSize is the most that a Message's Size may be. It leaves room for a message that is too large to
// decode, so that it can be acknowledged as a reject and its sender stops resending it.
const MaxSize = 2 * decode.MaxMessageSize

// Message is a payload that is not yet decoded.
type Message struct {
	From    *Sender
	Topic   string
	Payload []byte
	// Size is the bytes that Topic and Payload keep in memory.
	Size int
	Ack  Ack
	// Repeat marks a message that was handed over before. It only needs its acknowledgement.
	Repeat bool
	// Refusal, if set, is the Reason and Cause for which the source itself rejects the message.
	Refusal *Reject

	arrived int64 // epoch ms, set by the queue
	samples int   // how many it adds to the commit, set by the writer
}
