package window

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/window/internal/dating"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// errRedated means that a commit was refused, because another gateway has changed a dating record that it changes.
var errRedated = errors.New("another gateway keeps changing how a stream is dated")

// changesKept is how long Redis lists a change to a dating record.
const changesKept = time.Minute

// dater runs package dating on a commit's samples, and keeps the streams' records equal to those in Redis.
// A commit that changes a record holds only if no other gateway has, so that no two give a sample different ids.
type dater struct {
	*database
	cfg *Config
	dating.Gateway
	// read is when the list of changes was last read, in Redis's time.
	read int64
	// before holds the clocks that the commit in hand has used, as they were.
	before []savedClock
}

type savedClock struct {
	stream *tracked
	clock  dating.Clock
}

func (t *tracked) loadClock(text string) {
	if t.stale = false; text != t.storedClock {
		t.storedClock = text
		t.clock.Load(dating.Unpack(text))
	}
}

// refresh reads the owners' records that may have changed.
func (d *dater) refresh(ctx context.Context, streams map[telemetry.Stream]*tracked, owners []*tracked) error {
	if d.cfg.Timestamps != telemetry.AutoTimestamps {
		return nil
	}
	if err := d.readChanges(ctx, streams); err != nil {
		return err
	}
	var stale []*tracked
	var names []string
	for _, t := range owners {
		if t.stale {
			t.stale, stale, names = false, append(stale, t), append(names, string(t.name))
		}
	}
	if len(stale) == 0 {
		return nil
	}
	records, err := d.rdb.HMGet(ctx, d.keys.dating(), names...).Result()
	for i, t := range stale {
		if t.stale = true; err == nil {
			text, _ := records[i].(string)
			t.loadClock(text)
		}
	}
	return err
}

// readChanges marks, once a second, the streams whose record any gateway has changed.
func (d *dater) readChanges(ctx context.Context, streams map[telemetry.Stream]*tracked) error {
	now := d.clock.now()
	since := time.Duration(now-d.read) * time.Millisecond
	switch {
	case d.read == 0:
	case since < 0 || since > changesKept/2:
		for _, t := range streams {
			t.stale = true
		}
	case since < time.Second:
		return nil
	default:
		changed, err := d.rdb.ZRangeByScore(ctx, d.keys.redated(), &redis.ZRangeBy{Min: strconv.FormatInt(d.read-longestWait.Milliseconds(), 10), Max: "inf"}).Result()
		if err != nil {
			return err
		}
		for _, name := range changed {
			if stream, _ := telemetry.StreamKey(name).Stream(); streams[stream] != nil {
				streams[stream].stale = true
			}
		}
	}
	d.read = now
	return nil
}

func (d *dater) date(t *tracked, s *telemetry.Sample) dating.Verdict {
	switch d.cfg.Timestamps {
	case telemetry.DeviceTimestamps:
		return dating.Believe(s.Timestamp, s.Arrived)
	case telemetry.ArrivalTimestamps:
		return dating.Verdict{Date: s.Arrived}
	}
	if !t.saved {
		t.saved, d.before = true, append(d.before, savedClock{t, t.clock})
	}
	return t.clock.Date(s, &d.Gateway)
}

// packChanges adds a row for each record that the commit changes.
func (d *dater) packChanges(changes *rows) {
	for i := range d.before {
		if t := d.before[i].stream; !t.clock.Equal(&d.before[i].clock.Record) {
			changes.text(string(t.name), t.storedClock, t.clock.Pack())
		}
	}
}

// finish ends a commit. After one that has failed, the same samples are dated again from what Redis then has.
func (d *dater) finish(committed bool) {
	for i := range d.before {
		t, before := d.before[i].stream, &d.before[i].clock
		changed := !t.clock.Equal(&before.Record)
		if t.saved = false; !committed {
			t.clock, t.stale = *before, t.stale || changed
		} else if changed {
			t.storedClock = t.clock.Pack()
		}
	}
	d.before = slices.Delete(d.before, 0, len(d.before))
}
