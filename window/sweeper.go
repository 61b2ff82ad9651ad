package window

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// sweeperPatience is how long after its deadline a window waits for its expiry event.
const sweeperPatience = time.Second

// sweeper makes Redis send expiry events on time. Left alone, Redis notices an expired key only
// when it happens to sample it, which among many keys takes up to a minute.
type sweeper struct{ *Store }

func (s *sweeper) step(ctx context.Context) error {
	if err := s.syncClock(ctx); err != nil {
		return err
	}
	// The clock may have been set back during an outage, or be the reason for this unsteady spell.
	if s.hold.sinceChange() < backlogWait {
		return s.pullInDeadlines(ctx)
	}
	return nil
}

// touch reads the first keys that are due, which makes Redis expire them.
func (s *sweeper) touch(ctx context.Context) error {
	for keys := range slices.Chunk(s.firsts.take(s.clock.now(), s.cfg.ttl()), duePage) {
		if err := s.rdb.Exists(ctx, keys...).Err(); err != nil {
			return err
		}
	}
	return nil
}

// pullInDeadlines keeps windows from waiting for a clock that was set back.
func (s *sweeper) pullInDeadlines(ctx context.Context) error {
	now, slack := s.clock.now(), awayAfter.Milliseconds()
	for offset, more := 0, true; more; {
		var windows []dueWindow
		var err error
		if windows, more, err = s.dueBetween(ctx, now+s.cfg.ttl()+slack, math.MaxInt64, offset); err != nil {
			return err
		}
		var pulled []redis.Z
		for _, w := range windows {
			if latest := now + w.length + s.cfg.Grace.Milliseconds(); w.deadline > latest+slack {
				pulled = append(pulled, redis.Z{Score: float64(latest), Member: w.entry})
			} else {
				offset++
			}
		}
		if len(pulled) > 0 {
			err := s.rdb.ZAddArgs(ctx, s.keys.due(), redis.ZAddArgs{XX: true, LT: true, Members: pulled}).Err()
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// dueWindow is an open window and its deadline in Redis's time.
type dueWindow struct {
	bounds
	stream streamName
	// entry is its name in the due set: the member, perhaps with liveSuffix.
	member, entry string
	deadline      int64
}

const duePage = 512

// dueBetween returns a page of the windows with a deadline in a closed range, earliest first.
func (s *Store) dueBetween(ctx context.Context, from, until int64, offset int) (windows []dueWindow, more bool, err error) {
	page, err := s.rdb.ZRangeByScoreWithScores(ctx, s.keys.due(), &redis.ZRangeBy{
		Min: strconv.FormatInt(from, 10), Max: strconv.FormatInt(until, 10), Offset: int64(offset), Count: duePage,
	}).Result()
	if err != nil {
		return nil, false, s.mend(ctx, err, typedKey{s.keys.due(), "zset"})
	}
	windows = make([]dueWindow, 0, len(page))
	for _, z := range page {
		w := dueWindow{entry: memberText(z), deadline: int64(z.Score)}
		w.member = strings.TrimSuffix(w.entry, liveSuffix)
		if w.stream, w.bounds, err = parseMember(w.member); err == nil {
			windows = append(windows, w)
		} else if err := s.parkMember(ctx, s.keys.due(), z, err); err != nil {
			return nil, false, err
		}
	}
	return windows, len(page) == duePage, nil
}
