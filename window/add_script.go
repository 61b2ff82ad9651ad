package window

import (
	"context"
	"encoding/binary"
	"fmt"
	"strconv"
	"time"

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
	expired, opened, live, runs, fields, keys, heard, clocks, enrolled rows
	// sent are the entries in fields, and runStarts the first entry of each run.
	sent, runStarts []*entry
}

// largestKept is the most bytes of a buffer that are kept, so that one huge message does not set the gateway's size for good.
const largestKept = 2 << 20

func (g *groupCommit) all() []*rows {
	return []*rows{&g.expired, &g.opened, &g.live, &g.runs, &g.fields, &g.keys, &g.heard, &g.clocks, &g.enrolled}
}

func (g *groupCommit) reset() {
	for _, r := range g.all() {
		if *r = (*r)[:0]; cap(*r) > largestKept {
			*r = nil
		}
	}
	g.sent, g.runStarts = g.sent[:0], g.runStarts[:0]
}

// store runs the script on the admitted samples, and notes their outcomes.
func (a *adder) store(ctx context.Context, samples []telemetry.Sample, update *presence.Update, now int64) error {
	g := &a.commit
	defer g.reset()
	if len(a.entries) > 0 {
		g.expired.text(a.expiries.take(a.entries[len(a.entries)-1].deadline-a.cfg.ttl(), a.cfg.ttl())...)
	}
	a.packSamples(samples)
	at := strconv.FormatInt(now, 10)
	for _, stream := range update.Heard {
		g.heard.text(at, stream)
	}
	for stream, offset := range update.Clocks {
		g.clocks.text(stream, offset)
	}
	g.enrolled.text(update.Enrolled...)

	args := []any{at, appendID(nil, searchMark)}
	for _, r := range g.all() {
		args = append(args, []byte(*r))
	}
	reply, err := storeScript.Run(ctx, a.rdb, []string{a.keys.due(), a.keys.heard(), a.keys.silent(), a.keys.clocks()}, args...).Int64Slice()
	if err != nil {
		return a.classifyError(ctx, err)
	}
	a.readReply(reply, update.At)
	return nil
}

func (a *adder) packSamples(samples []telemetry.Sample) {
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
	for i := range a.entries {
		e := &a.entries[i]
		if a.outcomes[e.position] != Stored {
			continue
		}
		var field, lostRate []byte
		key, field = a.keys.appendSample(key[:0], e.stream.name, e.id)
		record, lostRate = appendRecord(record[:0], &samples[e.position], a.cfg.Window.Milliseconds())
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

func (a *adder) readReply(reply []int64, now time.Time) {
	for i, e := range a.commit.runStarts {
		if reply[i]/idSize+int64(e.besides) >= int64(a.cfg.MaxWindowSamples) {
			a.full[e.member] = now.Add(a.cfg.Window + a.cfg.Grace)
		}
	}
	for _, repeat := range reply[len(a.commit.runStarts):] {
		a.outcomes[a.commit.sent[repeat].position] = Duplicate
	}
}

// classifyError turns a failed commit into its cause, and clears away a damaged key that would fail it again.
func (a *adder) classifyError(ctx context.Context, err error) error {
	if redis.IsOOMError(err) {
		return ErrFull
	}
	if isWrongType(err) {
		suspects := []typedKey{{a.keys.due(), "zset"}, {a.keys.heard(), "zset"}, {a.keys.silent(), "zset"}, {a.keys.clocks(), "hash"}}
		for _, e := range a.entries {
			suspects = append(suspects, typedKey{e.stream.hash, "hash"}, typedKey{a.keys.index(e.member), "string"})
		}
		return a.quarantineWrongType(ctx, err, suspects...)
	}
	return fmt.Errorf("store samples: %w", err)
}
