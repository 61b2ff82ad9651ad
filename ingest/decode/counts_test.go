package decode

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

func TestCounts(t *testing.T) {
	d := newDecoder(t, Config{})
	read := func(members string) telemetry.Sample { return accepted(t, d, "quality/a/1", "{"+members+"}") }
	twoPercent := &telemetry.Counts{Packets: telemetry.Packets{Lost: 20, Received: 980}}
	for _, members := range []string{
		`"lostPackets":20,"receivedPackets":980`, `"lost_packets":" 20","RECEIVED-PACKETS":9.8e2`,
		`"lostPackets":20.0,"receivedPackets":980,"lostPacketsTotal":7,"receivedPacketsTotal":5000,"session":1,"session":2`,
	} {
		require.Equal(t, []any{2.0, twoPercent}, []any{read(members).LostRate, read(members).Counts}, members)
	}
	for _, members := range []string{
		`"lostPackets":0,"receivedPackets":0`, `"lostPackets":null,"receivedPackets":5`, `"lostPackets":-1,"receivedPackets":5`,
		`"lostPacketsTotal":"N/A","receivedPacketsTotal":5`, `"lostRate":null,"lostPackets":1,"receivedPackets":5`,
	} {
		require.True(t, read(members).Unmeasured, members)
	}

	beside := read(`"lostRate":7,"lostPackets":20,"receivedPackets":980`)
	require.Equal(t, []any{7.0, twoPercent}, []any{beside.LostRate, beside.Counts})
	require.Nil(t, read(`"lostRate":7,"lostPackets":"many"`).Counts)

	totals := read(`"lostPacketsTotal":-2,"receivedPacketsTotal":980`)
	require.Equal(t, &telemetry.Counts{Packets: telemetry.Packets{Lost: -2, Received: 980}, Totals: true, Unrated: true}, totals.Counts)
	require.False(t, totals.Unmeasured)
	session := func(text string) uint32 {
		return read(`"lostPacketsTotal":0,"receivedPacketsTotal":0,"session":` + text).Counts.Session
	}
	require.Equal(t, session(`7`), session(`"7"`))
	require.NotEqual(t, session(`7`), session(`8`))

	for members, cause := range map[string]string{
		`"lostPackets":70`: "receivedPackets is missing", `"receivedPacketsTotal":70`: "lostPacketsTotal is missing",
		`"lostPackets":0.5,"receivedPackets":9`: "whole number", `"lostPackets":1,"receivedPackets":"1,234"`: "plain digits",
		`"lostPackets":1,"receivedPackets":1e19`: "10^13", `"lostPackets":1,"lost_packets":2,"receivedPackets":1`: "twice",
	} {
		refused(t, d, "quality/a/1", "{"+members+"}", BadCounts, cause)
	}
}

func TestWordsForNoReading(t *testing.T) {
	d := newDecoder(t, Config{})
	for _, written := range []string{
		`"N/A"`, `"n/a"`, `N/A`, `"NA"`, `"#N/A"`, `"n.a."`, `"unavailable"`, `"Unknown"`, `undefined`, `nil`, `"<nil>"`, `"(null)"`, `"-"`, `"--"`, `"—"`, `"no data"`, `"NOT_AVAILABLE"`,
	} {
		require.True(t, accepted(t, d, "quality/a/1", withRate(written)).Unmeasured, written)
	}
}
