package settings_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
)

func TestWrongSettingsAreNamedWithTheirValue(t *testing.T) {
	t.Parallel()
	type g = settings.Gateway
	for want, spoil := range map[string]func(*g){
		`--namespace "a}b"`:         func(s *g) { s.Namespace = "a}b" },
		`--site " "`:                func(s *g) { s.Site = " " },
		"--window 500ms":            func(s *g) { s.Window = time.Second / 2 },
		"--grace -1s":               func(s *g) { s.Grace = -time.Second },
		"--sample-interval 2m0s":    func(s *g) { s.SampleInterval = 2 * time.Minute },
		"--silent-after 0s":         func(s *g) { s.SilentAfter = 0 },
		"--degraded-threshold NaN":  func(s *g) { s.DegradedThreshold = math.NaN() },
		"--severe-threshold 0.5":    func(s *g) { s.SevereThreshold = 0.5 },
		"--repeat-memory 0":         func(s *g) { s.RepeatMemory = 0 },
		"--max-streams -1":          func(s *g) { s.MaxStreams = -1 },
		"--max-window-samples 59: ": func(s *g) { s.MaxWindowSamples = 59 },
	} {
		s, err := settings.Defaults()
		require.NoError(t, err)
		spoil(&s)
		_, err = s.Configs()
		require.ErrorContains(t, err, want)
	}
}
