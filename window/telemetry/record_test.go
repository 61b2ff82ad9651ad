package telemetry_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

const saved = `{"id":"a","deviceNum":"1.0","channelNum":"1","windowStart":1772403000000,"windowEnd":1772403060000,"lostRate":2.5,"sampleCount":60,` +
	`"extras":{"fps":{"mean":25,"min":25,"max":25,"count":59}}}`

func TestWholeNumbersMayHaveBeenThroughAFloat(t *testing.T) {
	want, err := telemetry.ParseRecord([]byte(saved))
	require.NoError(t, err)
	got, err := telemetry.ParseRecord([]byte(strings.NewReplacer(":60,", ": 60.0 ,", "59", "59.00", "1772403000000", "1.772403e+12").Replace(saved)))
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestAWrongFieldIsNamedInPlainWords(t *testing.T) {
	for want, spoilt := range map[string]string{
		"sampleCount is not a whole number": strings.Replace(saved, ":60,", ":60.5,", 1),
		"lostRate is not a number":          strings.Replace(saved, "2.5", `"2.5"`, 1),
		"deviceNum is not text in quotes":   strings.Replace(saved, `"1.0"`, "1.0", 1),
		"not a JSON object, or cut off":     saved[:40],
	} {
		_, err := telemetry.ParseRecord([]byte(spoilt))
		require.EqualError(t, err, want)
	}
}
