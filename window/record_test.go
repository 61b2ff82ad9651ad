package window

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// What a release has stored must stay readable. If this fails, raise FormatVersion and migrate.
func TestFormatVersion1IsReadAsWritten(t *testing.T) {
	t.Parallel()
	r, err := parseRecord(telemetry.SerialID(t0, 7), "2.5|60000|u%7C1|1772403000000|fps=25")
	require.NoError(t, err)
	require.Equal(t, []any{"1772403000000.7", 2.5, "u|1", true, []telemetry.Extra{{Name: "fps", Value: 25}}},
		[]any{string(appendField(nil, r.ID)), r.LostRate, r.UnitID, r.Restamped, r.Extras})
	require.Equal(t, []telemetry.SampleID{t0}, parseIndex("\x00\x00\x01\x9c\xab\x73\x82\xc0"))
	rules := telemetry.Rules{Site: "edge", SampleInterval: time.Second}
	result := rules.Summarise(camera, telemetry.Bounds{Start: t0, Length: 60_000}, []telemetry.Reading{r.Reading})
	require.Equal(t, "37d133836a9a2dc841ca8f8851be4bbe", result.ID)
}

func TestRecordKeepsEveryDigitAndEveryCharacter(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 0))
	for range 500 {
		s := sample(camera, t0, random.Float64()*100)
		s.UnitID, s.Extras = "a|b %", []telemetry.Extra{{Name: "bit|rate=", Value: random.NormFloat64() * 1e6}, {Name: "x", Value: -math.MaxFloat64}}
		value, _ := appendRecord(nil, &s, false, 60_000)
		text := string(value)
		r, err := parseRecord(t0, text)
		require.NoError(t, err)
		require.Equal(t, record{telemetry.Reading{ID: t0, LostRate: s.LostRate, UnitID: s.UnitID, DatedAt: t0, Extras: s.Extras}, text, 60_000}, r)
	}
}

func TestFingerprintTellsReadingsApart(t *testing.T) {
	t.Parallel()
	seen := map[uint16]bool{}
	for i := range 1000 {
		seen[(&telemetry.Reading{LostRate: float64(i) / 10}).Fingerprint()] = true
	}
	require.Greater(t, len(seen), 980)
	require.NotContains(t, seen, uint16(0))
	with := func(extras ...telemetry.Extra) uint16 {
		return (&telemetry.Reading{LostRate: 1, Extras: extras}).Fingerprint()
	}
	fps, kbps := telemetry.Extra{Name: "fps", Value: 25}, telemetry.Extra{Name: "kbps", Value: 900}
	require.Equal(t, with(fps, kbps), with(kbps, fps))
	require.NotEqual(t, with(fps), with(fps, kbps))
}
