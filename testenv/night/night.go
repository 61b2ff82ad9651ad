// Package night makes up what three sites would send over eight hours and after: a switch fault, a camera
// that gets worse, one that never reports, and an uplink outage.
package night

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Length is that of the night.
const Length = 8 * time.Hour

// Night has the times of its faults.
type Night struct {
	Start time.Time
	// The four cameras of north's switch-a lose packets.
	SwitchFault, SwitchFixed time.Time
	// From then on, south's car-park has a tenth of its samples degraded, and ever more.
	Worsened time.Time
	// The last heartbeat of east before its outage, and the first after it.
	UplinkCut, UplinkBack time.Time
}

// Until returns the night that ends in the minute before a time. North's cellar is listed at its start.
func Until(end time.Time) Night {
	start := end.Truncate(time.Minute).Add(-Length)
	at := func(minutes int) time.Time { return start.Add(time.Duration(minutes) * time.Minute) }
	return Night{Start: start, SwitchFault: at(240), SwitchFixed: at(265), Worsened: at(6 * minutesAStep), UplinkCut: at(100), UplinkBack: at(140)}
}

// minutesAStep is how long the worsening camera takes for one more degraded sample a window.
const minutesAStep = 50

type camera struct{ site, device, name, unit string }

var cameras = []camera{
	{"north", "gate", "Main gate", "switch-a"}, {"north", "dock-1", "Dock 1", "switch-a"}, {"north", "dock-2", "Dock 2", "switch-a"}, {"north", "yard", "Yard", "switch-a"},
	{"north", "lobby", "Lobby", "switch-b"}, {"north", "stairs", "Stairs", "switch-b"}, {"north", "roof", "Roof", "switch-b"}, {"north", "cellar", "Cellar", "switch-b"},
	{"south", "entrance", "Entrance", "nvr-1"}, {"south", "car-park", "Staff car park", "nvr-1"}, {"south", "tills", "Tills", "nvr-1"},
	{"east", "fence", "Fence", "mast"}, {"east", "pump", "Pump house", "mast"}, {"east", "track", "Track", "mast"},
}

// Message is a result or an event.
type Message struct {
	IsEvent bool
	Body    []byte
}

// Subject picks the one that it goes to.
func (m Message) Subject(results, events string) string {
	if m.IsEvent {
		return events
	}
	return results
}

// Step is the time between heartbeats.
const Step = 30 * time.Second

// At returns what reaches the centre at the start, or some steps after it.
func (n Night) At(now time.Time) (messages []Message) {
	event := func(e telemetry.Event) {
		body, _ := json.Marshal(e) // It has nothing that can fail.
		messages = append(messages, Message{true, body})
	}
	cut := now.After(n.UplinkCut) && now.Before(n.UplinkBack)
	beats := map[string]*telemetry.Heartbeat{"north": {SilentStreams: 1}, "south": {}, "east": {}}
	for i, c := range cameras {
		stream, label := telemetry.Stream{DeviceNum: c.device, ChannelNum: "1"}, telemetry.Label{Name: c.name, UnitID: c.unit}
		beats[c.site].Streams++
		switch from := now; {
		case now.Equal(n.Start):
			event(telemetry.NewListEvent(c.site, telemetry.EventListed, stream, label, now.UnixMilli()))
		case c.device == "cellar" && now.Equal(n.Start.Add(Step)):
			silent := telemetry.NewStreamEvent(c.site, telemetry.EventSilent, stream, now.UnixMilli(), 0)
			silent.Label = label
			event(silent)
		case c.device == "cellar", c.site == "east" && cut, now.Sub(n.Start)%time.Minute != 0:
		default:
			if c.site == "east" && now.Equal(n.UplinkBack) {
				from = n.UplinkCut.Add(time.Minute)
			}
			for end := now; !end.Before(from); end = end.Add(-time.Minute) { // Fresh results go before a backlog.
				body, _ := json.Marshal(n.result(i, end.Add(-time.Minute), time.Minute))
				messages = append(messages, Message{Body: body})
			}
		}
	}
	for _, site := range []string{"north", "south", "east"} {
		if site != "east" || !cut {
			event(telemetry.NewHeartbeat(site, now.UnixMilli(), *beats[site]))
		}
	}
	return messages
}

func (n Night) result(i int, start time.Time, length time.Duration) telemetry.Result {
	samples := int(length.Seconds())
	c, random := cameras[i], rand.New(rand.NewPCG(uint64(i), uint64(start.Sub(n.Start))))
	degraded, loss := 0, 1+2*random.Float64()
	switch {
	case c.unit == "switch-a" && !start.Before(n.SwitchFault) && start.Before(n.SwitchFixed):
		degraded, loss = 45+random.IntN(15), 20+20*random.Float64()
	case c.device == "car-park" && start.Before(n.Start):
		degraded = max(8-int(n.Start.Sub(start).Hours()/24), 0) * samples / 300
	case c.device == "car-park":
		degraded = min(max(int(start.Sub(n.Start).Minutes())/minutesAStep, 2), 60)
		loss += min(float64(degraded)/2, 6)
	case random.IntN(20) == 0:
		degraded = 1
	}
	r := telemetry.Result{
		ID: telemetry.Digest(fmt.Appendf(nil, "%d:%d", i, start.Unix())), Site: c.site, Stream: telemetry.Stream{DeviceNum: c.device, ChannelNum: "1"}, UnitID: c.unit,
		WindowStart: start.UnixMilli(), WindowEnd: start.Add(length).UnixMilli(), SampleCount: samples, ExpectedCount: samples,
		DegradedCount: degraded, LongestDegradedRun: degraded,
	}
	if r.CreateTime, r.ModifyTime = r.WindowEnd, r.WindowEnd; degraded > 0 {
		r.LostRateMax = float64(int(100*loss)) / 100
		r.LostRate = r.LostRateMax * float64(degraded) / float64(samples)
	}
	if 20*degraded > samples {
		r.LostRateP95 = r.LostRateMax
	}
	if r.LostRateMax >= 10 {
		r.SevereCount = degraded
	}
	return r
}

// Before returns the results of the 13 days before the night, in ten-minute windows. In them the worsening camera begins to lose packets.
func (n Night) Before() (messages []Message) {
	const days, window = 13, 10 * time.Minute
	end := n.Start.Truncate(window)
	for start := end.Add(-days * 24 * time.Hour); start.Before(n.Start); {
		length := window
		if !start.Before(end) {
			length = time.Minute
		}
		for i, c := range cameras {
			if c.device != "cellar" {
				body, _ := json.Marshal(n.result(i, start, length))
				messages = append(messages, Message{Body: body})
			}
		}
		start = start.Add(length)
	}
	return messages
}

// Messages returns all that reach the centre from the start up to a time.
func (n Night) Messages(until time.Time) (messages []Message) {
	for now := n.Start; !now.After(until); now = now.Add(Step) {
		messages = append(messages, n.At(now)...)
	}
	return messages
}
