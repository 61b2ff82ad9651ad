package window

import (
	"context"

	"github.com/streamgauge/streamgauge/window/outbox"
)

// shareRoom gives unconfirmed results and events a tenth of Redis's cap, less what the rest needs of it.
// They have made way when Redis is 85 % full, which is before the status calls it nearly full.
func shareRoom(ctx context.Context, server Server, results, events *outbox.List) error {
	lists, others := []*outbox.List{results, events}, server.UsedMemory
	for _, list := range lists {
		stats, err := list.Stats(ctx)
		if err != nil {
			return err
		}
		others -= stats.UnconfirmedBytes
	}
	const noCap = 1 << 50
	room := int64(noCap)
	if server.MaxMemory > 0 {
		// Redis takes up to a quarter more than the bytes that it is given.
		room = max(min(server.MaxMemory/10, server.MaxMemory/100*85-others), 0) / 5 * 4
	}
	results.SetRoom(room - room/10)
	events.SetRoom(room / 10)
	for _, list := range lists {
		if err := list.Keep(ctx); err != nil {
			return err
		}
	}
	return nil
}
