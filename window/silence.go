package window

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"
)

// A stream is in the heard set while it sends, and moves to the silent set when it stops. Add only
// ever writes to heard, so a stream that is in both has come back.

const silencePage = 512

func (s *Store) watchSilence(ctx context.Context) error {
	err := s.reportResumed(ctx)
	// A stream is not blamed for time in which its samples could not have reached Redis.
	if err == nil && s.hold.steadyFor() > s.cfg.SilentAfter && s.clock.age() < awayAfter {
		err = s.reportSilent(ctx)
	}
	if err == nil {
		err = s.forgetSilent(ctx)
	}
	return s.mend(ctx, err, typedKey{s.keys.heard(), "zset"}, typedKey{s.keys.silent(), "zset"},
		typedKey{s.keys.clocks(), "hash"}, typedKey{s.keys.events(), "list"})
}

func (s *Store) reportSilent(ctx context.Context) error {
	now := s.clock.now()
	// The last sample may be up to a step newer than the set says.
	quiet, err := s.oldestUpTo(ctx, s.keys.heard(), now-(s.cfg.SilentAfter+s.cfg.heardStep()).Milliseconds())
	if err != nil {
		return err
	}
	var args arguments
	for _, z := range quiet {
		if err := s.addEvent(ctx, &args, s.keys.heard(), z, EventSilent, now); err != nil {
			return err
		}
	}
	if len(args) == 0 {
		return nil
	}
	moved, err := args.run(ctx, s.rdb, silenceScript, s.keys.heard(), s.keys.silent(), s.keys.events()).Int()
	signal(s.Events.filled)
	if err == nil && moved > 0 && len(quiet) == silencePage {
		return s.reportSilent(ctx)
	}
	return err
}

func (s *Store) reportResumed(ctx context.Context) error {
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
			if err := s.addEvent(ctx, &args, s.keys.silent(), before, EventResumed, int64(z.Score)); err != nil {
				return err
			}
		}
		if err := args.run(ctx, s.rdb, resumeScript, s.keys.silent(), s.keys.events()).Err(); err != nil {
			return err
		}
		signal(s.Events.filled)
	}
	return nil
}

// addEvent adds the script arguments for a member of set, whose score is when it was last heard.
func (s *Store) addEvent(ctx context.Context, args *arguments, set string, z redis.Z, kind EventType, at int64) error {
	name, lastSeen := streamName(memberText(z)), int64(z.Score)
	stream, err := name.stream()
	if err != nil {
		return s.parkMember(ctx, set, z, err)
	}
	event := Event{
		ID:   digest(fmt.Appendf(nil, "%s:%s:%s:%d", escape(s.cfg.Site), kind, name, lastSeen)),
		Type: kind, Site: s.cfg.Site, Time: at,
		DeviceNum: stream.DeviceNum, ChannelNum: stream.ChannelNum, LastSeen: lastSeen,
	}
	args.text(string(name), strconv.FormatInt(lastSeen, 10), marshal(event))
	return nil
}

// forgetSilent drops streams that have been silent for long. Their memory of repeats expires by itself.
func (s *Store) forgetSilent(ctx context.Context) error {
	gone, err := s.oldestUpTo(ctx, s.keys.silent(), s.clock.now()-forgetAfter.Milliseconds())
	if err != nil || len(gone) == 0 {
		return err
	}
	names := memberTexts(gone)
	if err := s.rdb.HDel(ctx, s.keys.clocks(), names...).Err(); err != nil {
		return err
	}
	return s.rdb.ZRem(ctx, s.keys.silent(), names).Err()
}

func (s *Store) oldestUpTo(ctx context.Context, set string, score int64) ([]redis.Z, error) {
	return s.rdb.ZRangeByScoreWithScores(ctx, set, &redis.ZRangeBy{Min: "-inf", Max: strconv.FormatInt(score, 10), Count: silencePage}).Result()
}

func memberTexts(zs []redis.Z) []string {
	texts := make([]string, len(zs))
	for i, z := range zs {
		texts[i] = memberText(z)
	}
	return texts
}
