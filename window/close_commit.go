package window

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/streamgauge/streamgauge/window/internal/dedup"
	"github.com/streamgauge/streamgauge/window/outbox"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// commit computes the results of the windows that were read, and swaps them for their samples.
func (c *closeBatch) commit(ctx context.Context) error {
	if len(c.streams) == 0 {
		return nil
	}
	var names, notes []string
	var results []outbox.Item
	var streams arguments
	for _, s := range c.streams {
		// The history is trimmed before it grows, so that a long backlog is remembered until the stream's next close.
		before := s.history.Total()
		slices.SortFunc(s.windows, func(a, b *closingWindow) int { return cmp.Compare(a.Start, b.Start) })
		for _, w := range s.windows {
			if result := c.result(s, w); result != nil {
				results, w.hasResult = append(results, outbox.ResultItem(result)), true
			}
			for _, result := range c.bridges(s, w) {
				results = append(results, outbox.ResultItem(result))
			}
		}
		s.addTo(&streams, before, before-int64(c.cfg.RepeatMemory))
		names, notes = append(names, string(s.name)), append(notes, s.notes...)
	}
	var batches []string
	for batch := range slices.Chunk(results, outbox.BatchItems) {
		batches = append(batches, string(outbox.Pack(batch)))
	}
	args := arguments{string(c.keys), c.token}
	args.number(forgetAfter.Milliseconds())
	args.number(c.claimedAt + c.cfg.ttl())
	args.number(int64(len(results) - len(batches)))
	args.counted(names)
	args.counted(append(batches, notes...))
	args.text(streams...)
	committed, err := args.run(ctx, c.rdb, commitScript, c.keys.due(), c.results.Keys.List, c.results.Keys.Counts).Bool()
	if err == nil && !committed {
		c.locksLost.Add(1)
		c.cfg.Log.Warn().Int("streams", len(names)).Dur("held", time.Duration(c.clock.now()-c.claimedAt)*time.Millisecond).
			Msg("a stream's lock was lost while its window closed, as after a pause or a restart of Redis; retrying")
	}
	if committed {
		c.results.Filled.Notify()
		c.announce()
		for _, s := range c.streams {
			c.spent, c.spentKeys = append(c.spent, s.spent), c.spentKeys+s.spent.weight()
		}
	}
	return err
}

// addTo adds the stream's lists to the arguments of commit.lua.
func (s *closingStream) addTo(args *arguments, total, forgetUpTo int64) {
	var windows arguments
	fields, n, kept := make([]byte, 0, 1024), 0, "listed"
	for _, w := range s.windows {
		for i := range w.samples {
			fields = append(append(fields, byte(len(w.samples[i].field))), w.samples[i].field...)
		}
		if n += len(w.samples); !w.search {
			kept = ""
		}
		var start, end string
		if w.search {
			start, end = strconv.FormatInt(w.Start, 10), strconv.FormatInt(w.Start+w.Length, 10)
		}
		windows.text(w.member, strconv.Itoa(w.indexSize), start, end)
	}
	if len(s.kept) >= 2*min(n, mostKept) {
		kept = ""
	}
	if kept == "" {
		s.kept = nil
	}
	s.spent = spentKeys{s.name, string(fields), n}
	own := arguments{s.hashSize, s.spent.fields, kept, string(s.history.PackSummary())}
	own.number(total)
	own.number(forgetUpTo)
	dropped, added := s.history.Changes()
	for _, list := range [][]string{own, s.kept, dropped, added, windows} {
		args.counted(list)
	}
}

func (c *closeBatch) announce() {
	now := c.clock.now()
	for _, s := range c.streams {
		for _, w := range s.windows {
			by := ByListener
			if !c.expired.covers(s.name, w.deadline) {
				by = ByDeadline
				c.expired.missed.Store(w.deadline - c.cfg.ttl())
			}
			if w.hasResult && c.cfg.OnClose != nil {
				c.cfg.OnClose(by, time.Duration(now-w.deadline)*time.Millisecond)
			}
		}
	}
}

// result counts the window's samples that no result has counted yet, and remembers them.
// It is nil if there are none.
func (c *closeBatch) result(s *closingStream, w *closingWindow) *telemetry.Result {
	c.readings = slices.Grow(c.readings[:0], len(w.samples))
	readings, counted := c.readings, make([]dedup.Counted, 0, len(w.samples))
	for i := range w.samples {
		sample := &w.samples[i]
		identity := dedup.Counted{ID: sample.ID, Reading: sample.Fingerprint()}
		switch {
		case sample.damage != nil:
			s.notes = append(s.notes, outbox.DamageNote(sample.damage, c.keys.hash(s.name), sample.field, sample.text))
		case len(counted) > 0 && counted[len(counted)-1] == identity, s.history.Holds(c.cfg.lookup(identity)):
		default:
			readings, counted = append(readings, sample.Reading), append(counted, identity)
		}
	}
	if readings = c.measureTotals(s, readings); len(readings) == 0 {
		return nil
	}
	result := c.summarise(s, w.Bounds, readings)
	result.Late = s.history.Remember(w.Bounds, counted)
	s.history.Plot(result)
	return result
}

func (c *closeBatch) summarise(s *closingStream, b telemetry.Bounds, readings []telemetry.Reading) *telemetry.Result {
	stream, _ := s.name.Stream() // parseMember has checked it.
	result := c.cfg.Summarise(stream, b, readings)
	result.UnitID = cmp.Or(result.UnitID, c.listedUnit(stream))
	result.CreateTime, result.ModifyTime = c.claimedAt, c.claimedAt
	return &result
}
