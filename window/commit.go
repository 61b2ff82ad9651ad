package window

import (
	"context"
	"slices"
	"strconv"
	"time"
)

// commit computes the results of the windows that were read, and swaps them for their samples.
func (c *closing) commit(ctx context.Context) error {
	if len(c.streams) == 0 {
		return nil
	}
	var names, items, members, sizes []string
	room := 0
	for _, s := range c.streams {
		s.memory.spill(c.cfg.RepeatMemory)
		for _, w := range s.windows {
			if result := c.result(s, w); result != nil {
				items, w.hasResult = append(items, marshal(result)), true
			}
			members, sizes = append(members, w.member), append(sizes, strconv.Itoa(w.indexSize))
			room += 8 + len(w.samples)
		}
		names, items = append(names, string(s.name)), append(items, s.notes...)
	}
	args := append(make(arguments, 0, 8+room), string(c.keys), c.token)
	args.number(forgetAfter.Milliseconds())
	args.number(c.claimedAt + c.cfg.ttl())
	for _, list := range [][]string{names, items, members, sizes} {
		args.counted(list)
	}
	for _, s := range c.streams {
		s.addTo(&args)
	}
	committed, err := args.run(ctx, c.rdb, commitScript, c.keys.due(), c.keys.results()).Bool()
	if committed {
		signal(c.Results.filled)
		c.announce()
	}
	return err
}

func (s *closingStream) addTo(args *arguments) {
	var past string
	if s.memory.pastChanged {
		past = string(s.memory.packPast())
	}
	args.text(string(s.memory.packRecent()), past)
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

func (c *closing) announce() {
	now := c.clock.now()
	for _, s := range c.streams {
		for _, w := range s.windows {
			if w.hasResult && c.cfg.OnClose != nil {
				by := BySweeper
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
func (c *closing) result(s *closingStream, w *closingWindow) *Result {
	unreported := s.memory.unreported(w.ids())
	c.records = slices.Grow(c.records[:0], len(unreported))
	records, counted := c.records, make([]sampleID, 0, len(unreported))
	for _, sample := range w.samples {
		if len(unreported) == 0 || sample.id != unreported[0] {
			continue
		}
		unreported = unreported[1:]
		r, err := parseRecord(sample.id, sample.value)
		if err != nil {
			s.notes = append(s.notes, damageNote(err, c.keys.hash(s.name), sample.field, sample.value))
			continue
		}
		records, counted = append(records, r), append(counted, sample.id)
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
