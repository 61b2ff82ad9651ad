package feed

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSince(t *testing.T) {
	now := time.Now()
	for text, want := range map[string]time.Duration{"90m": 90 * time.Minute, "12H": 12 * time.Hour, "2d": 48 * time.Hour, "1d 12h": 36 * time.Hour, "0.5d": 12 * time.Hour} {
		from, err := ParseSince(text, now)
		require.NoError(t, err)
		require.Equal(t, want, now.Sub(from))
	}
}
