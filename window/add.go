package window

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/window/internal/dedup"
	"github.com/streamgauge/streamgauge/window/internal/presence"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// ErrFull means that Redis has reached its memory cap. Nothing is dropped; intake waits for room.
var ErrFull = errors.New("no room in Redis: it has reached maxmemory")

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

// Add stores samples in one transaction: for each, a key that expires, a field in its stream's hash,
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

	// streams holds those that were active within the past hour, as of pruned.
	streams map[telemetry.Stream]*tracked
	pruned  time.Time
	// counter starts at random, so that two gateways' serials differ.
	counter uint32
	// full holds the windows that have reached MaxWindowSamples, until they have surely closed.
	full map[string]time.Time

	outcomes []Outcome
	entries  []entry
}

// entry is a sample on its way into Redis.
type entry struct {
	position int
	stream   *tracked
	id       telemetry.SampleID
	member   string
	// live is the window's live entry in the due set, or empty if the sample goes in the index.
	// Then besides is how many live samples the window has.
	live             string
	besides          int
	first, mayRepeat bool

	key, field, value, lostRate string
	set                         *redis.BoolCmd
	// appended is set on the last of a run of samples that share an APPEND, and run is its bytes.
	appended *redis.IntCmd
	run      int64
}

func (a *adder) add(ctx context.Context, samples []telemetry.Sample) error {
	if err := a.server.usable(); err != nil {
		return err
	}
	defer func() { clear(a.entries) }()

	now, update := a.clock.now(), presence.Update{At: a.cfg.Now(), Step: a.cfg.heardStep()}
	deadline := now + a.cfg.ttl()
	oldest := a.admit(samples, &update, now, deadline)
	if err := a.markReported(ctx, samples); err != nil {
		a.undo(&update)
		return fmt.Errorf("look up repeats: %w", err)
	}

	tx := a.rdb.TxPipeline()
	opened := a.queue(ctx, tx, samples, deadline)
	a.queuePresence(ctx, tx, &update, now)
	if commands, err := tx.Exec(ctx); err != nil {
		a.undo(&update)
		return a.classifyError(ctx, err, commands)
	}
	a.grace.stored(oldest)
	if begun := a.readReplies(update.At); len(begun) > 0 && int64(len(begun)) > opened.Val() {
		return a.markIndexIncomplete(ctx, begun, deadline)
	}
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
func (a *adder) admit(samples []telemetry.Sample, update *presence.Update, now, deadline int64) (oldest time.Duration) {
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
		first := t.enter(telemetry.Bounds{Start: datedAt - datedAt%length, Length: length}, now, deadline)
		if _, full := a.full[t.member()]; full {
			a.outcomes[i] = WindowFull
			continue
		}
		e := entry{position: i, stream: t, id: telemetry.SampleID(sample.Timestamp), member: t.member(), first: first}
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
		if t.live(a.cfg, age) {
			e.live = t.entry
		} else if t.liveStart == t.window.Start {
			e.besides = t.liveCount
		}
		a.entries = append(a.entries, e)
		oldest = max(oldest, time.Duration(update.At.UnixMilli()-datedAt)*time.Millisecond)
	}
	return oldest
}

// markReported finds the samples that a result already holds, so that a replay is counted as such
// and opens no window. Closing checks again, under the stream's lock, and has the last word.
func (a *adder) markReported(ctx context.Context, samples []telemetry.Sample) error {
	var keys []string
	var suspects map[*tracked][]*entry
	var order []*tracked
	for i := range a.entries {
		e := &a.entries[i]
		if !e.mayRepeat {
			continue
		}
		if suspects == nil {
			suspects = map[*tracked][]*entry{}
		}
		if suspects[e.stream] == nil {
			order = append(order, e.stream)
			keys = append(keys, a.keys.historyHead(e.stream.name), a.keys.historyArchive(e.stream.name))
		}
		suspects[e.stream] = append(suspects[e.stream], e)
	}
	if len(keys) == 0 {
		return nil
	}
	values, err := getAll(ctx, a.rdb, keys)
	if err != nil {
		return err
	}
	for i, t := range order {
		// A damaged history reads as empty here. Closing parks it.
		history, _ := dedup.UnpackHead(values[2*i])
		_ = history.UnpackArchive(values[2*i+1])
		t.repeats.Learn(&history, samples[suspects[t][0].position].Arrived)
		for _, e := range suspects[t] {
			if len(history.Unreported([]telemetry.SampleID{e.id})) == 0 {
				a.outcomes[e.position] = Duplicate
			}
		}
	}
	return nil
}

// getAll reads string keys. One that is missing or of another type reads as empty.
func getAll(ctx context.Context, rdb redis.UniversalClient, keys []string) ([]string, error) {
	values, err := rdb.MGet(ctx, keys...).Result()
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i], _ = value.(string)
	}
	return texts, err
}
