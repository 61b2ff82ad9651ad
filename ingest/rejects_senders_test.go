package ingest

import (
	"fmt"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/ingest/decode"
)

func TestRejectsAreGroupedBySenderAndTheQuietestMakeWay(t *testing.T) {
	decoder, err := decode.New(decode.Config{})
	require.NoError(t, err)
	log := newRejectLog(decoder, zerolog.Nop())
	p := &Pipeline{writer: &writer{rejects: log}}
	for i := range 1000 {
		log.Reject(Reject{Reason: ReasonForbidden, Topic: fmt.Sprintf("quality/cam-%d/1", i), Client: "recorder"})
		log.Reject(Reject{Reason: ReasonForbidden, Client: fmt.Sprintf("noisy (192.0.2.1:%d)", 40000+i)})
	}
	all := p.RejectsBySender("", "")
	require.Equal(t, "noisy (192.0.2.1) 1000", fmt.Sprint(all[0].Sender, " ", all[0].Count))
	require.Less(t, len(all), 2*sendersPerReason)
	require.Equal(t, "cam-801", all[sendersPerReason-1].Sender)
	require.Len(t, p.RejectsBySender(ReasonForbidden, "CAM-99"), 10)
	require.Empty(t, p.RejectsBySender(ReasonConnection, ""))
}
