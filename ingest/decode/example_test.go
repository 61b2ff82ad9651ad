package decode_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/ingest/decode"
)

func TestExampleFitsTheSettingsOrIsLeftOut(t *testing.T) {
	for want, config := range map[string]decode.Config{
		`quality/test-camera/1 {"lostRate":1}`:                           {},
		`loss {"deviceNum":"test-camera","channelNum":"1","lostRate":1}`: {Topic: "loss"},
		`cams/test-camera/q {"channelNum":"1","lostRate":1}`:             {Topic: "cams/+/q"},
		`test-unit/x/1/test-camera {"lostRate":1}`:                       {TopicPattern: "{unitId}/+/{channelNum}/{deviceNum}/#"},
		` `: {Transform: ".stats[]"},
	} {
		decoder, err := decode.New(config)
		require.NoError(t, err)
		topic, payload := decoder.Example()
		require.Equal(t, want, topic+" "+payload)
	}
}
