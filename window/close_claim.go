package window

import (
	"context"
	"slices"

	"github.com/streamgauge/streamgauge/window/internal/dedup"
	"github.com/streamgauge/streamgauge/window/outbox"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// closeBatch is one batch of windows on its way through claim, read and commit.
type closeBatch struct {
	*closer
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
	name    telemetry.StreamKey
	history dedup.History
	// hashSize is how many fields its hash had at the claim.
	hashSize string
	// kept are fields and values that a search has found for no window, up to mostKept of each.
	kept    []string
	windows []*closingWindow
	// notes stand for its damaged records.
	notes []string
	spent spentKeys
}

type closingWindow struct {
	dueWindow
	indexSize int
	// search is set if the index does not name all the window's samples.
	search    bool
	samples   []stored
	hasResult bool
}

// close closes a first part of windows, and returns how long that part is.
func (c *closeBatch) close(ctx context.Context, windows []dueWindow) (int, error) {
	n, err := c.claim(ctx, windows)
	if err == nil {
		if err = c.read(ctx); err == nil {
			err = c.commit(ctx)
		}
	}
	if err != nil {
		return 0, c.abandon(ctx, windows, err)
	}
	for _, s := range c.streams {
		if samples := s.windows[0].samples; cap(samples) <= mostKept && len(c.unused) < duePage {
			clear(samples)
			c.unused = append(c.unused, samples[:0])
		}
	}
	return n, nil
}

// abandon clears the way for the next try, and returns err.
func (c *closeBatch) abandon(ctx context.Context, windows []dueWindow, err error) error {
	var locks []string
	var suspects []typedKey
	for _, w := range windows {
		locks = append(locks, c.keys.lock(w.stream))
		suspects = append(suspects, typedKey{c.keys.index(w.member), "string"}, typedKey{c.keys.hash(w.stream), "hash"},
			typedKey{c.keys.summary(w.stream), "string"}, typedKey{c.keys.history(w.stream), "list"}, typedKey{c.keys.lock(w.stream), "string"})
	}
	// If this fails too, the locks lapse.
	arguments{c.token}.run(ctx, c.rdb, releaseScript, locks...)
	return c.quarantineWrongType(ctx, err, suspects...)
}

func (c *closeBatch) claim(ctx context.Context, windows []dueWindow) (int, error) {
	c.claimedAt = c.clock.now()
	args := arguments{string(c.keys), c.token}
	args.number(lockTTL.Milliseconds())
	args.number(c.claimedAt)
	args.number(2 * max(c.samples, smallBatch) * idSize)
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
	byName := map[telemetry.StreamKey]*closingStream{}
	for i, w := range windows[:len(reply)/4] {
		state, index, summary := reply[4*i], reply[4*i+1], reply[4*i+2]
		if state == "busy" {
			c.busy++
		}
		if state != "ours" && state != "live" {
			continue
		}
		stream := byName[w.stream]
		if stream == nil {
			stream = &closingStream{name: w.stream, hashSize: reply[4*i+3]}
			if stream.history, err = dedup.UnpackSummary(summary); err != nil {
				stream.notes = append(stream.notes, outbox.DamageNote(err, c.keys.summary(w.stream), "", summary))
			}
			byName[w.stream], c.streams = stream, append(c.streams, stream)
		}
		if !slices.ContainsFunc(stream.windows, func(other *closingWindow) bool { return other.Bounds == w.Bounds }) {
			stream.windows = append(stream.windows, newClosingWindow(w, index, state == "live"))
		}
	}
	return len(reply) / 4, nil
}

func newClosingWindow(due dueWindow, index string, live bool) *closingWindow {
	w, ids := &closingWindow{dueWindow: due, indexSize: len(index)}, parseIndex(index)
	if w.search = live || len(ids) == 0 || len(index)%idSize != 0 || slices.Contains(ids, searchMark); !w.search {
		w.samples = make([]stored, len(ids))
		for i, id := range ids {
			w.samples[i] = stored{field: string(appendField(make([]byte, 0, 24), id))}
			w.samples[i].ID = id
		}
	}
	return w
}
