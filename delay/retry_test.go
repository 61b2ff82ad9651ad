package delay

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestBackoff(t *testing.T) {
	t.Parallel()
	custom := Retry{Immediate: 2, Backoff: time.Minute, MaxBackoff: 3 * time.Minute}
	for _, c := range []struct {
		policy   Retry
		failures int
		longest  time.Duration
	}{
		{Retry{}, 1, time.Second},
		{Retry{}, 4, 8 * time.Second},
		{Retry{}, math.MaxInt32, 5 * time.Minute},
		{Retry{Backoff: time.Hour}, 3, time.Hour},
		{custom, 2, 0},
		{custom, 3, time.Minute},
		{custom, 4, 2 * time.Minute},
		{custom, 5, 3 * time.Minute},
	} {
		seen := map[time.Duration]bool{}
		for range 100 {
			wait := c.policy.wait(c.failures)
			require.LessOrEqual(t, wait, c.longest, c)
			require.GreaterOrEqual(t, wait, c.longest/4*3, c)
			seen[wait] = true
		}
		require.Equal(t, c.longest > 0, len(seen) > 1, "jitter: %v", c)
	}
}
