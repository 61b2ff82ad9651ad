package store_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/reporter/centre/store"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

func TestACameraIsToldOfWhenItOpensAndWhenItCloses(t *testing.T) {
	c, cam := start(t), camera{site: "s", device: "cam"}
	c.add(cam.event(telemetry.EventListed, t0, 0))
	c.live(map[camera]string{cam: "bbbbbb"})
	opened := c.requireNotices("opened degraded s cam 0-")
	require.Equal(t, "The cam", opened[0].Incidents[0].Name)
	c.live(map[camera]string{cam: "......"})
	closed := c.requireNotices("closed degraded s cam 0-6")
	require.Equal(t, opened[0].Incidents[0].ID, closed[0].Incidents[0].ID)
}

func TestAUnitIsToldOfOnceHoweverItsCamerasBegin(t *testing.T) {
	for _, drawings := range [][]string{
		{"SSSSSSSS", "SSSSSSSS", "SSSSSSSS"}, {"SSSSSSSS", ".SSSSSSS", "..SSSSSS"}, {"SSSSSSSS", "..b.b.bb", "..b.b.bb"},
	} {
		t.Run(strings.Join(drawings, " "), func(t *testing.T) {
			c, cameras := start(t), map[camera]string{{"s", "well", "u"}: "."}
			for i, drawing := range drawings {
				cameras[camera{"s", fmt.Sprint(i), "u"}] = drawing + "....."
			}
			c.live(cameras)
			c.requireNotices("opened unit s u 0-", "closed unit s u 0-8")
		})
	}
}

func TestALoneCameraOfAUnitWaitsOnlyUntilItIsKnownToBeAlone(t *testing.T) {
	c := start(t)
	c.live(map[camera]string{{"s", "a", "u"}: "bbb", {"s", "b", "u"}: "...", {"s", "c", "u"}: "..."})
	c.requireNotices("opened degraded s u a 0-")
}

func TestManyCamerasOfASiteAtOnceMakeOneNotice(t *testing.T) {
	c, cameras := start(t), map[camera]string{}
	for i := range 20 {
		cameras[camera{site: "s", device: fmt.Sprint(i)}] = "S"
	}
	c.live(cameras)
	c.requireNotices("summary 20")
}

func TestAnOutageIsToldOfAndThenItsBacklogInOneSummary(t *testing.T) {
	c, bad := start(t), camera{site: "s", device: "always bad"}
	c.live(map[camera]string{bad: "SS"})
	c.requireNotices("opened degraded s always bad 0-")
	c.runUntil(at(120))
	c.requireNotices("opened site s 2-")

	c.add(append(bad.windows(119, "S"), beat("s", c.now))...)
	for from := 2; from < 110; from += 9 {
		c.add(append(bad.windows(from, "SSSSSSSSS"), camera{site: "s", device: "flapping"}.windows(from, "S")...)...)
		c.runUntil(c.now+4000, "s")
	}
	c.add(bad.windows(110, "SSSSSSSSS")...)
	c.runUntil(c.now+30_000, "s")
	c.requireNotices("closed site s 2-120", "summary 12")
}

func TestNewsThatLateResultsDisproveIsWithdrawn(t *testing.T) {
	c, cam := start(t), camera{site: "s", device: "cam"}
	c.runUntil(at(1), "s")
	c.add(marshal(cam.result(0, 0, 2, 50)))
	c.runUntil(at(1.5), "s")
	c.add(marshal(cam.result(0, 58, 0, 0)))
	c.requireIncidents()
	c.requireNotices("opened degraded s cam 0-", "withdrawn degraded s cam 0-1.5")
}

func TestAnIncidentWhoseStartMovesIsNotToldOfAgain(t *testing.T) {
	c, cam := start(t), camera{site: "s", device: "cam"}
	c.live(map[camera]string{cam: "  S"})
	first := c.requireNotices("opened degraded s cam 2-")[0].Incidents[0].ID
	c.add(cam.windows(0, "SS")...)
	c.runUntil(at(12), "s")
	require.Equal(t, first, c.requireNotices("closed degraded s cam 0-3")[0].OpenedAs)
}

func TestMutes(t *testing.T) {
	c := start(t)
	short, long, inUnit, heard := camera{"s", "short", ""}, camera{"s", "long", ""}, camera{"s", "in unit", "u"}, camera{"s", "heard", ""}
	c.live(map[camera]string{short: ".", long: ".", inUnit: ".", heard: "."})
	for _, m := range []store.Mute{{Stream: short.stream()}, {Stream: telemetry.Stream{DeviceNum: "long"}}, {UnitID: "u"}} {
		m.Site, m.Until = "s", at(13)
		require.NoError(t, c.Mute(t.Context(), c.time(), m))
	}
	for _, typo := range []store.Mute{{Site: "t"}, {Site: "s", UnitID: "v"}, {Site: "s", Stream: telemetry.Stream{DeviceNum: "long", ChannelNum: "2"}}} {
		require.ErrorIs(t, c.Mute(t.Context(), c.time(), typo), store.ErrNotFound)
	}
	c.live(map[camera]string{short: "S", long: "SSSSSSSSSS", inUnit: "S", heard: "SSSSSSSSSS"})
	c.requireNotices("opened degraded s heard 2-")
	require.EqualValues(t, 1, c.sites()[0].OpenIncidents["degraded"])
	c.runUntil(at(14), "s")
	c.requireNotices("opened degraded s long 2-")

	require.NoError(t, c.Mute(t.Context(), c.time(), store.Mute{Site: "s", Until: at(1000)}))
	c.runUntil(at(17))
	c.requireNotices()
	was, err := c.Unmute(t.Context(), c.time(), store.Mute{Site: "s"})
	require.NoError(t, err)
	require.True(t, was)
	c.tick()
	c.requireNotices("opened site s 14-")
}

func TestARemovedSiteHasNoAlertsAndKeepsItsHistory(t *testing.T) {
	c, cam := start(t), camera{site: "s", device: "cam"}
	c.add(camera{site: "s", device: "dead"}.event(telemetry.EventSilent, t0, t0))
	c.live(map[camera]string{cam: "SSS"})
	c.requireNotices("opened degraded s cam 0-", "opened silent s dead 0-")
	c.runUntil(at(4), "s")
	require.NoError(t, c.RemoveSite(t.Context(), c.time(), "s"))
	require.ErrorIs(t, c.RemoveSite(t.Context(), c.time(), "t"), store.ErrNotFound)
	c.runUntil(at(30))
	c.requireNotices()
	c.requireIncidents("degraded s cam 0-3", "silent s dead 0-4")
	require.EqualValues(t, "removed", c.sites()[0].State)
	require.EqualValues(t, 180, c.report(rankingOf(always)).Streams[0].SampleCount)

	require.NoError(t, c.AddSite(t.Context(), c.time(), "s"))
	c.runUntil(at(35), "s")
	c.requireNotices()
	require.EqualValues(t, "up", c.sites()[0].State)
}

func TestOneCentreAtATimeSendsToAReceiver(t *testing.T) {
	c := start(t)
	c.live(map[camera]string{{site: "s", device: "cam"}: "S"})
	claim := func(s *store.Store, after time.Duration) int {
		waiting, err := s.Claim(t.Context(), c.time().Add(after), "hook", time.Minute)
		require.NoError(t, err)
		return len(waiting)
	}
	other := c.open()
	require.Equal(t, 1, claim(c.Store, 0))
	require.Zero(t, claim(other, 59*time.Second))
	require.Equal(t, 1, claim(other, time.Minute), "the first has died")
}
