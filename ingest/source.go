package ingest

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/streamgauge/streamgauge/ingest/credentials"
	"github.com/streamgauge/streamgauge/ingest/decode"
	"github.com/streamgauge/streamgauge/window/telemetry"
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
	Subscription
}

// Subscription is how a source that subscribes to a broker is doing. It is zero for any other.
type Subscription struct {
	// SessionsLost is how often the broker had lost the session, and so what it kept, most recently at LastSessionLost.
	SessionsLost    int64
	LastSessionLost time.Time
	// UnheardSince is when it first subscribed, until the first message comes.
	UnheardSince time.Time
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

// CarriesSamples reports whether a subscription to an MQTT filter could match a sample's topic.
func (s *Sink) CarriesSamples(filter string) bool { return s.pipeline.writer.decoder.Overlaps(filter) }

// Ack is what a source needs to acknowledge a message. Zero means that it needs none.
type Ack uint32

// Verdict is what became of a message that is to be acknowledged.
type Verdict struct {
	Ack Ack
	// Rejected is the reason, if none of it was taken.
	Rejected string
}

// Sender is the far end of one connection.
type Sender struct {
	// Name is shown with the sender's rejects.
	Name string
	// Device limits which deviceNums it may publish for. Nil means any.
	Device *credentials.Device
	// Acknowledge is called after each commit, with the sender's part of it in order. The writer waits for it,
	// and then reuses the slice.
	Acknowledge func([]Verdict)

	committed []Verdict // the writer's
	pace      pace
	lateness  lateness
	// backlogged counts its messages in the backlog lane.
	backlogged atomic.Int64
}

// MaxSize is the most that a Message's Size may be. It leaves room for a message that is too large to
// decode, so that it can be acknowledged as a reject and its sender stops resending it.
const MaxSize = 2 * decode.MaxMessageSize

// Message is a payload that is not yet decoded.
type Message struct {
	From    *Sender
	Topic   string
	Payload []byte
	// Samples stand in for Topic and Payload, if the source has measured them itself.
	Samples []telemetry.Sample
	// Size is the bytes that those keep in memory.
	Size int
	Ack  Ack
	// Resent is set if the sender says that it may have sent it before.
	Resent bool
	// Backlog puts it in the lane that gives way to live samples. See Sink.IsBacklog.
	Backlog bool
	// Ignored marks a message that only needs its acknowledgement, such as one that was handed over before.
	Ignored bool
	// Refusal, if set, is the Reason and Cause for which the source itself rejects the message.
	Refusal *Reject

	// The queue sets when it arrived, in epoch ms, and whether that was when the gateway let it.
	heldBack bool
	arrived  int64
	// The writer sets how many samples it adds to the commit, and the reason if none of it is taken.
	samples  int
	rejected string
}
