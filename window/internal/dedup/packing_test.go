package dedup

import (
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

func TestHistorySurvivesPackingAndDamageIsNoticed(t *testing.T) {
	t.Parallel()
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		h := History{archiveNewestID: telemetry.SampleID(random.Int64()), archiveNewestStart: random.Int64(), trendEnd: t0, trend: []uint16{0, 10000}}
		for range 1 + random.IntN(5) {
			w := reported{Bounds: telemetry.Bounds{Start: random.Int64N(2 * t0), Length: 1 + random.Int64N(1e8)}}
			for range 1 + random.IntN(50) {
				w.ids = append(w.ids, []telemetry.SampleID{telemetry.SampleID(w.Start + random.Int64N(w.Length)), telemetry.SampleID(random.Int64()), telemetry.SerialID(t0, random.Uint32())}[random.IntN(3)])
			}
			slices.Sort(w.ids)
			h.head = append(h.head, w)
		}
		packed := h.PackHead()
		unpacked, err := UnpackHead(string(packed))
		require.NoError(t, err, "seed %d", seed)
		require.Equal(t, h, unpacked, "seed %d", seed)

		packed[random.IntN(len(packed))] ^= 1 << random.IntN(8)
		_, err = UnpackHead(string(packed))
		require.ErrorIs(t, err, errUnpack, "seed %d", seed)
	}
}

// What a release has stored must stay readable. If this fails, raise window.FormatVersion and migrate.
func TestFormatVersion1IsPackedAsItWas(t *testing.T) {
	t.Parallel()
	h := History{
		archiveNewestID: t0 - 1000, archiveNewestStart: t0 - 60_000, trend: []uint16{250}, trendEnd: t0 + 60_000,
		head: []reported{{minute(0), []telemetry.SampleID{t0 + 5, t0 + 1005, t0 + 2007}}},
	}
	const stored = "b0fb9bb79567c0e194b79567c0b4a3b7956702f403808b9cb79567c0a907060ad00f04475df9db"
	require.Equal(t, stored, hex.EncodeToString(h.PackHead()))
}
