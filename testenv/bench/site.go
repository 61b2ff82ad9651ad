package main

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/fleet"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

// site is a gateway with default settings, and a plain subscriber to its results.
type site struct {
	gateway *rig.Gateway
	redis   redisServer
	centre  *fleet.Centre
	// mqttURL is where devices publish. brokerPID is 0 with the built-in broker.
	mqttURL   string
	brokerPID int
}

// startSite gives each of the load's streams a full deduplication history, as if the site had run for long.
func (b *bench) startSite(t testenv.TB, l load) *site {
	if l.streams > 0 && b.history == nil {
		alone(t, b.recordHistory)
	}
	s, nats := &site{centre: new(fleet.Centre)}, testenv.StartNATS(t, testenv.NATSOptions{})
	rig.Subscribe(t, nats.Connect(t), s.centre, false)
	args := append([]string{"--nats-url", nats.URL(), "--window", l.window.String()}, l.args...)
	if l.mosquitto != nil {
		broker := l.mosquitto(t)
		s.brokerPID, s.mqttURL, args = broker.PID(), broker.URL(), append(args, "--mqtt-url", broker.URL())
	}
	if s.gateway = rig.StartGateway(t, b.Binary, args...); l.mosquitto == nil {
		s.mqttURL = s.gateway.MQTTURL()
	}
	s.redis = redisServer{s.gateway.OwnRedis(), t}

	ctx, writes := context.Background(), s.redis.Pipeline()
	for first := 0; first < l.streams; first += historyStreams {
		for _, key := range b.history {
			if stream := first + key.stream; stream < l.streams {
				writes.Restore(ctx, strings.Replace(key.name, fleet.DeviceNum(key.stream), fleet.DeviceNum(stream), 1), 24*time.Hour, key.dump)
			}
		}
		_, err := writes.Exec(ctx)
		testenv.Must(t, err)
	}
	s.redis.rewrite()
	return s
}

// historyStreams is how many streams' histories are made by sending samples. Larger fleets get copies.
const historyStreams = 60

// historyKey is a key that outlives a stream's windows.
type historyKey struct {
	stream     int
	name, dump string
}

func (b *bench) recordHistory(t testenv.TB) {
	ctx, s := context.Background(), b.startSite(t, load{window: b.Window})
	f := fleet.New(fleet.Config{
		Brokers: fleet.Brokers(s.mqttURL), Streams: historyStreams, Connections: 10, Start: time.Now().Add(-2 * time.Hour).Truncate(time.Minute), Rounds: 3660,
	})
	background(t, f)()
	await(t, "the past is reported", func() bool { return s.centre.Counted() >= f.Acknowledged() })
	for stream := range historyStreams {
		names, err := s.redis.Keys(ctx, "*:"+fleet.DeviceNum(stream)+":1").Result()
		testenv.Must(t, err)
		for _, name := range names {
			b.history = append(b.history, historyKey{stream, name, s.redis.Dump(ctx, name).Val()})
		}
	}
}

// redisServer asks Redis about itself.
type redisServer struct {
	*redis.Client
	t testenv.TB
}

func (r redisServer) info(name string) float64 {
	sections, err := r.InfoMap(context.Background()).Result()
	testenv.Must(r.t, err)
	var text string
	for _, section := range sections {
		text += section[name]
	}
	return r.number(text)
}

func (r redisServer) setting(name string) float64 {
	return r.number(r.ConfigGet(context.Background(), name).Val()[name])
}

func (r redisServer) number(text string) float64 {
	value, err := strconv.ParseFloat(text, 64)
	testenv.Must(r.t, err)
	return value
}

func (r redisServer) pid() int { return int(r.info("process_id")) }

// rewritesFor returns how many rewrites Redis makes of its own accord while its log grows by some bytes.
func (r redisServer) rewritesFor(growth float64) float64 {
	base := r.info("aof_base_size")
	return growth / (max(r.setting("auto-aof-rewrite-min-size"), base*(1+r.setting("auto-aof-rewrite-percentage")/100)) - base)
}

// beginRewrite makes sure that a rewrite of the log is under way.
func (r redisServer) beginRewrite() {
	if err := r.BgRewriteAOF(context.Background()).Err(); err != nil && !strings.Contains(err.Error(), "already in progress") {
		r.t.Fatalf("%v", err)
	}
}

func (r redisServer) rewrite() {
	rewritten := func() bool { return r.info("aof_rewrite_in_progress") == 0 }
	await(r.t, "no rewrite is under way", rewritten)
	r.beginRewrite()
	await(r.t, "the log is rewritten", rewritten)
}
