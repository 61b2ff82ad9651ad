package main

import (
	"context"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/deploy"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/faulty"
	"github.com/streamgauge/streamgauge/testenv/fleet"
	"github.com/streamgauge/streamgauge/testenv/rig"
	"github.com/streamgauge/streamgauge/window"
	"github.com/streamgauge/streamgauge/window/outbox"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// route is how a site reaches the centre, which has the shipped settings with TLS and logins.
type route struct {
	// scheme is wss or tls.
	scheme string
	// lazy takes sync_interval back to its default, which is all that NATS 2.9 has.
	lazy bool
}

func (r route) String() string {
	if r.lazy {
		return r.scheme + "://, default sync_interval"
	}
	return r.scheme + "://"
}

// meteredSite is a gateway whose uplink is counted, and is cut to begin with.
type meteredSite struct {
	*rig.Gateway
	t      testenv.TB
	redis  *testenv.Redis
	rdb    *redis.Client
	uplink *faulty.Link
	centre *nats.Conn
	stream jetstream.Stream
}

func (b *bench) startMeteredSite(t testenv.TB, r route, args ...string) *meteredSite {
	ca := testenv.NewCA(t)
	hub := testenv.StartNATS(t, testenv.NATSOptions{
		ConfigFile: rig.SecureNATSConfig(t, ca), Configure: func(o *server.Options) { o.SyncAlways = !r.lazy },
	})
	user, password, _ := strings.Cut(rig.CentreLogin, ":")
	s := &meteredSite{t: t, redis: rig.StartRedis(t, "--maxmemory", "512mb"), centre: hub.Connect(t, nats.RootCAs(ca.File), nats.UserInfo(user, password))}
	var err error
	s.stream, err = rig.JetStream(t, s.centre).CreateStream(context.Background(), deploy.JetStream())
	testenv.Must(t, err)
	s.rdb, s.uplink = s.redis.Client(t), testenv.StartLink(t, map[string]string{"wss": hub.WebSocketAddr, "tls": hub.Addr}[r.scheme])
	s.uplink.Cut()
	s.Gateway = rig.StartGateway(t, b.Binary, append(args,
		"--redis-url", s.redis.URL(), "--nats-url", r.scheme+"://"+rig.GatewayLogin+"@"+s.uplink.Addr, "--nats-tls-ca", ca.File)...)
	return s
}

// startCameras starts a fleet of which a fifth is lossy, with clocks by which a window begins now.
func (s *meteredSite) startCameras(streams int, length time.Duration) (start time.Time, behind time.Duration) {
	start = time.Now()
	behind = time.Duration(start.UnixNano()) % length
	background(s.t, fleet.New(fleet.Config{
		Brokers: fleet.Brokers(s.MQTTURL()), Streams: streams, Connections: 50, Start: start, Behind: behind, FifthLossy: true,
	}))
	return start, behind
}

func (s *meteredSite) stored() int { return rig.StoredResults(s.t, s.stream) }

func (s *meteredSite) onList() float64 { return s.Metric(`streamgauge_backlog_results{in="list"}`) }
func (s *meteredSite) queued() float64 { return s.Metric(`streamgauge_backlog_results{in="delay"}`) }

// replay puts the results of so many past minutes on the list, as closing would have, and waits until
// the gateway has queued them. Sending their samples would take sixty times as long.
func (s *meteredSite) replay(streams, minutes int) {
	const perCommit, samples = 10, 60
	cfg := window.DefaultConfig()
	cfg.Site = s.Site()
	list, cameras := window.New(s.rdb, cfg).Results.Keys, fleet.New(fleet.Config{Streams: streams, FifthLossy: true})
	first := time.Now().Truncate(time.Minute).Add(-time.Duration(minutes+5) * time.Minute).UnixMilli()
	readings := make([]telemetry.Reading, samples)
	for minute := range int64(minutes) {
		bounds := telemetry.Bounds{Start: first + minute*60_000, Length: 60_000}
		var entries []outbox.Entry
		var items []outbox.Item
		for stream := range streams {
			for i := range int64(samples) {
				at := bounds.Start + i*1000
				readings[i] = telemetry.Reading{ID: telemetry.SampleID(at), DatedAt: at, LostRate: cameras.LostRate(stream, minute*samples+i), UnitID: fleet.UnitID(stream)}
			}
			r := cfg.Summarise(telemetry.Stream{DeviceNum: fleet.DeviceNum(stream), ChannelNum: "1"}, bounds, readings)
			r.CreateTime = bounds.Start + 65_000 + int64((stream-len(items))*1000/streams)
			r.ModifyTime = r.CreateTime
			if items = append(items, outbox.ResultItem(&r)); len(items) == perCommit || stream == streams-1 {
				entries, items = append(entries, outbox.Pack(items)), nil
			}
		}
		rig.Push(s.t, s.rdb, list, entries...)
		if minute%20 == 19 {
			await(s.t, "the gateway keeps up", func() bool { return s.onList() < 50_000 })
		}
	}
	await(s.t, "the results are queued", func() bool { return s.onList() == 0 })
}
