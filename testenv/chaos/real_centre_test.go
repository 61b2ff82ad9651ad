//go:build ownredis || postgres

package chaos

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
)

func TestCentreLosesAndDoublesNothingThroughFaults(t *testing.T) {
	t.Parallel()
	for seed := uint64(20); seed < 23; seed++ {
		if layoutOf(seed).onPostgres == testenv.OnPostgres() {
			t.Run(layoutOf(seed).String(), func(t *testing.T) {
				t.Parallel()
				report := Run(t, small(t, binary, seed))
				require.NoError(t, report.Err(), report.Faults)
				require.Greater(t, report.Acknowledged, int64(500))
			})
		}
	}
}
