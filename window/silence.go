package window

import (
	"context"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/window/outbox"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// silenceWatch reports streams that stop or come back. A stream is in the heard set while it sends, and
// moves to the silent set when it stops. Add only ever writes to heard, so one that is in both has come back.
type silenceWatch struct {
	*database
	cfg    *Config
	grace  *outageGrace
	events *outbox.List
	// kept is how many of the longest silent were not to be forgotten, and are passed over until all have been seen.
	kept int64
}

const silencePage = 512

func (s *silenceWatch) step(ctx context.Context) error {
	err := s.reportResumed(ctx)
	// A stream is not blamed for time in which its samples could not have reached Redis.
	if err == nil && s.grace.steadyFor() > s.cfg.SilentAfter && s.clock.age() < awayAfter {
		err = s.reportSilent(ctx)
	}
	if err == nil {
		err = s.forgetSilent(ctx)
	}
	return s.quarantineWrongType(ctx, err, s.keys.ofStreams()...)
}

func (s *silenceWatch) reportSilent(ctx context.Context) error {
	now := s.clock.now()
	// The last sample may be up to a step newer than the set says.
	quiet, err := s.oldestUpTo(ctx, s.keys.heard(), now-(s.cfg.SilentAfter+s.cfg.heardStep()).Milliseconds(), 0)
	if err != nil {
		return err
	}
	args, err := s.withEvents(ctx, s.keys.heard(), quiet, telemetry.EventSilent, func(int) int64 { return now })
	if err != nil || len(args) == 0 {
		return err
	}
	moved, err := args.run(ctx, s.rdb, silenceScript, s.keys.heard(), s.keys.silent(), s.keys.events()).Int()
	s.events.Filled.Notify()
	if err == nil && moved > 0 && len(quiet) == silencePage {
		return s.reportSilent(ctx)
	}
	return err
}

func (s *silenceWatch) reportResumed(ctx context.Context) error {
	// The weights keep the score that heard has.
	back, err := s.rdb.ZInterWithScores(ctx, &redis.ZStore{Keys: []string{s.keys.silent(), s.keys.heard()}, Weights: []float64{0, 1}}).Result()
	if err != nil {
		return err
	}
	for page := range slices.Chunk(back, silencePage) {
		lastSeen, err := s.rdb.ZMScore(ctx, s.keys.silent(), memberTexts(page)...).Result()
		if err != nil {
			return err
		}
		before := make([]redis.Z, len(page))
		for i, z := range page {
			before[i] = redis.Z{Member: z.Member, Score: lastSeen[i]}
		}
		args, err := s.withEvents(ctx, s.keys.silent(), before, telemetry.EventResumed, func(i int) int64 { return int64(page[i].Score) })
		if err != nil {
			return err
		}
		if err := args.run(ctx, s.rdb, resumeScript, s.keys.silent(), s.keys.events()).Err(); err != nil {
			return err
		}
		s.events.Filled.Notify()
	}
	return nil
}

// withEvents returns the script arguments for members of set, whose scores are when they were last heard.
func (s *silenceWatch) withEvents(ctx context.Context, set string, members []redis.Z, kind telemetry.EventType, at func(i int) int64) (args arguments, err error) {
	about, err := s.describe(ctx, memberTexts(members))
	if err != nil {
		return nil, err
	}
	for i, z := range members {
		name := telemetry.StreamKey(memberText(z))
		stream, err := name.Stream()
		if err != nil {
			if err := s.parkMember(ctx, set, z, err); err != nil {
				return nil, err
			}
			continue
		}
		event := telemetry.NewStreamEvent(s.cfg.Site, kind, stream, at(i), int64(z.Score))
		event.LastSeen, event.Label = about[i].lastSeen(z.Score), about[i].Label
		args.text(string(name), strconv.FormatInt(int64(z.Score), 10), string(outbox.EventItem(event).Body))
	}
	return args, nil
}

// forgetSilent drops streams that have been silent for long.
func (s *silenceWatch) forgetSilent(ctx context.Context) error {
	gone, err := s.oldestUpTo(ctx, s.keys.silent(), s.clock.now()-forgetAfter.Milliseconds(), s.kept)
	if err != nil || len(gone) == 0 {
		s.kept = 0
		return err
	}
	kept, err := arguments(memberTexts(gone)).run(ctx, s.rdb, forgetScript, s.keys.silent()).Int64()
	s.kept += kept
	return err
}

func (s *silenceWatch) oldestUpTo(ctx context.Context, set string, score, offset int64) ([]redis.Z, error) {
	return s.rdb.ZRangeByScoreWithScores(ctx, set, &redis.ZRangeBy{Min: "-inf", Max: strconv.FormatInt(score, 10), Offset: offset, Count: silencePage}).Result()
}

func memberTexts(zs []redis.Z) []string {
	texts := make([]string, len(zs))
	for i, z := range zs {
		texts[i] = memberText(z)
	}
	return texts
}
