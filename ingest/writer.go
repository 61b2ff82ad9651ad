package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/ingest/decode"
	"github.com/streamgauge/streamgauge/window"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// commitSamples bounds a commit, and so the time that it blocks Redis. Only a single message
// that holds more exceeds it.
const commitSamples = 5000

// slowCommit is how long messages wait beyond their linger only if intake is falling behind. It must
// be less than the time to get through a full queue: longer waits happen in the sources, before a
// message has an arrival.
const slowCommit = 120 * time.Millisecond

// writer decodes queued messages, commits their samples and then acknowledges them.
type writer struct {
	store   Store
	decoder *decode.Decoder
	queue   *queue
	rejects *rejectLog
	log     zerolog.Logger

	samples  []telemetry.Sample // of the commit in hand
	outcomes []window.Outcome   // of those samples
	senders  []*Sender          // those with acknowledgements to write

	stored, duplicate, unmeasured atomic.Uint64
	heldBack                      atomic.Pointer[error]
}

// run works until the queue is closed and empty, or ctx ends while a commit is failing.
func (w *writer) run(ctx context.Context) {
	var messages []Message
	for w.await() {
		var late time.Duration
		if messages, late = w.queue.gather(messages); late > slowCommit {
			w.store.GiveWay(lingerTime)
		}
		if err := w.write(ctx, messages); err != nil {
			w.log.Warn().Msg("stopping with messages that Redis has not taken; they stay unacknowledged")
			return
		}
	}
}

// await blocks until there are messages, and reports false once the queue is closed and empty.
func (w *writer) await() bool {
	for {
		arrived, open := w.queue.oldest()
		if w.store.Pending(arrived); arrived != 0 || !open {
			return arrived != 0
		}
		if w.queue.stalled.Load() {
			wake.Sleep(w.queue.woken, lingerTime/2)
		} else {
			<-w.queue.woken
		}
	}
}

// write stores and acknowledges messages, in as many commits as their samples need.
func (w *writer) write(ctx context.Context, messages []Message) error {
	first := 0
	for i := 0; i < len(messages); i++ {
		earlier := len(w.samples)
		w.decode(&messages[i])
		if earlier > 0 && len(w.samples) > commitSamples {
			if err := w.commit(ctx, messages[first:i], earlier); err != nil {
				return err
			}
			first = i
		}
		if i == len(messages)-1 {
			if wait := w.store.Undecided(w.samples); wait > 0 {
				wake.Sleep(ctx.Done(), wait)
				messages = append(slices.Clip(messages), w.queue.takeNow()...)
			}
		}
	}
	err := w.commit(ctx, messages[first:], len(w.samples))
	if cap(w.samples) > 2*commitSamples {
		w.samples = nil // one huge message must not set the gateway's size for good
	}
	return err
}

// decode adds the message's good samples to the commit in hand and records the rest.
func (w *writer) decode(m *Message) {
	if m.Ignored {
		return
	}
	if m.Refusal != nil {
		w.reject(m, m.Refusal.Reason, m.Refusal.Cause, Excerpt(m.Payload), 1)
		return
	}
	earlier := len(w.samples)
	var rejects []decode.Reject
	if w.samples = append(w.samples, m.Samples...); m.Samples == nil {
		w.samples, rejects = w.decoder.Decode(w.samples, m.Topic, m.Payload, m.arrived)
	}
	for _, r := range rejects {
		w.reject(m, string(r.Reason), r.Cause, r.Excerpt, r.Count)
	}
	if m.From.Device != nil {
		w.dropForbidden(m, earlier)
	}
	m.samples = len(w.samples) - earlier
	for i := earlier; i < len(w.samples); i++ {
		w.samples[i].Resent, w.samples[i].HeldBack = m.Resent, m.heldBack
	}
}

func (w *writer) reject(m *Message, reason, cause, payload string, n int) {
	m.rejected = cmp.Or(m.rejected, reason)
	w.rejects.rejectSamples(m, reason, cause, payload, n)
}

// dropForbidden removes, from index start on, the samples that m's sender may not publish.
func (w *writer) dropForbidden(m *Message, start int) {
	device := m.From.Device
	var deviceNum string
	allowed := slices.DeleteFunc(w.samples[start:], func(s telemetry.Sample) bool {
		if device.MayPublish(s.DeviceNum) {
			return false
		}
		deviceNum = s.DeviceNum
		return true
	})
	if n := len(w.samples) - start - len(allowed); n > 0 {
		cause := fmt.Sprintf("%q has no grant to publish for deviceNum %q", device.Name, deviceNum)
		w.reject(m, ReasonForbidden, cause, Excerpt(m.Payload), n)
		w.samples = w.samples[:len(w.samples)-n]
	}
}

// commit stores the first n samples in hand, which are those of messages, and acknowledges them.
func (w *writer) commit(ctx context.Context, messages []Message, n int) error {
	if n > 0 {
		if err := w.add(ctx, w.samples[:n]); err != nil {
			return err
		}
		if last := &messages[len(messages)-1]; !last.Backlog {
			w.store.Pending(last.arrived)
		}
		w.count(messages, w.samples, w.outcomes)
		w.samples = slices.Delete(w.samples, 0, n)
	}
	w.acknowledge(messages)
	w.queue.release(messages)
	return nil
}

// add tries until the store has the samples, and w.outcomes their outcomes, or ctx ends.
func (w *writer) add(ctx context.Context, samples []telemetry.Sample) error {
	retry := backoff.ExponentialBackOff{InitialInterval: 25 * time.Millisecond, Multiplier: 2, MaxInterval: time.Second}
	w.outcomes = w.outcomes[:0]
	for part := len(samples); len(samples) > 0; {
		if err := ctx.Err(); err != nil {
			return err
		}
		outcomes, err := w.store.Add(ctx, samples[:part])
		if err == nil {
			w.outcomes, samples = append(w.outcomes, outcomes...), samples[part:]
			part = min(2*part, len(samples))
			retry.Reset()
			continue
		}
		// Redis counts a script's arguments against its cap, so a large commit may never fit the room left.
		if errors.Is(err, window.ErrFull) {
			part = (part + 1) / 2
		}
		if ctx.Err() == nil && w.heldBack.Swap(new(err)) == nil {
			w.log.Warn().Err(err).Msg("Redis is not taking samples; holding back acknowledgements")
		}
		wake.Sleep(ctx.Done(), retry.NextBackOff())
	}
	if w.heldBack.Swap(nil) != nil {
		w.log.Info().Msg("Redis is taking samples again")
	}
	return nil
}

// refusals are the store's outcomes that are rejects.
var refusals = []struct {
	outcome       window.Outcome
	reason, cause string
}{
	{window.TooManyStreams, ReasonTooManyStreams, "a new stream would exceed the site's limit on streams"},
	{window.TooManyDeviceStreams, ReasonTooManyStreams, "a new stream would exceed the limit on one device's streams"},
	{window.WindowFull, ReasonWindowFull, "the stream's window has reached its limit on samples"},
}

func (w *writer) count(messages []Message, samples []telemetry.Sample, outcomes []window.Outcome) {
	var total [window.WindowFull + 1]uint64
	for i := range messages {
		m := &messages[i]
		before, taken := total, m.samples
		for _, o := range outcomes[:m.samples] {
			total[o]++
		}
		for _, r := range refusals {
			if n := int(total[r.outcome] - before[r.outcome]); n > 0 {
				w.reject(m, r.reason, r.cause, Excerpt(m.Payload), n)
				taken -= n
			}
		}
		if taken > 0 {
			m.rejected = ""
			m.From.lateness.note(&samples[m.samples-1])
		}
		samples, outcomes = samples[m.samples:], outcomes[m.samples:]
	}
	w.stored.Add(total[window.Stored])
	w.duplicate.Add(total[window.Duplicate])
	w.unmeasured.Add(total[window.Unmeasured])
}

// acknowledge hands each sender its acknowledgements at once, so that they can go out in one write.
func (w *writer) acknowledge(messages []Message) {
	for i := range messages {
		if m := &messages[i]; m.Ack != 0 {
			if len(m.From.committed) == 0 {
				w.senders = append(w.senders, m.From)
			}
			m.From.committed = append(m.From.committed, Verdict{m.Ack, m.rejected})
		}
	}
	w.queue.acknowledging(w.senders)
	for _, s := range w.senders {
		s.Acknowledge(s.committed)
		s.committed = s.committed[:0]
	}
	w.senders = slices.Delete(w.senders, 0, len(w.senders))
}

func (w *writer) status() Status {
	s := Status{Stored: w.stored.Load(), Duplicate: w.duplicate.Load(), Unmeasured: w.unmeasured.Load(), Rejected: w.rejects.samples.Load()}
	s.BacklogWaits = w.queue.stalled.Load()
	if why := w.heldBack.Load(); why != nil {
		s.HeldBack = *why
	}
	return s
}
