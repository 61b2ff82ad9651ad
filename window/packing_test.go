package window

import (
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMemorySurvivesPackingAndDamageIsNoticed(t *testing.T) {
	t.Parallel()
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		m := memory{pastNewestID: sampleID(random.Int64()), pastNewestStart: random.Int64(), trendEnd: t0, trend: []uint16{0, 10000}}
		for range 1 + random.IntN(5) {
			w := reported{bounds: bounds{random.Int64N(2 * t0), 1 + random.Int64N(1e8)}}
			for range 1 + random.IntN(50) {
				w.ids = append(w.ids, []sampleID{sampleID(w.start + random.Int64N(w.length)), sampleID(random.Int64()), serialID(t0, random.Uint32())}[random.IntN(3)])
			}
			slices.Sort(w.ids)
			m.recent = append(m.recent, w)
		}
		packed := m.packRecent()
		unpacked, err := unpackRecent(string(packed))
		require.NoError(t, err, "seed %d", seed)
		require.Equal(t, m, unpacked, "seed %d", seed)

		packed[random.IntN(len(packed))] ^= 1 << random.IntN(8)
		_, err = unpackRecent(string(packed))
		require.ErrorIs(t, err, errUnpack, "seed %d", seed)
	}
}

// What a release has stored must stay readable. If this fails, raise FormatVersion and migrate.
func TestFormatVersion1IsReadAsWritten(t *testing.T) {
	t.Parallel()
	require.Equal(t, "1", FormatVersion)
	m := memory{
		pastNewestID: t0 - 1000, pastNewestStart: t0 - 60_000, trend: []uint16{250}, trendEnd: t0 + 60_000,
		recent: []reported{{bounds{t0, 60_000}, []sampleID{t0 + 5, t0 + 1005, t0 + 2007}}},
	}
	const stored = "b0fb9bb79567c0e194b79567c0b4a3b7956702f403808b9cb79567c0a907060ad00f04475df9db"
	require.Equal(t, stored, hex.EncodeToString(m.packRecent()))

	r, err := parseRecord(serialID(t0, 7), "2.5|60000|u%7C1|1772403000000|fps=25")
	require.NoError(t, err)
	require.Equal(t, []any{"1772403000000.7", 2.5, true, []Extra{{"fps", 25}}}, []any{r.id.field(), r.lostRate, r.restamped, r.extras})
	require.Equal(t, []sampleID{t0}, parseIndex("\x00\x00\x01\x9c\xab\x73\x82\xc0"))
	require.Equal(t, "37d133836a9a2dc841ca8f8851be4bbe", resultID("edge", camera, bounds{t0, 60_000}, []record{r}))
}
