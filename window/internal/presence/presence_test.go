package presence_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/window/internal/presence"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

func TestStoreIsToldOnlyWhatIsNews(t *testing.T) {
	t.Parallel()
	var stream presence.Stream
	var update presence.Update
	note := func(second int64, sample telemetry.Sample) string {
		update = presence.Update{At: time.Unix(second, 0), Step: 5 * time.Second}
		update.Note(&stream, "cam:1", &sample)
		return fmt.Sprint(update.Heard, update.Clocks)
	}
	ahead := func(ms int64) telemetry.Sample { return telemetry.Sample{Arrived: 10_000, Timestamp: 10_000 + ms} }
	const nothing, heard = "[] map[]", "[cam:1] map[]"

	require.Equal(t, nothing, note(60, telemetry.Sample{Unmeasured: true}))
	require.Equal(t, "[cam:1] map[cam:1:-300]", note(61, ahead(-300)))
	require.Equal(t, nothing, note(65, ahead(-300)))
	require.Equal(t, heard, note(66, ahead(699)), "the clock is within a second of what was written")
	require.Equal(t, "[cam:1] map[cam:1:]", note(71, telemetry.Sample{Arrived: 10_000}), "it no longer has a timestamp")
	require.Equal(t, "[cam:1] map[cam:1:700]", note(76, ahead(700)))

	update.Undo()
	require.Equal(t, "[cam:1] map[cam:1:700]", note(77, ahead(700)), "a failed commit told nothing")
}
