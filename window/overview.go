package window

import (
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/window/internal/dating"
	"github.com/streamgauge/streamgauge/window/internal/dedup"
	"github.com/streamgauge/streamgauge/window/outbox"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Counts is the size of a namespace, over all its gateways.
type Counts struct {
	// Streams includes the silent ones.
	Streams, SilentStreams int64
	OpenWindows            int64
	// Overdue is how far the longest-waiting open window is past its deadline, or 0.
	Overdue time.Duration
	// Results and Events describe the two lists.
	Results, Events outbox.Stats
	// OldestResult is the age of the first result on the list, or 0.
	OldestResult time.Duration
}

// Counts asks Redis.
func (s *Store) Counts(ctx context.Context) (c Counts, err error) {
	reads := s.db.rdb.Pipeline()
	heard, silent, open := reads.ZCard(ctx, s.db.keys.heard()), reads.ZCard(ctx, s.db.keys.silent()), reads.ZCard(ctx, s.db.keys.due())
	first := reads.ZRangeWithScores(ctx, s.db.keys.due(), 0, 0)
	if _, err := reads.Exec(ctx); err != nil {
		return c, err
	}
	c = Counts{Streams: heard.Val() + silent.Val(), SilentStreams: silent.Val(), OpenWindows: open.Val()}
	for _, window := range first.Val() {
		c.Overdue = s.Age(int64(window.Score))
	}
	if c.Results, err = s.Results.Stats(ctx); err == nil {
		c.Events, err = s.Events.Stats(ctx)
	}
	c.OldestResult = s.Age(c.Results.Oldest)
	return c, err
}

// Age is the time since a moment in epoch ms, by Redis's clock. It is 0 for a time of 0, or one yet to come.
func (s *Store) Age(made int64) time.Duration {
	if made <= 0 {
		return 0
	}
	return time.Duration(max(0, s.db.clock.now()-made)) * time.Millisecond
}

// ClosesWithin reports whether any window is due within a time from now, or overdue.
func (s *Store) ClosesWithin(ctx context.Context, d time.Duration) (bool, error) {
	n, err := s.db.rdb.ZCount(ctx, s.db.keys.due(), "-inf", strconv.FormatInt(s.db.clock.now()+d.Milliseconds(), 10)).Result()
	return n > 0, err
}

// Heartbeat describes the site now. backlog is the results that wait outside the list.
func (s *Store) Heartbeat(ctx context.Context, backlog int64) (telemetry.Event, error) {
	counts, err := s.Counts(ctx)
	state := telemetry.Heartbeat{Streams: counts.Streams, SilentStreams: counts.SilentStreams, Backlog: counts.Results.Items + backlog}
	return telemetry.NewHeartbeat(s.cfg.Site, s.db.clock.now(), state), err
}

// StreamState is what the site knows of one stream. Times are epoch ms.
type StreamState struct {
	telemetry.Stream
	Name   string `json:"name"`
	UnitID string `json:"unitId"`
	Listed bool   `json:"listed"`
	Silent bool   `json:"silent"`
	// LastSeen is when it last sent a measured sample, up to a sixth of Config.SilentAfter too early. It is 0 for a listed stream that never has.
	LastSeen int64 `json:"lastSeen"`
	// ClockOffset is the device's timestamp minus the time of arrival, in ms, to within a second.
	// It is null for a device that sends no timestamp.
	ClockOffset *int64 `json:"clockOffsetMs"`
	// ClockFault is empty unless its samples are corrected or dated on arrival, for what is wrong with its clock.
	ClockFault telemetry.ClockFault `json:"clockFault"`
	// Recent is the mean lostRate of the windows that were reported last, in that order. LastWindowEnd is the
	// end of the last of them, and RecentMean the mean of all their samples, or 0.
	Recent        []float32 `json:"recent"`
	LastWindowEnd int64     `json:"lastWindowEnd"`
	RecentMean    float64   `json:"recentMean"`
	// Stale is set if its next sample is overdue, though it is not silent yet. That lasts while samples cannot reach the gateway.
	Stale bool `json:"stale"`
}

// Streams returns every known stream, in no order.
func (s *Store) Streams(ctx context.Context) ([]StreamState, error) {
	var states []StreamState
	seen := map[string]bool{}
	// Heard comes first, so that a stream that has just come back is not listed as silent.
	for _, set := range []string{s.db.keys.heard(), s.db.keys.silent()} {
		members, err := s.db.rdb.ZRangeWithScores(ctx, set, 0, -1).Result()
		if err != nil {
			return nil, err
		}
		members = slices.DeleteFunc(members, func(z redis.Z) bool { return seen[memberText(z)] })
		states = slices.Grow(states, len(members))
		for page := range slices.Chunk(members, silencePage) {
			if states, err = s.appendStates(ctx, states, page, set == s.db.keys.silent()); err != nil {
				return nil, err
			}
			for _, z := range page {
				seen[memberText(z)] = true
			}
		}
	}
	return states, nil
}

func (state *StreamState) summarise(trend []dedup.Point) {
	var sum, samples int64
	state.Recent = make([]float32, len(trend))
	for i, p := range trend {
		state.Recent[i], state.LastWindowEnd, sum, samples = float32(p.Mean)/100, p.Start+p.Length, sum+p.Mean*p.Samples, samples+p.Samples
	}
	state.RecentMean = math.Round(float64(sum)/float64(max(samples, 1))) / 100
}

func (s *Store) appendStates(ctx context.Context, states []StreamState, page []redis.Z, silent bool) ([]StreamState, error) {
	names, keys := memberTexts(page), make([]string, len(page))
	for i, name := range names {
		keys[i] = s.db.keys.summary(telemetry.StreamKey(name))
	}
	summaries, err := getAll(ctx, s.db.rdb, keys)
	if err != nil {
		return nil, err
	}
	clocks, err := s.db.rdb.HMGet(ctx, s.db.keys.clocks(), names...).Result()
	if err != nil {
		return nil, err
	}
	records, err := s.db.rdb.HMGet(ctx, s.db.keys.dating(), names...).Result()
	if err != nil {
		return nil, err
	}
	about, err := s.db.describe(ctx, names)
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		stream, err := telemetry.StreamKey(name).Stream()
		if err != nil {
			continue // The watch for silence parks it.
		}
		state := StreamState{Stream: stream, Name: about[i].Name, UnitID: about[i].UnitID, Listed: about[i].listed, Silent: silent, LastSeen: about[i].lastSeen(page[i].Score)}
		state.Stale = !silent && s.Age(int64(page[i].Score)) > s.cfg.StaleAfter()
		state.summarise(dedup.Trend(summaries[i]))
		if text, _ := records[i].(string); s.cfg.Timestamps == telemetry.AutoTimestamps {
			record := dating.Unpack(text)
			state.ClockFault = record.Fault()
		}
		text, _ := clocks[i].(string)
		if offset, err := strconv.ParseInt(text, 10, 64); err == nil {
			if state.ClockOffset = &offset; !(&telemetry.Sample{Timestamp: state.LastSeen + offset}).HasTimestamp() {
				state.ClockFault = telemetry.ClockUnset
			}
		}
		states = append(states, state)
	}
	return states, nil
}
