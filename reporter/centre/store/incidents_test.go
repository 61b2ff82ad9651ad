package store_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

func TestTheRuleForDegradedStreams(t *testing.T) {
	c := start(t)
	c.now = at(100)
	var want []string
	for drawing, spans := range map[string][]string{
		"bb...bb": nil, "aaaaaaa": nil, "b..b.b": nil, "s.....s": nil,
		"b.b.b": {"0-5"}, ".b b b": {"1-6"}, "..S..": {"2-3"}, "b.S": {"0-3"}, "b...b..bb": {"4-9"},
		"bbb....b": {"0-8"}, "bbb.....b": {"0-3"}, "S    b    b": {"0-11"}, "S  ...S": {"0-1", "6-7"},
	} {
		device := fmt.Sprintf("%x", drawing)
		c.add(camera{site: "s", device: device}.windows(0, drawing)...)
		for _, span := range spans {
			want = append(want, "degraded s "+device+" "+span)
		}
	}
	c.requireIncidents(want...)
}

func TestAnIncidentClosesAfterFiveGoodOrMissingWindows(t *testing.T) {
	c := start(t)
	c.live(map[camera]string{{"s", "good", ""}: "S....", {"s", "gone", ""}: "S"})
	c.requireIncidents("degraded s good 0-", "degraded s gone 0-")
	c.runUntil(at(6)+5000, "s")
	c.add(camera{"s", "good", ""}.windows(5, ".")...)
	c.requireIncidents("degraded s good 0-1", "degraded s gone 0-")
	c.runUntil(at(7), "s")
	c.requireIncidents("degraded s good 0-1", "degraded s gone 0-1")
}

func TestLateSamplesCanMakeAWindowGoodOrBad(t *testing.T) {
	c, cam := start(t), camera{site: "s", device: "cam"}
	c.now = at(100)
	c.add(append(cam.windows(0, "bbbbbbbbbb"), cam.windows(18, "bbb")...)...)
	c.add(marshal(cam.result(14, 0, 3, 90)))
	c.requireIncidents("degraded s cam 0-21")
	require.Equal(t, 90.0, *c.incidents()[0].LostRateMax)

	c.add(marshal(cam.result(14, 50, 0, 0)))
	c.requireIncidents("degraded s cam 0-10", "degraded s cam 18-21")
	require.Equal(t, 2.0, *c.incidents()[0].LostRateMax)
	c.add(marshal(cam.result(14, 0, 3, 5)))
	c.requireIncidents("degraded s cam 0-21")
}

func TestSilences(t *testing.T) {
	c := start(t)
	cam := func(device string) camera { return camera{site: "s", device: device} }
	c.runUntil(at(1), "s")
	c.add(cam("never").event(telemetry.EventListed, at(0), 0), cam("never").event(telemetry.EventSilent, at(1), 0))
	for _, device := range []string{"short", "long", "retired", "lost event"} {
		c.add(cam(device).event(telemetry.EventSilent, at(1), at(0.5)))
	}
	c.runUntil(at(2), "s")
	c.requireIncidents()
	c.runUntil(at(2.5), "s")
	c.add(cam("short").event(telemetry.EventResumed, at(2.5), at(0.5)))
	c.requireIncidents("silent s never 0-")
	c.runUntil(at(3), "s")
	c.requireIncidents("silent s never 0-", "silent s long 0.5-", "silent s retired 0.5-", "silent s lost event 0.5-")

	c.runUntil(at(20), "s")
	c.add(cam("long").event(telemetry.EventResumed, at(4), at(0.5)), cam("retired").event(telemetry.EventRetired, at(5), 0))
	c.add(cam("lost event").windows(8, "..........")...)
	c.requireIncidents("silent s never 0-", "silent s long 0.5-4", "silent s retired 0.5-5", "silent s lost event 0.5-8")
}

func TestAnUnheardSitesCamerasAreNotCalledSilent(t *testing.T) {
	c, cam := start(t), camera{site: "s", device: "cam"}
	c.runUntil(at(5), "s")
	c.add(append(cam.windows(0, "...."), cam.event(telemetry.EventSilent, at(5), at(4.5)))...)
	c.runUntil(at(7))
	c.requireIncidents()
	c.runUntil(at(30))
	c.requireIncidents("site s 5-")
	c.add(beat("s", at(30)), cam.event(telemetry.EventResumed, at(5.5), at(4.5)))
	c.requireIncidents("site s 5-30")
}

func TestTheCentresDowntimeIsNoOnesSilence(t *testing.T) {
	c := start(t)
	c.runUntil(at(1), "back", "gone", "gone before")
	c.runUntil(at(5), "back", "gone")
	c.now = at(60)
	c.tick()
	c.runUntil(at(62), "back")
	c.requireIncidents("site gone before 1-")
	c.runUntil(at(63), "back")
	c.requireIncidents("site gone before 1-", "site gone 60-")
}

func TestACentreThatIsBehindJudgesByWhatItHasRead(t *testing.T) {
	c := start(t)
	c.runUntil(at(1), "s")
	for ms := at(1.5); ms <= at(30); ms += 30_000 {
		c.now = ms
		arrived := read(beat("s", ms), ms)
		c.now = at(30)
		require.NoError(t, c.Tick(t.Context(), c.time(), false))
		_, err := c.Add(t.Context(), c.time(), arrived)
		require.NoError(t, err)
		c.requireIncidents()
	}
}

func TestAHeartbeatsProblemIsAnIncident(t *testing.T) {
	c := start(t)
	c.runUntil(at(1), "s")
	for _, ms := range []int64{at(1.5), at(2)} {
		c.now = ms
		c.add(beat("s", ms, "Redis is full.", "So is\nthe disk."))
	}
	c.requireIncidents("site s 1.5-")
	require.Equal(t, []string{"Redis is full.", "So is the disk."}, c.incidents()[0].Problems)
	require.EqualValues(t, "problem", c.sites()[0].State)
	c.runUntil(at(4), "s")
	c.requireIncidents("site s 1.5-2.5")
	require.EqualValues(t, "up", c.sites()[0].State)
}

func TestASiteWithAWrongClockIsHeardAndThenMissed(t *testing.T) {
	c := start(t)
	for c.now < at(10) {
		c.runUntil(c.now + 30_000)
		c.add(beat("ahead", c.now+1000*minute), beat("behind", c.now-1000*minute))
	}
	for _, site := range c.sites() {
		require.EqualValues(t, "up", site.State, site.Site)
	}
	c.runUntil(at(13))
	for _, site := range c.sites() {
		require.EqualValues(t, "down", site.State, site.Site)
	}
}

func TestTheRuleForUnits(t *testing.T) {
	c := start(t)
	c.now = at(100)
	unit := func(name string, drawings ...string) {
		for i, drawing := range drawings {
			c.add(camera{"s", fmt.Sprint(name, i), name}.windows(0, drawing)...)
		}
	}
	unit("half", "S", ".S", "..SS", ".", ".", ".")
	unit("less", "S", "S", "S", ".", ".", ".", ".")
	unit("two", "S", "S")
	unit("slow", "S", "S", "...S")
	var units, parts []string
	for _, i := range c.incidents() {
		if i.Kind == "unit" {
			units = append(units, brief(i))
		} else if i.PartOf != nil {
			parts = append(parts, i.DeviceNum)
		}
	}
	require.Equal(t, []string{"unit s half 0-4"}, units)
	require.ElementsMatch(t, []string{"half0", "half1", "half2"}, parts)
}

func TestAUnitsSizeIsThatOfItsTime(t *testing.T) {
	c := start(t)
	c.now = at(100)
	var bodies []string
	for i := range 15 {
		cam := camera{"s", fmt.Sprint("cam", i), "u"}
		switch {
		case i < 3: // A dead switch.
			bodies = append(bodies, cam.event(telemetry.EventSilent, at(21), at(20)), cam.event(telemetry.EventResumed, at(30+i), at(20)))
		case i < 7:
			bodies = append(bodies, cam.event(telemetry.EventListed, at(0), 0), cam.event(telemetry.EventRetired, at(10), 0))
		case i < 11:
			bodies = slices.Concat(bodies, cam.windows(0, "."), camera{"s", cam.device, "other"}.windows(10, "."))
		default:
			bodies = append(bodies, cam.windows(50, ".")...)
		}
	}
	c.add(bodies...)
	c.requireIncidents("unit s u 20-32", "silent s u cam0 20-30 part", "silent s u cam1 20-31 part", "silent s u cam2 20-32 part")
}
