package window

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

type labels = map[telemetry.Stream]telemetry.Label

var gate = telemetry.Label{Name: "Gate", UnitID: "north"}

// told runs the loops and returns their events in short.
func (s *site) told() (texts []string) {
	s.t.Helper()
	require.NoError(s.t, s.lister.step(s.t.Context()))
	for _, e := range s.events() {
		texts = append(texts, fmt.Sprintf("%s %s %s/%s seen=%t", e.Type, e.DeviceNum, e.Name, e.UnitID, e.LastSeen != 0))
	}
	return texts
}

func TestListedStreamFromItsRowToItsRetirement(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.List(labels{camera: gate})
	require.Equal(t, []string{"listed cam Gate/north seen=false"}, s.told())
	s.pass(time.Minute)
	require.Equal(t, []string{"silent cam Gate/north seen=false"}, s.told())
	require.Equal(t, StreamState{Stream: camera, Name: "Gate", UnitID: "north", Listed: true, Silent: true, Recent: []float32{}}, one(t, mustStreams(s)))

	s = s.another()
	s.List(labels{camera: gate})
	require.Empty(t, s.told(), "a restart is no change")
	s.add(sample(camera, t0, 1))
	require.Equal(t, []string{"resumed cam Gate/north seen=false"}, s.told())
	require.Equal(t, "north", one(t, s.closeAll()).UnitID)

	s.List(labels{camera: {Name: "Yard"}})
	require.Equal(t, []string{"listed cam Yard/ seen=false", "silent cam Yard/ seen=true"}, s.told())
	s.pass(8 * day)
	require.Equal(t, []string{"listed cam Yard/ seen=false"}, s.told(), "its name is told again")
	require.Len(t, mustStreams(s), 1, "it is not forgotten")

	s.List(labels{})
	require.Empty(t, s.told(), "its last samples may be on their way")
	s.pass(2 * time.Second)
	require.Equal(t, []string{"retired cam Yard/ seen=false"}, s.told())
	require.Empty(t, mustStreams(s))
	require.Zero(t, s.rdb.Exists(t.Context(), s.keys.listed(), s.keys.clocks(), string(s.keys)+"device:cam").Val())
}

func TestGatewayRetiresOnlyWhatItListed(t *testing.T) {
	t.Parallel()
	a := newSite(t, func(c *Config) { c.GatewayID = "a" })
	b := a.another(func(c *Config) { c.GatewayID = "b" })
	a.List(labels{camera: gate})
	b.List(labels{})
	require.Len(t, a.told(), 1)
	a.pass(2 * time.Second)
	require.Empty(t, b.told())
}

func TestEventsCarryTheUnitOfAStreamsSamples(t *testing.T) {
	t.Parallel()
	s, reading := newSite(t), sample(camera, t0, 1)
	reading.UnitID = "rack 7"
	s.add(reading)
	s.pass(time.Minute)
	require.Equal(t, []string{"silent cam /rack 7 seen=true"}, s.told())
}

func TestRetireTakesAChannelOrAWholeDevice(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, stream := range []telemetry.Stream{{DeviceNum: "a*", ChannelNum: "1"}, {DeviceNum: "a*", ChannelNum: "12"}, {DeviceNum: "a*", ChannelNum: "2"}, channel1("ab")} {
		s.add(sample(stream, t0, 1))
	}
	retire := func(channel string) int {
		retired, err := Retire(t.Context(), s.rdb, s.cfg.Namespace, telemetry.Stream{DeviceNum: "a*", ChannelNum: channel})
		require.NoError(t, err)
		return len(retired)
	}
	require.Equal(t, []int{1, 0, 2}, []int{retire("1"), retire("1"), retire("")})
	require.Len(t, s.told(), 3)
	require.Equal(t, "ab", one(t, mustStreams(s)).DeviceNum)
	require.Equal(t, 4, counted(s.closeAll()), "their samples are still reported")
}

func TestListedStreamsDoNotKeepOthersFromBeingForgotten(t *testing.T) {
	t.Parallel()
	s, listed := newSite(t), labels{}
	for i := range silencePage + 1 {
		listed[channel1(strconv.Itoa(i))] = gate
	}
	s.List(listed)
	s.told()
	s.pass(time.Second)
	s.add(sample(camera, t0, 1))
	s.closeAll()
	s.pass(8 * day)
	s.told()
	s.told()
	require.Len(t, mustStreams(s), len(listed))
}
