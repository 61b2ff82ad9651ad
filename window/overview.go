package window

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

// Counts is the size of a namespace, over all its gateways.
type Counts struct {
	// Streams includes the silent ones.
	Streams, SilentStreams int64
	OpenWindows            int64
	// Results and Events are the lengths of the two lists.
	Results, Events int64
	// OldestResult is the age of the first result on the list, or 0.
	OldestResult time.Duration
}

// Counts asks Redis once.
func (s *Store) Counts(ctx context.Context) (Counts, error) {
	reads := s.rdb.Pipeline()
	heard, silent, open := reads.ZCard(ctx, s.keys.heard()), reads.ZCard(ctx, s.keys.silent()), reads.ZCard(ctx, s.keys.due())
	results, events := reads.LLen(ctx, s.keys.results()), reads.LLen(ctx, s.keys.events())
	first := reads.LIndex(ctx, s.keys.results(), 0)
	if _, err := reads.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) {
		return Counts{}, err
	}
	counts := Counts{
		Streams: heard.Val() + silent.Val(), SilentStreams: silent.Val(),
		OpenWindows: open.Val(), Results: results.Val(), Events: events.Val(),
	}
	var oldest Result
	if json.Unmarshal([]byte(first.Val()), &oldest) == nil && oldest.CreateTime > 0 {
		counts.OldestResult = time.Duration(max(0, s.clock.now()-oldest.CreateTime)) * time.Millisecond
	}
	return counts, nil
}

// Heartbeat describes the site now. backlog is the results that wait outside the list.
func (s *Store) Heartbeat(ctx context.Context, backlog int64) (Event, error) {
	counts, err := s.Counts(ctx)
	now := s.clock.now()
	return Event{
		ID:   digest(fmt.Appendf(nil, "%s:%s:%d", escape(s.cfg.Site), EventHeartbeat, now)),
		Type: EventHeartbeat, Site: s.cfg.Site, Time: now,
		Heartbeat: &Heartbeat{Streams: counts.Streams, SilentStreams: counts.SilentStreams, Backlog: counts.Results + backlog},
	}, err
}

// StreamState is what the site knows of one stream. Times are epoch ms.
type StreamState struct {
	Stream
	Silent bool `json:"silent"`
	// LastSeen is when it last sent a measured sample, up to a sixth of Config.SilentAfter too early.
	LastSeen int64 `json:"lastSeen"`
	// ClockOffset is the device's timestamp minus the time of arrival, in ms, to within a second.
	// It is null for a device that sends no timestamp.
	ClockOffset *int64 `json:"clockOffsetMs"`
	// Recent is the mean lostRate of its latest windows, oldest first, and LastWindowEnd is where they end.
	Recent        []float32 `json:"recent"`
	LastWindowEnd int64     `json:"lastWindowEnd"`
}

// Streams returns every known stream, in no order.
func (s *Store) Streams(ctx context.Context) ([]StreamState, error) {
	var states []StreamState
	seen := map[string]bool{}
	// Heard comes first, so that a stream that has just come back is not listed as silent.
	for _, set := range []string{s.keys.heard(), s.keys.silent()} {
		members, err := s.rdb.ZRangeWithScores(ctx, set, 0, -1).Result()
		if err != nil {
			return nil, err
		}
		members = slices.DeleteFunc(members, func(z redis.Z) bool { return seen[memberText(z)] })
		states = slices.Grow(states, len(members))
		for page := range slices.Chunk(members, silencePage) {
			if states, err = s.appendStates(ctx, states, page, set == s.keys.silent()); err != nil {
				return nil, err
			}
			for _, z := range page {
				seen[memberText(z)] = true
			}
		}
	}
	return states, nil
}

func (s *Store) appendStates(ctx context.Context, states []StreamState, page []redis.Z, silent bool) ([]StreamState, error) {
	names, keys := memberTexts(page), make([]string, len(page))
	for i, name := range names {
		keys[i] = s.keys.recent(streamName(name))
	}
	recents, err := getAll(ctx, s.rdb, keys)
	if err != nil {
		return nil, err
	}
	clocks, err := s.rdb.HMGet(ctx, s.keys.clocks(), names...).Result()
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		stream, err := streamName(name).stream()
		if err != nil {
			continue // The watch for silence parks it.
		}
		m := unseal(recents[i]).head() // A damaged one reads as empty. Closing parks it.
		state := StreamState{Stream: stream, Silent: silent, LastSeen: int64(page[i].Score), LastWindowEnd: m.trendEnd}
		state.Recent = make([]float32, len(m.trend))
		for j, hundredths := range m.trend {
			state.Recent[j] = float32(hundredths) / 100
		}
		text, _ := clocks[i].(string)
		if offset, err := strconv.ParseInt(text, 10, 64); err == nil {
			state.ClockOffset = &offset
		}
		states = append(states, state)
	}
	return states, nil
}
