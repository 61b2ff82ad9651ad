package chaos

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

var binary string

func TestMain(m *testing.M) {
	logging.Disable()
	code := 1
	if err := testenv.Run(func(t testenv.TB) { binary = rig.Build(t); code = m.Run() }); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(code)
}

func small(t *testing.T, binary string, seed uint64) Config {
	return Config{Binary: binary, Seed: seed, Faults: 4, Streams: 40, Interval: time.Second / 4, Window: 2 * time.Second, Logf: t.Logf}
}

// These seeds cover each way in and each delivery mode.
func TestFaultsLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	for seed := range uint64(5) {
		t.Run(layoutOf(seed).String(), func(t *testing.T) {
			t.Parallel()
			report := Run(t, small(t, binary, seed))
			require.NoError(t, report.Err(), report.Faults)
			require.Greater(t, report.Acknowledged, int64(500))
		})
	}
}

func TestRunCatchesAnAckBeforeTheStore(t *testing.T) {
	t.Parallel()
	broken := rig.Build(t,
		rig.Mutation{File: "ingest/writer.go", Old: "\tif n > 0 {", New: "\tw.acknowledge(messages)\n\tif n > 0 {"},
		rig.Mutation{File: "ingest/writer.go", Old: "\tw.acknowledge(messages)\n\tw.queue", New: "\tw.queue"})
	s := startSite(t, small(t, broken, 0), layoutOf(0))
	s.inject(redisKilled, func() {
		s.await("a commit fails", func() bool { return !s.allReady() })
		time.Sleep(time.Second)
		s.inject(gatewayKilled, func() {})
	})
	require.Positive(t, s.finish().Lost)
}

func TestRunCatchesAResultDroppedBeforeItsConfirmation(t *testing.T) {
	t.Parallel()
	broken := rig.Build(t, rig.Mutation{File: "reporter/burst.go", Old: "return s.finish(b, g, context.Cause(s.alive))", New: "return s.finish(b, g, nil)"})
	s := startSite(t, small(t, broken, 0), layoutOf(0))
	s.inject(uplinkSwallows, func() { time.Sleep(2 * s.Window) })
	require.Positive(t, s.finish().Lost)
}
