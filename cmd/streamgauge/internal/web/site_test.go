package web_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/gateway"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/health"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/faulty"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

// site is a whole gateway in this process, between a real Redis and a NATS server with a stream.
type site struct {
	*gateway.Gateway
	t      *testing.T
	redis  *testenv.Redis
	uplink *faulty.Link
	// url is on loopback, whatever address is bound.
	url, token string
	stop       func()
}

// launch starts a gateway that may not be able to get ready.
func launch(t *testing.T, change func(*site, *settings.Gateway)) *site {
	s := &site{t: t, redis: rig.StartRedis(t, "--appendfsync", "no"), uplink: testenv.StartLink(t, rig.StartNATS(t).Addr)}
	cfg, err := settings.Defaults[settings.Gateway]()
	require.NoError(t, err)
	cfg.Site, cfg.DataDir, cfg.RedisURL, cfg.NATSURL = "edge-7", t.TempDir(), s.redis.URL(), "nats://"+s.uplink.Addr
	cfg.MQTTListen, cfg.HTTPListen = "127.0.0.1:0", "127.0.0.1:0"
	cfg.Window, cfg.Grace, cfg.SilentAfter = time.Second, 100*time.Millisecond, time.Hour
	if change != nil {
		change(s, &cfg)
	}
	s.Gateway, err = gateway.New(&cfg, "1.2.3", zerolog.Nop())
	require.NoError(t, err)
	s.url, s.token = "http://127.0.0.1:"+testenv.Port(s.HTTP.Addr()), cfg.HTTPToken

	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- s.Run(ctx) }()
	s.stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(t, <-stopped)
	})
	t.Cleanup(s.stop)
	return s
}

func start(t *testing.T, change func(*site, *settings.Gateway)) *site {
	s := launch(t, change)
	s.untilReadyz(http.StatusOK)
	return s
}

type answer struct {
	code   int
	header http.Header
	body   string
}

// ask sends a request with no token, unless change adds one.
func (s *site) ask(method, path string, change func(*http.Request)) answer {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, nil)
	require.NoError(s.t, err)
	request.Close = true
	if change != nil {
		change(request)
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return answer{response.StatusCode, response.Header, string(body)}
}

func bearer(token string) func(*http.Request) {
	return func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+token) }
}

func (s *site) get(path string) answer { return s.ask(http.MethodGet, path, bearer(s.token)) }

func getJSON[T any](s *site, path string) (value T) {
	s.t.Helper()
	a := s.get(path)
	require.Equal(s.t, http.StatusOK, a.code, a.body)
	require.NoError(s.t, json.Unmarshal([]byte(a.body), &value))
	return value
}

// until asks gently, since each question costs the gateway more than a local check would.
func (s *site) until(what string, done func() bool) {
	s.t.Helper()
	testenv.Eventually(s.t, what, func() bool {
		time.Sleep(40 * time.Millisecond)
		return done()
	})
}

func (s *site) untilReadyz(code int) {
	s.t.Helper()
	s.until(fmt.Sprint("/readyz answers ", code), func() bool { return s.get("/readyz").code == code })
}

func (s *site) untilStatus(what string, done func(health.Status) bool) (status health.Status) {
	s.t.Helper()
	s.until(what, func() bool {
		status = getJSON[health.Status](s, "/api/status")
		return done(status)
	})
	return status
}

func allIsWell(s health.Status) bool { return s.OK }

// metrics maps each series, as it is printed, to its value.
func (s *site) metrics() map[string]float64 {
	series := map[string]float64{}
	for line := range strings.Lines(s.get("/metrics").body) {
		if space := strings.LastIndexByte(line, ' '); line[0] != '#' {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[space:]), 64)
			require.NoError(s.t, err)
			series[line[:space]] = value
		}
	}
	return series
}

func (s *site) wait(token mqtt.Token) {
	s.t.Helper()
	require.True(s.t, token.WaitTimeout(testenv.Patience))
	require.NoError(s.t, token.Error())
}

func (s *site) connect(id string) mqtt.Client {
	s.t.Helper()
	client := mqtt.NewClient(mqtt.NewClientOptions().AddBroker(s.Listening[0]).SetClientID(id).SetAutoReconnect(false))
	s.wait(client.Connect())
	return client
}

// publish returns once the gateway has acknowledged every payload.
func (s *site) publish(topic string, payloads ...string) {
	s.t.Helper()
	client := s.connect("installer")
	defer client.Disconnect(0)
	for _, payload := range payloads {
		s.wait(client.Publish(topic, 1, false, payload))
	}
}

type reading struct {
	DeviceNum  string  `json:"deviceNum"`
	ChannelNum string  `json:"channelNum"`
	LostRate   float64 `json:"lostRate"`
	Timestamp  int64   `json:"timestamp,omitempty"`
}

// sample is from a device whose clock is ahead by that much.
func sample(device string, lostRate float64, ahead time.Duration) reading {
	return reading{device, "1", lostRate, time.Now().Add(ahead).UnixMilli()}
}

func (s *site) add(samples ...reading) {
	s.t.Helper()
	payload, err := json.Marshal(samples)
	require.NoError(s.t, err)
	s.publish("quality", string(payload))
}

// keepSending publishes for a device several times a second, until the test ends.
func (s *site) keepSending(device string, lostRate float64) {
	client := s.connect(fmt.Sprint("loss-", lostRate))
	payload, err := json.Marshal(reading{DeviceNum: device, ChannelNum: "1", LostRate: lostRate})
	require.NoError(s.t, err)
	go func() {
		defer client.Disconnect(0)
		for tick := time.Tick(200 * time.Millisecond); s.t.Context().Err() == nil; <-tick {
			client.Publish("quality", 0, false, payload)
		}
	}()
}
