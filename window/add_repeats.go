package window

import (
	"context"
	"fmt"
	"slices"

	"github.com/streamgauge/streamgauge/window/internal/dedup"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// markReported finds the samples that a result already holds, so that a replay is counted as such
// and opens no window. Closing checks again, under the stream's lock, and has the last word.
// So a damaged history may read as empty here. Closing parks it.
func (a *adder) markReported(ctx context.Context, samples []telemetry.Sample) error {
	var keys []string
	var suspects [][]*entry
	places := map[*tracked]int{}
	for i := range a.entries {
		if e := &a.entries[i]; e.mayRepeat {
			if _, listed := places[e.stream]; !listed {
				places[e.stream], suspects, keys = len(keys), append(suspects, nil), append(keys, a.keys.summary(e.stream.name))
			}
			suspects[places[e.stream]] = append(suspects[places[e.stream]], e)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	summaries, err := getAll(ctx, a.rdb, keys)
	if err != nil {
		return fmt.Errorf("look up repeats: %w", err)
	}
	var names []telemetry.StreamKey
	var old [][]*entry
	for i, entries := range suspects {
		history, _ := dedup.UnpackSummary(summaries[i])
		entries[0].stream.repeats.Learn(&history, samples[entries[0].position].Arrived+a.dater.Skew)
		if slices.ContainsFunc(entries, func(e *entry) bool { return history.MayHold(e.id) }) {
			names, old = append(names, entries[0].stream.name), append(old, entries)
		}
	}
	err = a.readHistories(ctx, names, func(i int, list []string) {
		var history dedup.History
		history.Load(list)
		for _, e := range old[i] {
			if history.Holds(a.cfg.lookup(dedup.Counted{ID: e.id, Reading: samples[e.position].Fingerprint()})) {
				a.outcomes[e.position] = Duplicate
			}
		}
	})
	if err != nil {
		return fmt.Errorf("look up repeats: %w", err)
	}
	return nil
}
