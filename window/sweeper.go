package window

import (
	"context"
	"math"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

// sweeperPatience is how long after its deadline a window waits for its expiry event.
const sweeperPatience = time.Second

// sweeper makes Redis send expiry events on time. Left alone, Redis notices an expired key only
// when it happens to sample it, which among many keys takes up to a minute.
type sweeper struct {
	*Store
	// touched is the time up to which due windows have been touched.
	touched int64
}

func (s *sweeper) step(ctx context.Context) error {
	if err := s.syncClock(ctx); err != nil {
		return err
	}
	// The clock may have been set back during an outage, or be the reason for this unsteady spell.
	if s.hold.sinceChange() < backlogWait {
		if err := s.pullInDeadlines(ctx); err != nil {
			return err
		}
	}
	// A key expires once its time has passed, not at it. Older windows need no event any more.
	until := s.clock.now() - 1
	from := max(s.touched+1, until-sweeperPatience.Milliseconds())
	s.touched = until
	return s.touch(ctx, from, until)
}

// touch reads the first key of each window with a deadline in a range, which makes Redis expire it.
func (s *sweeper) touch(ctx context.Context, from, until int64) error {
	for offset := 0; ; offset += duePage {
		windows, more, err := s.dueBetween(ctx, from, until, offset)
		if err != nil || len(windows) == 0 {
			return err
		}
		reads := s.rdb.Pipeline()
		firsts := make([]*redis.StringCmd, len(windows))
		for i, w := range windows {
			firsts[i] = reads.GetRange(ctx, s.keys.index(w.member), 0, idSize-1)
		}
		// A damaged index is left for closing to mend.
		if _, err := reads.Exec(ctx); err != nil && !isWrongType(err) {
			return err
		}
		keys := []string{s.keys.due()}
		for i, w := range windows {
			for _, id := range parseIndex(firsts[i].Val()) {
				key, _ := s.keys.sample(w.stream, id)
				keys = append(keys, key)
			}
		}
		if err := s.rdb.Exists(ctx, keys...).Err(); err != nil || !more {
			return err
		}
	}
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
				pulled = append(pulled, redis.Z{Score: float64(latest), Member: w.member})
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
	stream   streamName
	member   string
	deadline int64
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
		w := dueWindow{member: memberText(z), deadline: int64(z.Score)}
		if w.stream, w.bounds, err = parseMember(w.member); err == nil {
			windows = append(windows, w)
		} else if err := s.parkMember(ctx, s.keys.due(), z, err); err != nil {
			return nil, false, err
		}
	}
	return windows, len(page) == duePage, nil
}
