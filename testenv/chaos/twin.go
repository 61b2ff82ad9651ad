package chaos

import (
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/fleet"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

// twinSite is a second box on the same host, whose cameras have the same names and send the same
// samples. Only the sites' names keep the stream from dropping one's results as repeats of the other's.
type twinSite struct {
	fleet     *fleet.Fleet
	fleetDone func() error
	reader    rig.JetStreamReader
}

func (s *site) startTwin() {
	s.injected = append(s.injected, "a second site has the same host name")
	g := rig.NewGateway(s.t, s.Binary, "--nats-url", "nats://gateway:secret@"+s.nats.Addr,
		"--sample-interval", s.Interval.String(), "--grace", "1s", "--window", s.Window.String()).Unnamed()
	g.Start()
	if s.centre.Site = s.gateways[0].Site(); s.centre.Site == g.Site() {
		s.fail("both sites are named %q", g.Site())
	}
	s.twinSite = &twinSite{reader: rig.JetStreamReader{JS: s.js, Name: s.reader.Name, Centre: &fleet.Centre{Site: g.Site()}}}
	s.twinSite.fleet, s.twinSite.fleetDone = s.newFleet(g.MQTTURL())
}

func (s *site) finishTwin() {
	twin := s.twinSite
	twin.fleet.Finish()
	testenv.Must(s.t, twin.fleetDone())
	s.await("the twin's results are stored", func() bool {
		return twin.reader.CatchUp() == nil && twin.reader.Centre.Counted() >= twin.fleet.Acknowledged()
	})
	testenv.Must(s.t, twin.fleet.Check(twin.reader.Centre).Err())
}
