package window

import (
	"context"
	"time"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Deleting the samples' keys is two thirds of the work of closing, and no result has to wait for it.
// So it is done when no window is ready to close. Keys that a gateway has not got to expire by themselves.

// mostSpent bounds the keys that wait, at 14 bytes of memory each. A stream's count as at least leastSpent.
const mostSpent, leastSpent = 2_000_000, 60

// spentKeys are the keys of a stream's samples that have been counted.
type spentKeys struct {
	stream telemetry.StreamKey
	// fields are n texts, each after its length in a byte.
	fields string
	n      int
}

func (k spentKeys) weight() int { return max(k.n, leastSpent) }

// dropSpent deletes keys until enough reports true.
func (c *closer) dropSpent(ctx context.Context, enough func() bool) error {
	for len(c.spent) > 0 && !enough() {
		began := c.cfg.Now()
		samples, _ := c.pacer.batchSize(0)
		var args arguments
		for ; len(c.spent) > 0 && samples > 0; c.spent = c.spent[1:] {
			keys := c.spent[0]
			args.text(c.keys.samples(keys.stream), keys.fields)
			c.spent[0], c.spentKeys, samples = spentKeys{}, c.spentKeys-keys.weight(), samples-int64(keys.n)
		}
		if err := args.run(ctx, c.rdb, dropScript, c.keys.due()).Err(); err != nil {
			return err
		}
		time.Sleep(c.pacer.pause(began, 0))
	}
	return nil
}
