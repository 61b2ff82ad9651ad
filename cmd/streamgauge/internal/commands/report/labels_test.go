package report

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

func TestNamesShowAndRetiredStreamsLeaveTheSilentList(t *testing.T) {
	t.Parallel()
	j := &journal{start: t0}
	list := func(kind telemetry.EventType, device, name string, minutes int) {
		stream := telemetry.Stream{DeviceNum: device, ChannelNum: "1"}
		j.events = append(j.events, marshal(telemetry.NewListEvent("north", kind, stream, telemetry.Label{Name: name, UnitID: "u1"}, j.at(minutes))))
	}
	list(telemetry.EventListed, "gate", "=Front gate", 2)
	list(telemetry.EventListed, "gate", "Old name", 0)
	for _, device := range []string{"gone", "never", "back"} {
		j.event(telemetry.EventSilent, "north", device, 4, 3)
		list(telemetry.EventRetired, device, device, 5)
	}
	list(telemetry.EventListed, "back", "Back", 6)
	j.event(telemetry.EventSilent, "north", "back", 7, 6)
	for m := range 10 {
		if j.result("north", "gate", m, 0, 60, 5); m < 3 {
			j.result("north", "gone", m, 60, 0, 0)
		}
	}
	table, _ := reportOn(t, Cmd{}, j.lines())
	require.Contains(t, table, `
RANK  DEGRADED  MEAN%  WORST%  COVERAGE%  STATE    SITE   DEVICE  CHANNEL  UNIT  NAME
1     10m0s     5.00   5.00    100.00     up       north  gate    1        u1    =Front gate
2     0s        0.00   0.00    60.00      retired  north  gone    1        u1    gone

Silent streams
SILENT  COVERAGE%  STATE                             SITE   DEVICE  CHANNEL  UNIT  NAME
6m0s    0.00       silent since 2026-03-01 22:16:00  north  back    1        u1    Back

`)
	saved, _ := reportOn(t, Cmd{Format: "csv"}, j.lines())
	require.Regexp(t, `state,since,name\n1,north,gate,1,u1,.*,up,,'=Front gate\n`, saved)
}
