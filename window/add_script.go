package window

import (
	"context"
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/window/internal/presence"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// rows is an argument of store.lua: texts, each after its length. Redis takes in one long argument
// much faster than many short ones.
type rows []byte

func (r *rows) text(texts ...string) {
	for _, text := range texts {
		*r = append(binary.BigEndian.AppendUint32(*r, uint32(len(text))), text...)
	}
}

func (r *rows) bytes(texts ...[]byte) {
	for _, text := range texts {
		*r = append(binary.BigEndian.AppendUint32(*r, uint32(len(text))), text...)
	}
}

// groupCommit holds the arguments of store.lua, and keeps its buffers from one commit to the next.
type groupCommit struct {
	expired, opened, live, runs, fields, keys, heard, clocks, records, units rows
	// sent are the entries in fields, and runStarts the first entry of each run.
	sent, runStarts []*entry
}

// largestKept is the most bytes of a buffer that are kept, so that one huge message does not set the gateway's size for good.
const largestKept = 2 << 20

func (g *groupCommit) all() []*rows {
	return []*rows{&g.expired, &g.opened, &g.live, &g.runs, &g.fields, &g.keys, &g.heard, &g.clocks, &g.records, &g.units}
}

func (g *groupCommit) reset() {
	for _, r := range g.all() {
		if *r = (*r)[:0]; cap(*r) > largestKept {
			*r = nil
		}
	}
	g.sent, g.runStarts = g.sent[:0], g.runStarts[:0]
}

// store commits the entries, and notes their outcomes. Another reading under a stored timestamp takes a second script.
func (a *adder) store(ctx context.Context, samples []telemetry.Sample, update *presence.Update, now int64) error {
	g := &a.commit
	if len(a.entries) > 0 {
		g.expired.text(a.expiries.take(a.entries[len(a.entries)-1].deadline-a.cfg.ttl(), a.cfg.ttl())...)
	}
	at := strconv.FormatInt(now, 10)
	for _, stream := range update.Heard {
		g.heard.text(at, stream)
	}
	for stream, offset := range update.Clocks {
		g.clocks.text(stream, offset)
	}
	g.units.text(update.Units...)
	a.dater.packChanges(&g.records)
	variants, err := a.run(ctx, samples, a.entries, at)
	if err != nil || len(variants) == 0 || a.cfg.Timestamps == telemetry.DeviceTimestamps {
		return err
	}
	for i := range variants {
		e := &variants[i]
		e.id, e.live, e.first, a.outcomes[e.position] = e.id.Variant(samples[e.position].Fingerprint()), "", false, Stored
	}
	_, err = a.run(ctx, samples, variants, at)
	return err
}

// run returns the entries whose field is taken by another reading.
func (a *adder) run(ctx context.Context, samples []telemetry.Sample, entries []entry, now string) (variants []entry, err error) {
	g := &a.commit
	defer g.reset()
	a.packSamples(samples, entries)
	args := []any{now, appendID(nil, searchMark)}
	for _, r := range g.all() {
		args = append(args, []byte(*r))
	}
	keys := []string{a.keys.due(), a.keys.heard(), a.keys.clocks(), a.keys.dating(), a.keys.redated(), a.keys.units()}
	reply, err := storeScript.Run(ctx, a.rdb, keys, append(args, changesKept.Milliseconds())...).Int64Slice()
	if err != nil {
		return nil, a.classifyError(ctx, err)
	}
	for i, e := range g.runStarts {
		if reply[i]/idSize+int64(e.besides) >= int64(a.cfg.MaxWindowSamples) {
			a.full[e.member] = a.cfg.Now().Add(a.cfg.Window + a.cfg.Grace)
		}
	}
	for _, position := range reply[len(g.runStarts):] {
		e := g.sent[max(position, -position)-1]
		if a.outcomes[e.position] = Duplicate; position < 0 && e.id > 0 {
			variants = append(variants, *e)
		}
	}
	return variants, nil
}

func (a *adder) packSamples(samples []telemetry.Sample, entries []entry) {
	g := &a.commit
	// Samples that follow each other in one window share an APPEND.
	var run *entry
	var ids, key, record, deadline []byte
	endRun := func() {
		if run != nil {
			g.runs.text(a.keys.index(run.member), string(ids), strconv.FormatInt(run.deadline, 10), run.member)
			g.runStarts, ids = append(g.runStarts, run), ids[:0]
		}
	}
	for i := range entries {
		e := &entries[i]
		if a.outcomes[e.position] != Stored {
			continue
		}
		var field, lostRate []byte
		key, field = a.keys.appendSample(key[:0], e.stream.name, e.id)
		record, lostRate = appendRecord(record[:0], &samples[e.position], e.restamped, a.cfg.Window.Milliseconds())
		deadline = strconv.AppendInt(deadline[:0], e.deadline, 10)
		g.fields.text(e.stream.hash)
		g.fields.bytes(field, record)
		g.keys.bytes(key, lostRate, deadline)
		g.sent = append(g.sent, e)

		// Redis logs a ZADD whole if any of it is news, so the two kinds go apart.
		deadlines := &g.live
		if e.first {
			deadlines = &g.opened
			a.expiries.add(string(key), e.deadline, 2*len(a.streams)+duePage)
		}
		if e.live != "" {
			deadlines.bytes(deadline)
			deadlines.text(e.live)
			continue
		}
		if run != nil && run.member != e.member {
			endRun()
		}
		if ids = appendID(ids, e.id); len(ids) == idSize {
			run = e
		}
	}
	endRun()
}

// classifyError turns a failed commit into its cause, and clears away a damaged key that would fail it again.
func (a *adder) classifyError(ctx context.Context, err error) error {
	if redis.IsOOMError(err) {
		return ErrFull
	}
	if redis.HasErrorPrefix(err, "REDATED") {
		return errRedated
	}
	if isWrongType(err) {
		suspects := append(a.keys.ofStreams(), typedKey{a.keys.due(), "zset"}, typedKey{a.keys.redated(), "zset"})
		for _, e := range a.entries {
			suspects = append(suspects, typedKey{e.stream.hash, "hash"}, typedKey{a.keys.index(e.member), "string"})
		}
		return a.quarantineWrongType(ctx, err, suspects...)
	}
	return fmt.Errorf("store samples: %w", err)
}
