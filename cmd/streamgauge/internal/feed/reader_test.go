package feed

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
)

func TestLongReadsShowProgress(t *testing.T) {
	var notes strings.Builder
	in := NewReader(console.Console{Err: &notes})
	in.nextProgress = time.Time{}
	const line = `{"id":"x"}` + "\n"
	require.NoError(t, in.readLines(t.Context(), strings.NewReader(line), int64(4*len(line)), func(string, []byte) error { return nil }))
	require.Equal(t, "reading the file: 1 messages, 25%\n", notes.String())
}
