package window

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"
)

// closing is one batch of windows on its way through claim, read and commit.
type closing struct {
	*Store
	// token is new for each batch, so that a commit that reaches Redis late finds no lock of its own.
	token string
	// samples is about how many the batch should hold.
	samples int64
	// claimedAt is Redis's time just before the claim.
	claimedAt int64
	streams   []*closingStream
	busy      int
}

// closingStream is a locked stream.
type closingStream struct {
	name    streamName
	memory  memory
	windows []*closingWindow
	// notes stand for its damaged records.
	notes []string
}

type closingWindow struct {
	dueWindow
	indexSize int
	// ids are sorted and distinct, and fields are their names. A value is empty if its field is gone.
	ids            []sampleID
	fields, values []string
	hasResult      bool
}

// close closes a first part of windows, and returns how long that part is.
func (c *closing) close(ctx context.Context, windows []dueWindow) (int, error) {
	n, err := c.claim(ctx, windows)
	if err == nil {
		if err = c.read(ctx); err == nil {
			err = c.commit(ctx)
		}
	}
	if err != nil {
		return 0, c.abandon(ctx, windows, err)
	}
	return n, nil
}

// abandon clears the way for the next try, and returns err.
func (c *closing) abandon(ctx context.Context, windows []dueWindow, err error) error {
	var locks []string
	var suspects []typedKey
	for _, w := range windows {
		locks = append(locks, c.keys.lock(w.stream))
		suspects = append(suspects, typedKey{c.keys.index(w.member), "string"}, typedKey{c.keys.hash(w.stream), "hash"},
			typedKey{c.keys.recent(w.stream), "string"}, typedKey{c.keys.lock(w.stream), "string"})
	}
	// If this fails too, the locks lapse.
	arguments{c.token}.run(ctx, c.rdb, releaseScript, locks...)
	return c.mend(ctx, err, suspects...)
}

func (c *closing) claim(ctx context.Context, windows []dueWindow) (int, error) {
	c.claimedAt = c.clock.now()
	args := arguments{string(c.keys), c.token}
	args.number(lockTTL.Milliseconds())
	args.number(c.claimedAt)
	args.number(2 * max(c.samples, batchSamples) * idSize)
	for _, w := range windows {
		args.text(w.member)
	}
	for _, w := range windows {
		args.text(string(w.stream))
	}
	reply, err := args.run(ctx, c.rdb, claimScript, c.keys.due()).StringSlice()
	if err != nil {
		return 0, err
	}
	byName := map[streamName]*closingStream{}
	for i, w := range windows[:len(reply)/3] {
		state, index, recent := reply[3*i], reply[3*i+1], reply[3*i+2]
		if state == "busy" {
			c.busy++
		}
		if state != "ours" {
			continue
		}
		stream := byName[w.stream]
		if stream == nil {
			stream = &closingStream{name: w.stream}
			if stream.memory, err = unpackRecent(recent); err != nil {
				stream.notes = append(stream.notes, damageNote(err, c.keys.recent(w.stream), "", recent))
			}
			byName[w.stream], c.streams = stream, append(c.streams, stream)
		}
		window := &closingWindow{dueWindow: w, indexSize: len(index)}
		window.list(parseIndex(index))
		stream.windows = append(stream.windows, window)
	}
	return len(reply) / 3, nil
}

func (w *closingWindow) list(ids []sampleID) {
	slices.Sort(ids)
	w.ids = slices.Compact(ids)
	w.fields, w.values = make([]string, len(w.ids)), make([]string, len(w.ids))
	for i, id := range w.ids {
		w.fields[i] = id.field()
	}
}

// read fetches each window's samples from its stream's hash, and the past where it matters.
func (c *closing) read(ctx context.Context) error {
	reads := c.rdb.Pipeline()
	samples := map[*closingWindow]*redis.SliceCmd{}
	pasts := map[*closingStream]*redis.SliceCmd{}
	for _, s := range c.streams {
		for _, w := range s.windows {
			if len(w.fields) > 0 {
				samples[w] = reads.HMGet(ctx, c.keys.hash(s.name), w.fields...)
			}
			// A damaged recent no longer says what the past holds.
			if pasts[s] == nil && (len(s.notes) > 0 || s.memory.needsPast(w.bounds, w.ids)) {
				pasts[s] = reads.MGet(ctx, c.keys.past(s.name))
			}
		}
	}
	if _, err := reads.Exec(ctx); err != nil {
		return err
	}
	for s, read := range pasts {
		past, _ := read.Val()[0].(string)
		s.loadPast(c.keys, past)
	}
	for _, s := range c.streams {
		for _, w := range s.windows {
			if read := samples[w]; read != nil {
				for i, value := range read.Val() {
					w.values[i], _ = value.(string)
				}
			}
			if len(w.ids) == 0 || w.indexSize%idSize != 0 || slices.Contains(w.values, "") {
				if err := c.search(ctx, s, w); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// search finds a window's samples by reading the whole hash, when its index names some that are not
// there. Mostly those are repeats of samples just counted, but the index may also be damaged.
func (c *closing) search(ctx context.Context, s *closingStream, w *closingWindow) error {
	all, err := c.rdb.HGetAll(ctx, c.keys.hash(s.name)).Result()
	if err != nil {
		return err
	}
	ids := slices.DeleteFunc(w.ids, func(id sampleID) bool { _, there := all[id.field()]; return !there })
	for field, value := range all {
		if id, ok := parseField(field); ok {
			if r, _ := parseRecord(id, value); w.holds(r.datedAt) {
				ids = append(ids, id)
			}
		}
	}
	w.list(ids)
	for i, field := range w.fields {
		w.values[i] = all[field]
	}
	if s.memory.pastLoaded {
		return nil
	}
	past, err := getAll(ctx, c.rdb, []string{c.keys.past(s.name)})
	if err == nil {
		s.loadPast(c.keys, past[0])
	}
	return err
}

func (s *closingStream) loadPast(keys keyspace, past string) {
	if err := s.memory.unpackPast(past); err != nil {
		s.notes = append(s.notes, damageNote(err, keys.past(s.name), "", past))
	}
}
