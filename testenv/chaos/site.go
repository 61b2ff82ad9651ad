package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/deploy"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/faulty"
	"github.com/streamgauge/streamgauge/testenv/fleet"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

// layout is how samples come in and results go out.
type layout struct {
	pair, mosquitto, shared bool
	delivery                string
	stream                  bool
	// With a stream: it is behind a leaf node; it is made only after a watcher has taken results; a second
	// site with the same host name and the same cameras uses it.
	leaf, lateStream, twin bool
	// smallDisk gives the one gateway its own Redis, on a disk that lowers its cap and can be filled.
	smallDisk bool
	// toCentre sends to `streamgauge centre`: one with its own NATS, or two that share a server. Two are onPostgres.
	toCentre, onPostgres, twoCentres bool
}

// layouts is how many seeds in a row cover them all. The last six have a real centre.
const layouts = 26

func layoutOf(seed uint64) layout {
	if seed %= layouts; seed >= 20 {
		return layout{delivery: "auto", stream: true, toCentre: true, onPostgres: seed%3 != 2, twoCentres: seed%3 == 1}
	}
	l := []layout{{}, {mosquitto: true}, {pair: true}, {pair: true, mosquitto: true, shared: true}, {pair: true, mosquitto: true}}[seed%5]
	l.delivery, l.stream = []string{"auto", "core", "jetstream", "reply"}[seed%4], seed%2 == 0
	if seed%8 == 5 {
		l.delivery = "auto"
	}
	l.leaf, l.lateStream, l.twin = seed%8 == 4 || seed%8 == 6, seed%8 == 0 || seed%16 == 12, seed%8 == 2
	l.smallDisk = !l.pair && seed%10 >= 5
	return l
}

func (l layout) String() string {
	text := "built-in broker"
	if l.mosquitto {
		text = "Mosquitto"
	}
	switch {
	case l.shared:
		text += ", two gateways that share"
	case l.pair:
		text += ", two gateways"
	}
	if text += ", " + l.delivery; l.delivery == "auto" && l.stream {
		text += " with a stream"
	}
	if l.smallDisk {
		text += ", its own Redis on a small disk"
	}
	if l.leaf {
		text += ", through a leaf node"
	}
	if l.twin {
		text += ", beside a twin site"
	}
	switch {
	case l.twoCentres:
		text += ", two centres on PostgreSQL"
	case l.onPostgres:
		text += ", a centre on PostgreSQL"
	case l.toCentre:
		text += ", a centre on SQLite"
	}
	return text
}

// site is the servers of one run, from the files in deploy/, with a link that can fail before each.
type site struct {
	Config
	layout
	t      testenv.TB
	random *rand.Rand
	began  time.Time

	fleet     *fleet.Fleet
	fleetDone func() error
	// broker and its links are nil with the built-in broker.
	broker                 *testenv.Mosquitto
	deviceLink, brokerLink *faulty.Link
	gateways               []*rig.Gateway
	// There is either disk, or redis and its link.
	disk              *testenv.SmallDisk
	redis             *testenv.Redis
	rdb               *redis.Client
	redisLink, uplink *faulty.Link
	// nearest is the server that the gateways connect to: nats, or its leaf node, which has leafLink.
	nats, nearest *testenv.NATS
	leafLink      *faulty.Link
	js            jetstream.JetStream

	// centre has what counts as delivered. subscriber has what a plain subscriber saw, which is the
	// same thing where there is no stream, and otherwise shows the repeats that the stream drops.
	centre, subscriber *fleet.Centre
	reader             *rig.JetStreamReader

	twinSite *twinSite
	realCentre

	injected []string
	damaged  int64
	// badClocks is how many streams, from the first, have had their clock broken.
	badClocks int
}

const prefix, connections = "{streamgauge}:", 10

func startSite(t testenv.TB, cfg Config, l layout) *site {
	s := &site{Config: cfg, layout: l, t: t, random: rand.New(rand.NewPCG(cfg.Seed, 0x6368616f73))}
	start := s.startCentre
	if l.toCentre {
		start = s.startRealCentre
	}
	args := append(start(), "--delivery", l.delivery, "--sample-interval", cfg.Interval.String(), "--grace", "1s", "--window", cfg.Window.String())
	if l.smallDisk {
		s.disk = testenv.NewSmallDisk(t, 24)
		args = append([]string{"--data-dir", s.disk.Dir}, args...)
	} else {
		// The gateway has to turn expiry events on, and again after each restart.
		s.redis = rig.StartRedis(t, "--notify-keyspace-events", "")
		s.rdb, s.redisLink = s.redis.Client(t), testenv.StartLink(t, s.redis.Addr)
		args = append([]string{"--redis-url", "redis://" + s.redisLink.Addr}, args...)
	}
	var brokers []string
	if l.mosquitto {
		s.broker = rig.StartMosquitto(t)
		s.deviceLink, s.brokerLink = testenv.StartLink(t, s.broker.Addr), testenv.StartLink(t, s.broker.Addr)
		brokers, args = []string{"tcp://" + s.deviceLink.Addr}, append([]string{"--mqtt-url", "tcp://" + s.brokerLink.Addr}, args...)
	}
	if l.shared {
		args = append([]string{"--mqtt-share", "site"}, args...)
	}
	downAtBoot := cfg.Seed%3 == 2
	if downAtBoot {
		s.uplink.Cut()
	}
	for len(s.gateways) == 0 || l.pair && len(s.gateways) == 1 {
		g := rig.NewGateway(t, cfg.Binary, args...).Unnamed()
		if l.smallDisk {
			g.DataDir = s.disk.Dir
			s.rdb = g.OwnRedis()
		}
		g.Start()
		if s.gateways = append(s.gateways, g); !l.mosquitto {
			brokers = append(brokers, g.MQTTURL())
		}
	}
	s.startFleet(brokers...)
	if l.twin {
		s.startTwin()
	}
	if downAtBoot {
		s.inject(uplinkCut, nil)
	}
	if l.lateStream {
		s.inject(streamComesLate, nil)
	}
	return s
}

func (s *site) startFleet(brokers ...string) {
	s.began = time.Now()
	s.fleet, s.fleetDone = s.newFleet(brokers...)
}

// newFleet starts a fleet, whose samples are the same each time.
func (s *site) newFleet(brokers ...string) (f *fleet.Fleet, done func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	s.t.Cleanup(cancel)
	allowance := int64(10)
	if s.shared {
		allowance = 20 // Each gateway may need all of its own.
	}
	f = fleet.New(fleet.Config{
		Brokers: fleet.Brokers(brokers...), Streams: s.Streams, Connections: connections, Start: s.began, Interval: s.Interval, Repeats: 0.05, Seed: s.Seed,
		ClockAllowance: allowance,
	})
	return f, f.Start(ctx)
}

// startCentre starts a NATS server and a subscriber, and returns the settings by which a gateway reaches them.
func (s *site) startCentre() []string {
	options := testenv.NATSOptions{Configure: rig.Users(nil), Hub: s.leaf}
	if s.stream {
		options.ConfigFile = rig.Root(s.t, "deploy/nats-server.conf")
	}
	s.nats = testenv.StartNATS(s.t, options)
	if s.nearest = s.nats; s.leaf {
		leaf := testenv.StartLeaf(s.t, s.nats, testenv.NATSOptions{Configure: rig.Users(nil)})
		s.nearest, s.leafLink = leaf.NATS, leaf.Link
	}
	s.uplink = testenv.StartLink(s.t, s.nearest.Addr)
	conn := s.nats.Connect(s.t)
	s.js, s.subscriber = rig.JetStream(s.t, conn), new(fleet.Centre)
	rig.Subscribe(s.t, conn, s.subscriber, s.delivery == "reply")
	if s.centre = s.subscriber; s.stream {
		s.centre = new(fleet.Centre)
	}
	if s.stream && !s.lateStream {
		s.createStream(deploy.JetStream())
	}
	return []string{"--nats-url", "nats://gateway:secret@" + s.uplink.Addr}
}

func (s *site) createStream(config jetstream.StreamConfig) {
	s.await("the stream is made", func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
		defer cancel()
		_, err := s.js.CreateStream(ctx, config)
		return err == nil
	})
	s.reader = &rig.JetStreamReader{JS: s.js, Name: config.Name, Centre: s.centre}
}

func (s *site) anyGateway() *rig.Gateway { return s.gateways[s.random.IntN(len(s.gateways))] }

// daemon is a gateway or a centre.
type daemon interface {
	Launch()
	Get(path string) (status int, body string)
}

// relaunch does not wait until it is ready, because what it needs may be away.
func (s *site) relaunch(d daemon) {
	d.Launch()
	s.await("it is alive again", func() bool { status, _ := d.Get("/healthz"); return status == http.StatusOK })
}

func (s *site) allReady() bool {
	for _, g := range s.gateways {
		if !g.Ready() {
			return false
		}
	}
	return true
}

// total sums a series over the gateways.
func (s *site) total(series string) (sum float64) {
	for _, g := range s.gateways {
		sum += g.Metric(series)
	}
	return sum
}

// await shows the gateways' logs if it gives up.
func (s *site) await(what string, done func() bool) {
	s.t.Helper()
	if !testenv.Poll(2*testenv.Patience, 100*time.Millisecond, done) {
		s.fail("gave up waiting until %s", what)
	}
}

func (s *site) fail(format string, args ...any) {
	s.t.Helper()
	text := fmt.Sprintf("seed %d (%v) after %q: ", s.Seed, s.layout, s.injected) + fmt.Sprintf(format, args...)
	for i, g := range s.gateways {
		log := g.Output()
		text += fmt.Sprintf("\ngateway %d's log ends:\n%s", i+1, log[max(0, len(log)-3000):])
	}
	for i, c := range s.centres {
		log := c.Output()
		text += fmt.Sprintf("\ncentre %d's log ends:\n%s", i+1, log[max(0, len(log)-3000):])
	}
	s.t.Fatalf("%s", text)
}
