package window

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/streamgauge/streamgauge/window/internal/presence"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// ErrFull means that Redis has reached its memory cap. Nothing is dropped; intake waits for room.
var ErrFull = errors.New("no room in Redis: it has reached maxmemory")

// ErrDiskFull is for a Config.Backpressure that holds intake back for want of disk.
var ErrDiskFull = errors.New("the disk of Redis is nearly full")

// Outcome says what Add did with a sample. Every outcome is final: the sample may be acknowledged.
type Outcome uint8

const (
	// Stored means that Redis has the sample.
	Stored Outcome = iota
	// Duplicate means that an earlier copy was stored or has been reported.
	Duplicate
	// Unmeasured means that the sample had no reading to store.
	Unmeasured
	// TooManyStreams means that the sample was refused: its stream would exceed Config.MaxStreams.
	TooManyStreams
	// WindowFull means that the sample was refused: its window holds Config.MaxWindowSamples.
	WindowFull
)

// Add stores samples in one script: for each, a key that expires, a field in its stream's hash,
// a deadline for its window unless that has one and, unless it is live, an entry in the window's index.
//
// After an error the samples may or may not be stored: add the same slice again, whole or in parts.
// The outcomes are valid until the next call, and calls must not overlap.
func (s *Store) Add(ctx context.Context, samples []telemetry.Sample) ([]Outcome, error) {
	if err := s.adder.add(ctx, samples); err != nil {
		s.grace.refuse()
		return nil, err
	}
	return s.adder.outcomes, nil
}

// adder is the state of Add.
type adder struct {
	*database
	cfg      *Config
	grace    *outageGrace
	server   *serverCheck
	expiries *expiryQueue
	pacer    *closePacer

	// streams holds those that were active within the past hour, as of pruned.
	streams map[telemetry.Stream]*tracked
	pruned  time.Time
	// counter starts at random, so that two gateways' serials differ.
	counter uint32
	// full holds the windows that have reached MaxWindowSamples, until they have surely closed.
	full map[string]time.Time

	outcomes []Outcome
	entries  []entry
	commit   groupCommit
}

// entry is a sample on its way into Redis.
type entry struct {
	position int
	stream   *tracked
	id       telemetry.SampleID
	member   string
	// deadline is when its key expires.
	deadline int64
	// live is the window's live entry in the due set, or empty if the sample goes in the index.
	// Then besides is how many live samples the window has.
	live             string
	besides          int
	first, mayRepeat bool
}

func (a *adder) add(ctx context.Context, samples []telemetry.Sample) error {
	if err := a.server.usable(); err != nil {
		return err
	}
	defer func() { clear(a.entries) }()

	now, update := a.clock.now(), presence.Update{At: a.cfg.Now(), Step: a.cfg.heardStep()}
	oldest := a.admit(samples, &update, now)
	err := a.markReported(ctx, samples)
	if err == nil {
		err = a.store(ctx, samples, &update, now)
	}
	if err != nil {
		a.undo(&update)
		return err
	}
	a.grace.stored(oldest)
	a.pacer.noteCommit()
	return nil
}

// undo keeps a failed commit from counting toward a limit, and from seeming to have told Redis anything.
func (a *adder) undo(update *presence.Update) {
	update.Undo()
	for i := range a.entries {
		if e := &a.entries[i]; e.live != "" {
			e.stream.liveCount = max(e.stream.liveCount-1, 0)
		}
	}
}

// admit dates the samples, applies the limits, and returns the age of the oldest that it lets in.
func (a *adder) admit(samples []telemetry.Sample, update *presence.Update, now int64) (oldest time.Duration) {
	a.outcomes, a.entries = a.outcomes[:0], a.entries[:0]
	maps.DeleteFunc(a.full, func(_ string, until time.Time) bool { return update.At.After(until) })
	length := a.cfg.Window.Milliseconds()

	for i := range samples {
		sample := &samples[i]
		a.outcomes = append(a.outcomes, Stored)
		t := a.track(sample.Stream, update.At)
		if t == nil {
			a.outcomes[i] = TooManyStreams
			continue
		}
		update.Note(&t.presence, string(t.name), sample)
		if sample.Unmeasured {
			a.outcomes[i] = Unmeasured
			continue
		}
		datedAt, restamped := sample.DatedAt()
		deadline := a.deadline(now, update.At.UnixMilli()-sample.Arrived)
		first := t.enter(telemetry.Bounds{Start: datedAt - datedAt%length, Length: length}, now, deadline)
		if _, full := a.full[t.member()]; full {
			a.outcomes[i] = WindowFull
			continue
		}
		e := entry{position: i, stream: t, id: telemetry.SampleID(sample.Timestamp), member: t.member(), deadline: deadline, first: first}
		age := sample.Arrived - sample.Timestamp
		if sample.HasTimestamp() {
			e.mayRepeat = t.repeats.MayRepeat(e.id, restamped, t.window.Start, now, deadline)
		} else {
			if sample.Serial == 0 {
				a.counter++
				sample.Serial = telemetry.SerialID(sample.Arrived, a.counter)
			}
			e.id, age = sample.Serial, 0
		}
		// Closing tells a live sample's window by its id.
		if (e.id < 0 || !restamped) && t.live(a.cfg, age) {
			e.live = t.entry
		} else if t.liveStart == t.window.Start {
			e.besides = t.liveCount
		}
		a.entries = append(a.entries, e)
		oldest = max(oldest, time.Duration(update.At.UnixMilli()-datedAt)*time.Millisecond)
	}
	return oldest
}

// deadline counts from a sample's arrival, so the wait for a group commit does not put off its result.
// After a longer wait it counts from now, because the window's other samples are held up too.
func (a *adder) deadline(now, waited int64) int64 {
	if waited < 0 || waited > min(longestWait.Milliseconds(), a.cfg.ttl()/2) {
		waited = 0
	}
	return now - waited + a.cfg.ttl()
}
