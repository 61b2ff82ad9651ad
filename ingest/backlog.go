package ingest

import (
	"sync/atomic"
	"time"

	"github.com/streamgauge/streamgauge/window"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

const (
	// A message is judged by its first glanceBytes. One of up to plainBytes is taken for live if its sender's last was.
	glanceBytes, plainBytes = 512, 1 << 10
	// bulkBytes of one stream are a backlog, whatever their dates.
	bulkBytes = 16 << 10
)

// lateness is how a sender's latest sample was dated. The writer sets it, and the sender's connection reads it.
type lateness struct {
	// Neither is set before its first.
	live, late atomic.Bool
	// correction is what was added to its timestamp, in ms.
	correction atomic.Int64
}

func (l *lateness) note(s *telemetry.Sample) {
	if s.Date == 0 { // It was not stored.
		return
	}
	late := window.IsBacklog(s.Date, s.Arrived)
	l.late.Store(late)
	l.live.Store(!late)
	l.correction.Store(s.Date - s.Timestamp)
}

// IsBacklog reports whether a message that is about to be put should give way to other senders' live samples.
// Its Payload may be only the start.
func (s *Sink) IsBacklog(m *Message) bool {
	from := m.From
	if backlogged := from.Backlogged(); backlogged || from.lateness.live.Load() && m.Size <= plainBytes {
		return backlogged
	}
	now := time.Now().UnixMilli()
	samples, _ := s.pipeline.writer.decoder.Decode(nil, m.Topic, m.Payload[:min(len(m.Payload), glanceBytes)], now)
	switch {
	case len(samples) == 0:
		return from.lateness.late.Load()
	case m.Size > bulkBytes && len(samples) > 1 && samples[0].Stream == samples[1].Stream:
		return true
	}
	first := &samples[0]
	return first.HasTimestamp() && window.IsBacklog(first.Timestamp, now) && window.IsBacklog(first.Timestamp+from.lateness.correction.Load(), now)
}

// Backlogged reports whether messages of the sender wait in the backlog lane. Its next one must follow them.
func (s *Sender) Backlogged() bool { return s.backlogged.Load() > 0 }
