package chaos

import (
	"encoding/json"
	"net/url"
	"time"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/fleet"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

// realCentre is `streamgauge centre` in place of a subscriber. The ledger is checked against its API.
type realCentre struct {
	centres []*rig.Centre
	// There is either postgres, or the disk of the SQLite file and the centre's own NATS.
	postgres   *testenv.Postgres
	centreDisk *testenv.SmallDisk
}

const siteName = "north"

var centreFaults = []fault{
	centreKilled, centreKilled, centreStopped, centrePaused, databaseKilled, databaseKilled, centreDiskFull, centreDiskFull,
	natsRestarted.only(func(s *site) bool { return s.twoCentres }), uplinkCut, uplinkSwallows, confirmationsLost, gatewayKilled, redisKilled,
}

// startRealCentre returns the settings by which a gateway reaches it.
func (s *site) startRealCentre() (args []string) {
	s.subscriber, s.centre = new(fleet.Centre), new(fleet.Centre)
	binary := s.Binary
	if s.onPostgres {
		s.postgres = testenv.StartPostgres(s.t)
		args = []string{"--database-url", s.postgres.URL()}
	} else {
		s.centreDisk = testenv.NewSmallDisk(s.t, 256)
		binary, args = s.centreDisk.Confine(binary), []string{"--data-dir", s.centreDisk.Inside}
	}
	if s.twoCentres {
		s.nats = testenv.StartNATS(s.t, testenv.NATSOptions{ConfigFile: rig.Root(s.t, "deploy/nats-server.conf")})
		args = append(args, "--nats-url", s.nats.URL())
	}
	for len(s.centres) == 0 || s.twoCentres && len(s.centres) == 1 {
		c := rig.NewCentre(s.t, binary, args...)
		c.Start()
		s.centres = append(s.centres, c)
	}
	if s.twoCentres {
		s.uplink = testenv.StartLink(s.t, s.nats.Addr)
		return []string{"--site", siteName, "--nats-url", "nats://" + s.uplink.Addr}
	}
	s.uplink = testenv.StartLink(s.t, s.centres[0].WebSocketAddr)
	// Without its name, which the login must then give its results.
	return []string{"--nats-url", "ws://" + s.uplink.Addr, "--nats-username", siteName, "--nats-password", s.centres[0].AddSite(siteName)}
}

// readCentre fails the run unless a report's totals are those of the windows.
func (s *site) readCentre() error {
	c := s.centres[0]
	stored, err := s.fleet.Stored(c.URL(), siteName)
	if err != nil {
		return err
	}
	s.centre = stored
	if stored.Counted() < s.fleet.Acknowledged() {
		return nil
	}
	var report struct{ Streams []struct{ SampleCount int64 } }
	_, body := c.Get("/api/report?site=" + url.QueryEscape(siteName))
	if err := json.Unmarshal([]byte(body), &report); err != nil {
		return err
	}
	var total int64
	for _, stream := range report.Streams {
		total += stream.SampleCount
	}
	if total != stored.Counted() {
		s.fail("the centre's windows hold %d samples, and its report %d", stored.Counted(), total)
	}
	return nil
}

func (s *site) anyCentre() *rig.Centre { return s.centres[s.random.IntN(len(s.centres))] }

var centreKilled = fault{name: "centre killed", target: centreProcess, run: func(s *site, during func()) {
	c := s.anyCentre()
	c.Kill()
	during()
	s.relaunch(c)
}}

var centreStopped = fault{name: "centre stopped", target: centreProcess, run: func(s *site, during func()) {
	c := s.anyCentre()
	if c.Stop(); c.ExitCode() != 0 {
		s.fail("the centre exited with %d on SIGTERM", c.ExitCode())
	}
	during()
	s.relaunch(c)
}}

var centrePaused = fault{name: "centre paused", target: centreProcess, lasts: 12 * time.Second, run: func(s *site, during func()) {
	c := s.anyCentre()
	c.Pause()
	during()
	c.Resume()
}}

var databaseKilled = fault{
	name: "centre's PostgreSQL killed", target: database, lasts: 3 * time.Second, applies: func(s *site) bool { return s.onPostgres },
	run: func(s *site, during func()) {
		s.postgres.Crash()
		during()
		s.postgres.Start()
	},
}

var centreDiskFull = fault{
	name: "centre's disk full", target: database, lasts: stall, applies: func(s *site) bool { return !s.onPostgres },
	run: func(s *site, during func()) {
		defer s.centreDisk.Fill()()
		during()
	},
}
