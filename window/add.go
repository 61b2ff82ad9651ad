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
	// TooManyDeviceStreams is the same for Config.MaxDeviceStreams.
	TooManyDeviceStreams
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
	dater    *dater
	poll     *poll

	// streams holds those that were recently active, as of pruned.
	streams    map[telemetry.Stream]*tracked
	pruned     time.Time
	unmeasured unmeasuredStreams
	// counter starts at random, so that two gateways' serials differ.
	counter uint32
	// full holds the windows that have reached MaxWindowSamples, until they have surely closed.
	full map[string]time.Time

	// owners and outcomes go with the samples in hand.
	owners   []*tracked
	outcomes []Outcome
	entries  []entry
	commit   groupCommit
	usage    usage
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
	live                        string
	besides                     int
	first, mayRepeat, restamped bool
}

func (a *adder) add(ctx context.Context, samples []telemetry.Sample) error {
	if err := a.server.usable(); err != nil {
		return err
	}
	defer func() { clear(a.entries); clear(a.owners) }()
	a.entries = a.entries[:0]
	if err := a.admit(ctx, samples, a.cfg.Now()); err != nil {
		return err
	}
	a.poll.count(samples, a.owners, a.streams, a.cfg.Now())
	a.dater.Troubled = a.grace.troubled().UnixMilli()
	// Gateways that hear the same samples change the same records, and the second then finds little left to change.
	const tries = 4
	err := errRedated
	for try := 0; try < tries && errors.Is(err, errRedated); try++ {
		err = a.try(ctx, samples)
	}
	return err
}

func (a *adder) try(ctx context.Context, samples []telemetry.Sample) error {
	if err := a.dater.refresh(ctx, a.streams, a.owners); err != nil {
		return a.classifyError(ctx, err)
	}
	now, update := a.clock.now(), presence.Update{At: a.cfg.Now(), Step: a.cfg.heardStep()}
	oldest := a.enter(samples, &update, now)
	err := a.markReported(ctx, samples)
	if err == nil {
		err = a.store(ctx, samples, &update, now)
	}
	a.dater.finish(err == nil)
	if err != nil {
		a.undo(&update)
		return err
	}
	a.grace.stored(oldest)
	a.pacer.noteCommit()
	var backlog int64
	for i := range a.entries {
		if s := &samples[a.entries[i].position]; IsBacklog(s.Date, s.Arrived) {
			backlog++
		}
	}
	a.noteUsage(int64(len(a.entries))-backlog, backlog)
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

// enter dates the samples and makes their entries, and returns the age of the oldest.
func (a *adder) enter(samples []telemetry.Sample, update *presence.Update, now int64) (oldest time.Duration) {
	a.outcomes, a.entries = a.outcomes[:0], a.entries[:0]
	maps.DeleteFunc(a.full, func(_ string, until time.Time) bool { return update.At.After(until) })
	for i, t := range a.owners {
		sample, outcome := &samples[i], Unmeasured
		switch {
		case t.admission == deviceFull:
			outcome = TooManyDeviceStreams
		case t.admission != admitted:
			outcome = TooManyStreams
		case !sample.Unmeasured:
			update.Note(&t.presence, string(t.name), sample)
			e := entry{position: i, stream: t, deadline: a.deadline(now, update.At.UnixMilli()-sample.Arrived)}
			if outcome = a.place(&e, sample, now); outcome == Stored {
				a.entries = append(a.entries, e)
				oldest = max(oldest, time.Duration(update.At.UnixMilli()+a.dater.Skew-sample.Date)*time.Millisecond)
			}
		}
		if t.admission == admitted {
			a.unmeasured.note(t, !sample.Unmeasured, update.At, a.cfg)
		}
		a.outcomes = append(a.outcomes, outcome)
	}
	return oldest
}

// place gives an entry its id and its window.
func (a *adder) place(e *entry, sample *telemetry.Sample, now int64) Outcome {
	t, length := e.stream, a.cfg.Window.Milliseconds()
	verdict := a.dater.date(t, sample)
	e.id, sample.Date = telemetry.SampleID(verdict.ID), verdict.Date
	if verdict.ID == 0 {
		if sample.Serial == 0 {
			a.counter++
			sample.Serial = telemetry.SerialID(verdict.Date, a.counter)
		}
		e.id = sample.Serial
		sample.Date, _ = e.id.Serial()
	}
	e.restamped = verdict.ID != sample.Timestamp || verdict.ID != sample.Date
	e.first = t.enter(telemetry.Bounds{Start: sample.Date - sample.Date%length, Length: length}, now, e.deadline)
	e.member = t.member()
	if _, full := a.full[e.member]; full {
		return WindowFull
	}
	if e.id > 0 {
		e.mayRepeat = t.repeats.MayRepeat(e.id, verdict.ID > sample.Date, t.window.Start, now, e.deadline)
	}
	// Closing tells a live sample's window by its id.
	if (e.id < 0 || verdict.ID == sample.Date) && t.live(a.cfg, sample.Arrived+a.dater.Skew-sample.Date) {
		e.live = t.entry
	} else if t.liveStart == t.window.Start {
		e.besides = t.liveCount
	}
	return Stored
}

// deadline counts from a sample's arrival, so the wait for a group commit does not put off its result.
// After a longer wait it counts from now, because the window's other samples are held up too.
func (a *adder) deadline(now, waited int64) int64 {
	if waited < 0 || waited > min(longestWait.Milliseconds(), a.cfg.ttl()/2) {
		waited = 0
	}
	return now - waited + a.cfg.ttl()
}
