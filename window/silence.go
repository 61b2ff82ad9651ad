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
	return s.quarantineWrongType(ctx, err, typedKey{s.keys.heard(), "zset"}, typedKey{s.keys.silent(), "zset"},
		typedKey{s.keys.clocks(), "hash"}, typedKey{s.keys.dating(), "hash"}, typedKey{s.keys.events(), "list"})
}

func (s *silenceWatch) reportSilent(ctx context.Context) error {
	now := s.clock.now()
	// The last sample may be up to a step newer than the set says.
	quiet, err := s.oldestUpTo(ctx, s.keys.heard(), now-(s.cfg.SilentAfter+s.cfg.heardStep()).Milliseconds())
	if err != nil {
		return err
	}
	var args arguments
	for _, z := range quiet {
		if err := s.addEvent(ctx, &args, s.keys.heard(), z, telemetry.EventSilent, now); err != nil {
			return err
		}
	}
	if len(args) == 0 {
		return nil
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
		var args arguments
		for i, z := range page {
			before := redis.Z{Member: z.Member, Score: lastSeen[i]}
			if err := s.addEvent(ctx, &args, s.keys.silent(), before, telemetry.EventResumed, int64(z.Score)); err != nil {
				return err
			}
		}
		if err := args.run(ctx, s.rdb, resumeScript, s.keys.silent(), s.keys.events()).Err(); err != nil {
			return err
		}
		s.events.Filled.Notify()
	}
	return nil
}

// addEvent adds the script arguments for a member of set, whose score is when it was last heard.
func (s *silenceWatch) addEvent(ctx context.Context, args *arguments, set string, z redis.Z, kind telemetry.EventType, at int64) error {
	name, lastSeen := telemetry.StreamKey(memberText(z)), int64(z.Score)
	stream, err := name.Stream()
	if err != nil {
		return s.parkMember(ctx, set, z, err)
	}
	event := telemetry.NewStreamEvent(s.cfg.Site, kind, stream, at, lastSeen)
	args.text(string(name), strconv.FormatInt(lastSeen, 10), string(outbox.EventItem(event).Body))
	return nil
}

// forgetSilent drops streams that have been silent for long.
func (s *silenceWatch) forgetSilent(ctx context.Context) error {
	gone, err := s.oldestUpTo(ctx, s.keys.silent(), s.clock.now()-forgetAfter.Milliseconds())
	if err != nil || len(gone) == 0 {
		return err
	}
	return arguments(memberTexts(gone)).run(ctx, s.rdb, forgetScript, s.keys.silent()).Err()
}

func (s *silenceWatch) oldestUpTo(ctx context.Context, set string, score int64) ([]redis.Z, error) {
	return s.rdb.ZRangeByScoreWithScores(ctx, set, &redis.ZRangeBy{Min: "-inf", Max: strconv.FormatInt(score, 10), Count: silencePage}).Result()
}

func memberTexts(zs []redis.Z) []string {
	texts := make([]string, len(zs))
	for i, z := range zs {
		texts[i] = memberText(z)
	}
	return texts
}
