package window

import (
	"context"
	"slices"
	"strconv"
	"time"
)

// commit computes the results of the windows that were read, and swaps them for their samples.
func (c *closing) commit(ctx context.Context) error {
	args := append(make(arguments, 0, 2*batchSamples), string(c.keys), c.token)
	args.number(forgetAfter.Milliseconds())
	args.number(c.claimedAt + c.cfg.ttl())
	for _, s := range c.streams {
		c.addStream(&args, s)
	}
	committed, err := args.run(ctx, c.rdb, commitScript, c.keys.due(), c.keys.results()).BoolSlice()
	if err != nil {
		return err
	}
	signal(c.Results.filled)

	now := c.clock.now()
	for i, s := range c.streams {
		for _, w := range s.windows {
			if committed[i] && w.hasResult && c.cfg.OnClose != nil {
				by := BySweeper
				if c.expired.covers(s.name, w.deadline) {
					by = ByListener
				}
				c.cfg.OnClose(by, time.Duration(now-w.deadline)*time.Millisecond)
			}
		}
	}
	return nil
}

func (c *closing) addStream(args *arguments, s *closingStream) {
	s.memory.spill(c.cfg.RepeatMemory)
	var items, fields, windows []string
	for _, w := range s.windows {
		if result := c.result(s, w); result != nil {
			items, w.hasResult = append(items, marshal(result)), true
		}
		fields = append(fields, w.fields...)
		windows = append(windows, w.member, strconv.Itoa(w.indexSize))
	}
	var past string
	if s.memory.pastChanged {
		past = string(s.memory.packPast())
	}
	args.text(string(s.name), string(s.memory.packRecent()), past)
	args.counted(append(items, s.notes...))
	args.counted(fields)
	args.counted(windows)
}

// result counts the window's samples that no result has counted yet, and remembers them.
// It is nil if there are none.
func (c *closing) result(s *closingStream, w *closingWindow) *Result {
	unreported := s.memory.unreported(slices.Clone(w.ids))
	records, counted := make([]record, 0, len(unreported)), make([]sampleID, 0, len(unreported))
	for i, id := range w.ids {
		if len(unreported) == 0 || id != unreported[0] {
			continue
		}
		unreported = unreported[1:]
		r, err := parseRecord(id, w.values[i])
		if err != nil {
			s.notes = append(s.notes, damageNote(err, c.keys.hash(s.name), w.fields[i], w.values[i]))
			continue
		}
		records, counted = append(records, r), append(counted, id)
	}
	if len(records) == 0 {
		return nil
	}
	stream, _ := s.name.stream() // parseMember has checked it.
	result := c.cfg.summarise(stream, w.bounds, records)
	result.Late = s.memory.remember(w.bounds, counted)
	result.CreateTime, result.ModifyTime = c.claimedAt, c.claimedAt
	s.memory.plot(&result)
	return &result
}
