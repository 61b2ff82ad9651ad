// Package gateway wires the parts of `streamgauge run` together, and starts and stops them in order.
package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/cameralist"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/cameras"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/datadir"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/health"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/ownredis"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/web"
	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/ingest/broker"
	"github.com/streamgauge/streamgauge/ingest/subscriber"
	"github.com/streamgauge/streamgauge/reporter"
	"github.com/streamgauge/streamgauge/window"
)

// Gateway has its data folder and its addresses, and is ready to run.
type Gateway struct {
	*health.Monitor
	HTTP *web.Server
	// Listening holds the URLs of the built-in broker.
	Listening []string

	mqtt    settings.MQTT
	cameras settings.Cameras
	log     zerolog.Logger
	rdb     redis.UniversalClient
	// broker is nil with --mqtt-url, and own with --redis-url.
	broker *broker.Broker
	own    *ownredis.Server
	held   []io.Closer
}

// New checks the settings, locks the data folder and binds the addresses. Run releases them.
func New(s *settings.Gateway, version string, log zerolog.Logger) (_ *Gateway, err error) {
	g := &Gateway{mqtt: s.MQTT, cameras: s.Cameras, log: log}
	defer func() {
		if err != nil {
			g.release()
		}
	}()
	c, err := s.Configs()
	if err != nil {
		return nil, err
	}
	if g.rdb, err = s.RedisClient(); err != nil {
		return nil, err
	}
	g.held = append(g.held, g.rdb)
	if s.RedisURL == "" {
		programs, err := ownredis.Find()
		if err != nil {
			return nil, err
		}
		g.own = ownredis.New(ownredis.Config{Programs: programs, DataDir: s.DataDir, MaxMemory: c.RedisMaxMemory, Log: log})
		c.Store.Backpressure = g.own.Backpressure
	}
	if err := g.takeDataDir(s, &c); err != nil {
		return nil, fmt.Errorf("--data-dir %s: %w", s.DataDir, err)
	}

	c.Broker.Log, c.Subscriber.Log, c.Store.Log, c.Reporter.Log = log, log, log, log
	var source ingest.Source
	var brokerURL string
	if s.MQTTURL != "" {
		brokerURL = c.Subscriber.Endpoint.String()
		source, err = subscriber.New(c.Subscriber)
	} else if g.broker, g.Listening, err = s.Listen(c.Broker); err == nil {
		source, g.held = g.broker, append(g.held, g.broker)
	}
	if err != nil {
		return nil, err
	}

	if g.HTTP, err = web.Listen(s.HTTPListen, c.HTTPToken); err != nil {
		return nil, err
	}
	g.held = append(g.held, g.HTTP)

	c.Store.OnClose = func(by window.Trigger, delay time.Duration) { g.WindowClosed(by, delay) }
	c.Store.Synchronised = clockSynchronised
	c.Reporter.Version, c.Reporter.Problems = version, func() []string { return g.Problems() }
	store, measured := window.New(g.rdb, c.Store), cameras.New(c.Cameras, log)
	store.List(c.Cameras.List.Labels)
	g.Monitor = health.New(health.Config{
		Version: version, Windows: c.Store, Subject: s.NATSSubject, Delivery: c.Reporter.Delivery,
		Listening: g.Listening, MQTTTarget: brokerURL, RedisTarget: s.RedisTarget(), NATSTarget: s.NATSTarget(),
		FirstSample: health.NewFirstSample(c.Decoder, cmp.Or(append(slices.Clone(g.Listening), brokerURL)...), s.MQTTCredentials+s.MQTTUsername != ""),
	}, health.Parts{
		OwnRedis: g.own, Cameras: measured, Pipeline: ingest.New(store, c.Decoder, log, source, measured.Feed), Store: store, Reporter: reporter.New(g.rdb, store, c.Reporter),
	})
	return g, nil
}

// Reload reads the camera list and the credentials file again, if there are any.
func (g *Gateway) Reload() {
	g.cameras.ReloadList(g.log, func(list cameralist.List) {
		g.Cameras.SetList(list)
		g.Store.List(list.Labels)
	})
	if devices, err := g.mqtt.Devices(); err != nil {
		g.log.Error().Err(err).Msg("the credentials were not reloaded; the old ones stay in force")
	} else if devices != nil {
		g.broker.SetDevices(devices)
		g.log.Info().Int("devices", len(devices)).Msg("reloaded MQTT credentials")
	}
}

func (g *Gateway) takeDataDir(s *settings.Gateway, c *settings.Configs) error {
	lock, err := datadir.Lock(s.DataDir, "gateway")
	if errors.Is(err, datadir.ErrLocked) {
		return errors.New("another gateway is running on it; stop that one, or give each a folder of its own")
	} else if err != nil {
		return err
	}
	g.held = append(g.held, lock)

	id := s.GatewayID
	if id == "" {
		if id, err = datadir.GatewayID(s.DataDir); err != nil {
			return err
		}
	}
	c.Subscriber.ClientID, c.Subscriber.SubscriptionFile = "streamgauge-"+id, filepath.Join(s.DataDir, "subscriptions")
	c.Subscriber.SessionFile, c.Store.GatewayID = filepath.Join(s.DataDir, "session"), id

	namespace := window.Prefix(s.Namespace) + settings.Redact(s.RedisURL)
	c.Store.KeepID = func(id string) error { return datadir.KeepNamespaceID(s.DataDir, namespace, id) }
	c.Store.LastID, err = datadir.NamespaceID(s.DataDir, namespace)
	return err
}

func (g *Gateway) release() {
	for _, held := range slices.Backward(g.held) {
		held.Close()
	}
}
