package window

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"time"

	"github.com/redis/go-redis/v9"
)

// ErrFull means that Redis has reached its memory cap. Nothing is dropped; intake waits for room.
var ErrFull = errors.New("no room in Redis: it has reached maxmemory")

// Add stores samples in one transaction: for each, a key that expires, a field in its stream's hash,
// a deadline for its window unless that has one and, unless it is live, an entry in the window's index.
//
// After an error the samples may or may not be stored: add the same slice again, whole or in parts.
// The outcomes are valid until the next call, and calls must not overlap.
func (s *Store) Add(ctx context.Context, samples []Sample) ([]Outcome, error) {
	if err := s.adder.add(ctx, samples); err != nil {
		s.hold.refuse()
		return nil, err
	}
	if now := time.Now(); len(samples) > 0 && now.Sub(time.UnixMilli(samples[0].Arrived)) > slowCommit {
		s.lastSlowCommit.Store(&now)
	}
	return s.adder.outcomes, nil
}

// slowCommit is how long after its arrival a sample is stored only if intake is falling behind.
// It must be less than the time to get through a full intake queue: longer waits happen in the
// sockets, before a sample has an arrival.
const slowCommit = 120 * time.Millisecond

func (s *Store) intakeBehind() bool {
	last := s.lastSlowCommit.Load()
	return last != nil && time.Since(*last) < slowCommit
}

// adder is the state of Add.
type adder struct {
	*Store
	tracker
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
	id       sampleID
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

func (a *adder) init(s *Store) {
	*a = adder{Store: s, counter: rand.Uint32(), full: map[string]time.Time{}}
	a.streams = map[Stream]*tracked{}
}

func (a *adder) add(ctx context.Context, samples []Sample) error {
	server := a.server.Load()
	if server == nil {
		return errNotOpen
	}
	if err := server.Usable(); err != nil {
		return err
	}
	defer func() { clear(a.entries) }()

	presence := presence{at: time.Now(), now: a.clock.now()}
	deadline := presence.now + a.cfg.ttl()
	oldest := a.admit(samples, &presence, deadline)
	if err := a.markReported(ctx, samples); err != nil {
		a.undo(&presence)
		return fmt.Errorf("look up repeats: %w", err)
	}

	tx := a.rdb.TxPipeline()
	opened := a.queue(ctx, tx, samples, deadline)
	presence.queue(ctx, tx, a.keys)
	if commands, err := tx.Exec(ctx); err != nil {
		a.undo(&presence)
		return a.explain(ctx, err, commands)
	}
	a.hold.stored(oldest)
	if begun := a.readReplies(presence.at); len(begun) > 0 && int64(len(begun)) > opened.Val() {
		return a.distrust(ctx, begun, deadline)
	}
	return nil
}

// undo keeps a failed commit from counting toward a limit, and from seeming to have told Redis anything.
func (a *adder) undo(presence *presence) {
	presence.undo()
	for i := range a.entries {
		if e := &a.entries[i]; e.live != "" {
			e.stream.liveCount = max(e.stream.liveCount-1, 0)
		}
	}
}

// admit dates the samples, applies the limits, and returns the age of the oldest that it lets in.
func (a *adder) admit(samples []Sample, presence *presence, deadline int64) (oldest time.Duration) {
	a.outcomes, a.entries = a.outcomes[:0], a.entries[:0]
	maps.DeleteFunc(a.full, func(_ string, until time.Time) bool { return presence.at.After(until) })
	length := a.cfg.Window.Milliseconds()

	for i := range samples {
		sample := &samples[i]
		a.outcomes = append(a.outcomes, Stored)
		t := a.track(sample.Stream, presence.at)
		if t == nil {
			a.outcomes[i] = TooManyStreams
			continue
		}
		presence.note(t, sample, a.cfg.heardStep())
		if sample.Unmeasured {
			a.outcomes[i] = Unmeasured
			continue
		}
		datedAt, restamped := sample.DatedAt()
		first := t.enter(bounds{datedAt - datedAt%length, length}, presence.now, deadline)
		if _, full := a.full[t.member()]; full {
			a.outcomes[i] = WindowFull
			continue
		}
		e := entry{position: i, stream: t, id: sampleID(sample.Timestamp), member: t.member(), first: first}
		age := sample.Arrived - sample.Timestamp
		if sample.Timestamp >= clockSetAfter {
			e.mayRepeat = t.mayRepeat(e.id, restamped, presence.now, deadline)
		} else {
			if sample.serial == 0 {
				a.counter++
				sample.serial = serialID(sample.Arrived, a.counter)
			}
			e.id, age = sample.serial, 0
		}
		if t.live(&a.cfg, age) {
			e.live = t.entry
		} else if t.liveStart == t.window.start {
			e.besides = t.liveCount
		}
		a.entries = append(a.entries, e)
		oldest = max(oldest, time.Duration(presence.at.UnixMilli()-datedAt)*time.Millisecond)
	}
	return oldest
}

// markReported finds the samples that a result already holds, so that a replay is counted as such
// and opens no window. Closing checks again, under the stream's lock, and has the last word.
func (a *adder) markReported(ctx context.Context, samples []Sample) error {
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
			keys = append(keys, a.keys.recent(e.stream.name), a.keys.past(e.stream.name))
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
		// A damaged memory reads as empty here. Closing parks it.
		m, _ := unpackRecent(values[2*i])
		_ = m.unpackPast(values[2*i+1])
		t.learn(&m, samples[suspects[t][0].position].Arrived)
		for _, e := range suspects[t] {
			if len(m.unreported([]sampleID{e.id})) == 0 {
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
