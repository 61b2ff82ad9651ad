package window

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/streamgauge/streamgauge/window/outbox"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// commit computes the results of the windows that were read, and swaps them for their samples.
func (c *closeBatch) commit(ctx context.Context) error {
	if len(c.streams) == 0 {
		return nil
	}
	var names, notes, members, sizes []string
	var results []outbox.Item
	room := 0
	for _, s := range c.streams {
		s.history.Spill(c.cfg.RepeatMemory)
		for _, w := range s.windows {
			if result := c.result(s, w); result != nil {
				results, w.hasResult = append(results, outbox.ResultItem(result)), true
			}
			members, sizes = append(members, w.member), append(sizes, strconv.Itoa(w.indexSize))
			room += 8 + len(w.samples)
		}
		names, notes = append(names, string(s.name)), append(notes, s.notes...)
	}
	var batches []string
	for batch := range slices.Chunk(results, outbox.BatchItems) {
		batches = append(batches, string(outbox.Pack(batch)))
	}
	args := append(make(arguments, 0, 8+room), string(c.keys), c.token)
	args.number(forgetAfter.Milliseconds())
	args.number(c.claimedAt + c.cfg.ttl())
	args.number(int64(len(results) - len(batches)))
	for _, list := range [][]string{names, append(batches, notes...), members, sizes} {
		args.counted(list)
	}
	for _, s := range c.streams {
		s.addTo(&args)
	}
	committed, err := args.run(ctx, c.rdb, commitScript, c.keys.due(), c.results.Keys.List, c.results.Keys.Counts).Bool()
	if committed {
		c.results.Filled.Notify()
		c.announce()
	}
	return err
}

func (s *closingStream) addTo(args *arguments) {
	args.text(string(s.history.PackHead()), string(s.history.PackArchive()))
	fields := 0
	for _, w := range s.windows {
		fields += len(w.samples)
	}
	args.number(int64(fields))
	for _, w := range s.windows {
		for i := range w.samples {
			args.text(w.samples[i].field)
		}
	}
}

func (c *closeBatch) announce() {
	now := c.clock.now()
	for _, s := range c.streams {
		for _, w := range s.windows {
			if w.hasResult && c.cfg.OnClose != nil {
				by := ByDeadline
				if c.expired.covers(s.name, w.deadline) {
					by = ByListener
				}
				c.cfg.OnClose(by, time.Duration(now-w.deadline)*time.Millisecond)
			}
		}
	}
}

// result counts the window's samples that no result has counted yet, and remembers them.
// It is nil if there are none.
func (c *closeBatch) result(s *closingStream, w *closingWindow) *telemetry.Result {
	unreported := s.history.Unreported(w.ids())
	c.readings = slices.Grow(c.readings[:0], len(unreported))
	readings, counted := c.readings, make([]telemetry.SampleID, 0, len(unreported))
	for _, sample := range w.samples {
		if len(unreported) == 0 || sample.id != unreported[0] {
			continue
		}
		unreported = unreported[1:]
		r, err := parseRecord(sample.id, sample.value)
		if err != nil {
			s.notes = append(s.notes, outbox.DamageNote(err, c.keys.hash(s.name), sample.field, sample.value))
			continue
		}
		readings, counted = append(readings, r.Reading), append(counted, sample.id)
	}
	if len(readings) == 0 {
		return nil
	}
	stream, _ := s.name.Stream() // parseMember has checked it.
	result := c.cfg.Summarise(stream, w.Bounds, readings)
	result.Late = s.history.Remember(w.Bounds, counted)
	result.CreateTime, result.ModifyTime = c.claimedAt, c.claimedAt
	s.history.Plot(&result)
	return &result
}
