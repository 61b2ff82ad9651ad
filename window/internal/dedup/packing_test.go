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
		h := History{summary: summary{trend: []Point{{minute(5), 60, 0, 0}, {minute(0), 1, 10000, -1}}}}
		for range 1 + random.IntN(5) {
			b, readings := telemetry.Bounds{Start: random.Int64N(2 * t0), Length: 1 + random.Int64N(1e8)}, 1+random.IntN(2)*0xffff
			var samples []Counted
			for range 1 + random.IntN(50) {
				id := []telemetry.SampleID{telemetry.SampleID(b.Start + random.Int64N(b.Length)), telemetry.SampleID(random.Int64()), telemetry.SerialID(t0, random.Uint32())}[random.IntN(3)]
				samples = append(samples, Counted{id, uint16(7 + random.IntN(readings))})
			}
			slices.SortFunc(samples, byID)
			h.Remember(b, samples)
		}
		packed := h.PackSummary()
		_, entries := h.Changes()
		unpacked, err := UnpackSummary(string(packed))
		require.NoError(t, err, "seed %d", seed)
		require.Equal(t, h.summary, unpacked.summary, "seed %d", seed)
		require.Empty(t, unpacked.Load(entries), "seed %d", seed)
		for i := range h.windows {
			h.windows[i].entry = entries[i]
		}
		require.Equal(t, h, unpacked, "seed %d", seed)

		flip := func(b []byte) string { b[random.IntN(len(b))] ^= 1 << random.IntN(8); return string(b) }
		_, err = UnpackSummary(flip(packed))
		require.ErrorIs(t, err, ErrDamaged, "seed %d", seed)
		entries[0] = flip([]byte(entries[0]))
		require.Equal(t, entries[:1], new(History).Load(entries), "seed %d", seed)
	}
}

func TestEqualReadingsTakeNoRoom(t *testing.T) {
	t.Parallel()
	w := reported{Bounds: minute(0), samples: counted(everySecond(minute(0)))}
	require.Less(t, len(w.pack()), 90)
	w.samples[59].Reading++
	require.Less(t, len(w.pack()), 90+120)
}

// What a release has stored must stay readable.
func TestFormatVersion1IsReadAsItWasPacked(t *testing.T) {
	t.Parallel()
	stored, err := hex.DecodeString("b0fb9bb79567c0e194b79567c0b4a3b7956702f403808b9cb79567c0a907060ad00f04475df9db")
	require.NoError(t, err)
	want := History{
		summary: summary{newestID: t0 + 2007, newestStart: t0, total: 3, trend: []Point{{minute(0), 3, 250, -1}}},
		windows: []reported{{Bounds: minute(0), total: 3, samples: []Counted{{ID: t0 + 5}, {ID: t0 + 1005}, {ID: t0 + 2007}}}},
	}
	h, err := FromFormat1(string(stored), "")
	require.NoError(t, err)
	require.Equal(t, want, h)

	h, err = FromFormat1(string(stored), "junk")
	require.ErrorIs(t, err, ErrDamaged)
	require.Equal(t, want, h, "the sound part is kept")
}
