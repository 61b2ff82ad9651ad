package window

import (
	"cmp"
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/window/internal/dedup"
	"github.com/streamgauge/streamgauge/window/outbox"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// stored is a sample as closing reads it. Its text is empty if the field is gone.
type stored struct {
	record
	field  string
	damage error
}

// mostKept is how many fields may stay in a hash that is written anew.
const mostKept = 256

// scanPage bounds what one reply brings of a large hash.
const scanPage = 2000

// read fetches each window's samples from its stream's hash, and the history's list where it matters.
func (c *closeBatch) read(ctx context.Context) error {
	for _, step := range []func(context.Context) error{c.readIndexed, c.search, c.loadHistories} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// readIndexed reads only the fields that each index names, so that a long backlog closes in linear time.
func (c *closeBatch) readIndexed(ctx context.Context) error {
	reads := c.rdb.Pipeline()
	replies := map[*closingWindow]*redis.SliceCmd{}
	for _, s := range c.streams {
		for _, w := range s.windows {
			if !w.search {
				replies[w] = reads.HMGet(ctx, c.keys.hash(s.name), w.fields()...)
			}
		}
	}
	if _, err := reads.Exec(ctx); err != nil {
		return err
	}
	for w, reply := range replies {
		for i, value := range reply.Val() {
			sample := &w.samples[i]
			text, _ := value.(string)
			sample.record, sample.damage = parseRecord(sample.ID, text)
			// Mostly a missing one is the repeat of a sample just counted, but the index may also be damaged.
			w.search = w.search || text == ""
		}
		w.samples = slices.DeleteFunc(w.samples, func(s stored) bool { return s.text == "" })
	}
	return nil
}

// search goes through the whole hash for the windows that their index does not describe.
func (c *closeBatch) search(ctx context.Context) error {
	type scan struct {
		*closingStream
		cursor uint64
		reply  *redis.ScanCmd
	}
	var scans []scan
	for _, s := range c.streams {
		if slices.ContainsFunc(s.windows, func(w *closingWindow) bool { return w.search }) {
			scans = append(scans, scan{closingStream: s})
			if last := len(c.unused) - 1; last >= 0 && s.windows[0].samples == nil {
				s.windows[0].samples, c.unused = c.unused[last], c.unused[:last]
			}
		}
	}
	for len(scans) > 0 {
		reads := c.rdb.Pipeline()
		for i, s := range scans {
			scans[i].reply = reads.HScan(ctx, c.keys.hash(s.name), s.cursor, "", scanPage)
		}
		if _, err := reads.Exec(ctx); err != nil {
			return err
		}
		for i, s := range scans {
			var page []string
			page, scans[i].cursor = s.reply.Val()
			s.sortOut(page)
		}
		scans = slices.DeleteFunc(scans, func(s scan) bool { return s.cursor == 0 })
	}
	for _, s := range c.streams {
		for _, w := range s.windows {
			w.tidy()
		}
	}
	return nil
}

// sortOut gives each sample in a list of fields and values to its window, if that is being searched for.
func (s *closingStream) sortOut(page []string) {
	for i := 0; i+1 < len(page); i += 2 {
		id, ok := parseField(page[i])
		r, err := parseRecord(id, page[i+1])
		at := slices.IndexFunc(s.windows, func(w *closingWindow) bool {
			return ok && w.search && w.Holds(r.DatedAt) && (r.length == w.Length || err != nil)
		})
		if at >= 0 {
			w := s.windows[at]
			w.samples = append(slices.Grow(w.samples, (len(page)-i)/2), stored{r, page[i], err})
		} else if len(s.kept) < 2*mostKept {
			s.kept = append(s.kept, page[i], page[i+1])
		}
	}
}

// tidy sorts the samples by id and reading, and makes their fields distinct.
func (w *closingWindow) tidy() {
	slices.SortFunc(w.samples, func(a, b stored) int {
		if a.ID != b.ID {
			return cmp.Compare(a.ID, b.ID)
		}
		return cmp.Or(cmp.Compare(a.Fingerprint(), b.Fingerprint()), cmp.Compare(a.field, b.field))
	})
	w.samples = slices.CompactFunc(w.samples, func(a, b stored) bool { return a.ID == b.ID && a.field == b.field })
}

// earliest returns the first id that is a time, or 0.
func (w *closingWindow) earliest() telemetry.SampleID {
	for i := range w.samples {
		if id := w.samples[i].ID; id > 0 {
			return id
		}
	}
	return 0
}

func (w *closingWindow) fields() []string {
	fields := make([]string, len(w.samples))
	for i, s := range w.samples {
		fields[i] = s.field
	}
	return fields
}

func (c *closeBatch) loadHistories(ctx context.Context) error {
	var streams []*closingStream
	var names []telemetry.StreamKey
	for _, s := range c.streams {
		// A damaged summary no longer says what the list holds.
		if len(s.notes) > 0 || slices.ContainsFunc(s.windows, func(w *closingWindow) bool { return s.history.NeedsList(w.Bounds, w.earliest()) }) {
			streams, names = append(streams, s), append(names, s.name)
		}
	}
	return c.readHistories(ctx, names, func(i int, list []string) {
		s := streams[i]
		for _, entry := range s.history.Load(list) {
			s.notes = append(s.notes, outbox.DamageNote(dedup.ErrDamaged, c.keys.history(s.name), "", entry))
		}
	})
}
