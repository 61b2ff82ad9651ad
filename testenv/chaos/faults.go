package chaos

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/faulty"
	"github.com/streamgauge/streamgauge/testenv/fleet"
)

// fault breaks something, calls during, and fixes it.
type fault struct {
	name   string
	target target
	// lasts is the least time that during takes.
	lasts time.Duration
	// applies is nil if the fault fits every layout.
	applies func(*site) bool
	run     func(s *site, during func())
}

func (f fault) only(applies func(*site) bool) fault {
	f.applies = applies
	return f
}

// target keeps two faults of one thing from overlapping.
type target int

const (
	// alone marks a fault that needs everything else to work.
	alone target = iota
	gateway
	store
	broker
	centre
	centreProcess
	database
)

// stall is longer than the Redis client's timeout, and than several of the fault run's windows.
const stall = 7 * time.Second

var faults = []fault{
	gatewayKilled, gatewayKilled, gatewayStopped, gatewayPaused, windowChanged,
	redisKilled, redisStalled, scriptsFlushed, redisRepliesLost, redisFull, recordDamaged, diskFull,
	brokerRestarted, brokerForgets, brokerAcksLost, brokerFlaps, clocksGoWrong,
	natsRestarted, uplinkCut, uplinkSwallows, confirmationsLost, publishDenied, streamGone, sequenceZero, leafLinkSwallows,
}

var gatewayKilled = fault{name: "gateway killed", target: gateway, run: func(s *site, during func()) {
	g := s.anyGateway()
	g.Kill()
	during()
	s.relaunch(g)
}}

var gatewayLost = fault{name: "gateway killed for good", run: func(s *site, _ func()) {
	s.gateways[0].Kill()
	s.gateways = s.gateways[1:]
}}

var gatewayStopped = fault{name: "gateway stopped", target: gateway, run: func(s *site, during func()) {
	g := s.anyGateway()
	if g.Stop(); g.ExitCode() != 0 {
		s.fail("the gateway exited with %d on SIGTERM", g.ExitCode())
	}
	during()
	s.relaunch(g)
}}

var gatewayPaused = fault{name: "gateway paused", target: gateway, lasts: stall, run: func(s *site, during func()) {
	g := s.anyGateway()
	g.Pause()
	during()
	g.Resume()
}}

var windowChanged = fault{name: "--window changed over a restart", target: gateway, run: func(s *site, during func()) {
	g := s.anyGateway()
	g.Kill()
	during()
	g.Args[len(g.Args)-1] = (s.Window * time.Duration(1+s.random.IntN(4)) / 2).String()
	s.relaunch(g)
}}

func separateRedis(s *site) bool { return !s.smallDisk }

var redisKilled = fault{name: "Redis killed", applies: separateRedis, target: store, run: func(s *site, during func()) {
	s.redis.Kill()
	during()
	s.redis.Start()
}}

var redisStalled = fault{name: "Redis stalled", applies: separateRedis, target: store, lasts: stall, run: func(s *site, during func()) {
	s.redis.Pause()
	during()
	s.redis.Resume()
}}

var scriptsFlushed = fault{name: "Redis's scripts flushed", applies: separateRedis, target: store, run: func(s *site, during func()) {
	testenv.Must(s.t, s.rdb.ScriptFlush(context.Background()).Err())
	during()
}}

var redisRepliesLost = linkFault("Redis's replies lost", store, func(s *site) *faulty.Link { return s.redisLink }, (*faulty.Link).SwallowReplies).
	only(separateRedis)

var diskFull = fault{name: "disk full", target: store, lasts: stall, applies: func(s *site) bool { return s.smallDisk }, run: func(s *site, during func()) {
	defer s.disk.Fill()()
	during()
}}

var redisFull = fault{name: "Redis full during an outage", applies: separateRedis, run: func(s *site, during func()) {
	ctx := context.Background()
	s.await("the gateways are ready", s.allReady)
	s.uplink.Cut()
	// The cap is set to what Redis holds once a backlog has built up, and stays until intake is back.
	s.await("results wait", func() bool {
		return s.gateways[0].Metric(`streamgauge_backlog_results{in="delay"}`) >= float64(3*s.Streams)
	})
	testenv.Must(s.t, s.rdb.ConfigSet(ctx, "maxmemory", s.rdb.InfoMap(ctx, "memory").Item("Memory", "used_memory")).Err())
	s.await("the gateway says that Redis is full", func() bool {
		_, status := s.gateways[0].Get("/api/status")
		return strings.Contains(status, "maxmemory")
	})
	during()
	s.uplink.Restore()
	before := s.total(storedSamples)
	s.await("samples are stored again", func() bool { return s.total(storedSamples) > before+float64(s.Streams) })
	testenv.Must(s.t, s.rdb.ConfigSet(ctx, "maxmemory", "1gb").Err())
}}

var recordDamaged = fault{name: "a record damaged", applies: separateRedis, target: store, run: func(s *site, during func()) {
	s.damaged++
	testenv.Must(s.t, s.rdb.RPush(context.Background(), prefix+"results", "\xff{"+strconv.FormatInt(s.damaged, 10)).Err())
	during()
}}

func behindMosquitto(s *site) bool { return s.mosquitto }

// Mosquitto does not save a shared subscription, so what it takes before we are back goes nowhere.
var brokerRestarted = fault{
	name: "broker restarted", target: broker, applies: func(s *site) bool { return s.mosquitto && !s.shared },
	run: func(s *site, during func()) {
		s.broker.Stop()
		during()
		s.broker.Start()
	},
}

// The broker acknowledges what it then has nobody to give to, which no gateway can help. So the
// devices stay away until the gateways have subscribed again.
var brokerForgets = fault{name: "broker restarted without its sessions", applies: behindMosquitto, run: func(s *site, during func()) {
	s.deviceLink.Cut()
	s.awaitQuiet()
	s.broker.Kill()
	testenv.Must(s.t, os.RemoveAll(filepath.Join(s.broker.Dir, "mosquitto.db")))
	for _, g := range s.gateways {
		s.await("the gateway misses the broker", func() bool { return !g.Ready() })
	}
	during()
	s.broker.Start()
	s.await("the gateways have subscribed again", s.allReady)
	s.deviceLink.Restore()
}}

var brokerAcksLost = linkFault("link to the broker swallows bytes", broker, func(s *site) *faulty.Link { return s.brokerLink }, (*faulty.Link).Swallow).
	only(behindMosquitto)

var brokerFlaps = fault{name: "link to the broker flaps", target: broker, lasts: stall, applies: behindMosquitto, run: func(s *site, during func()) {
	ctx, stop := context.WithCancel(context.Background())
	var flapping sync.WaitGroup
	flapping.Go(func() {
		for ended := false; !ended; ended = wake.Sleep(ctx.Done(), s.Window*3/4) {
			s.brokerLink.Cut()
			s.brokerLink.Restore()
		}
	})
	defer flapping.Wait()
	defer stop()
	during()
}}

// Only live samples show a clock up, so nothing else fails until they have. The clocks then stay wrong.
var clocksGoWrong = fault{name: "clocks go wrong", run: func(s *site, _ func()) {
	s.await("samples come live", func() bool {
		s.fleet.Lag()
		before := s.total(storedSamples)
		time.Sleep(time.Second)
		taken, sent := s.total(storedSamples)-before, float64(s.Streams)/s.Interval.Seconds()
		return s.allReady() && s.fleet.Connected() == connections && s.fleet.Lag() < time.Second && taken > 0 && taken < 2*sent
	})
	for _, kind := range fleet.ClockFaults {
		if s.badClocks < s.Streams/4 {
			s.fleet.BreakClock(s.badClocks, kind)
			s.badClocks++
		}
	}
	time.Sleep(2*time.Second + 16*s.Interval)
}}

const storedSamples = `streamgauge_samples_total{outcome="stored"}`

func linkFault(name string, target target, link func(*site) *faulty.Link, spoil func(*faulty.Link)) fault {
	return fault{name: name, target: target, lasts: 2 * time.Second, run: func(s *site, during func()) {
		spoil(link(s))
		during()
		link(s).Restore()
	}}
}
