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

	log zerolog.Logger
	rdb redis.UniversalClient
	// own is nil with --redis-url.
	own  *ownredis.Server
	held []io.Closer
}

// New checks the settings, locks the data folder and binds the addresses. Run releases them.
func New(s *settings.Gateway, version string, log zerolog.Logger) (_ *Gateway, err error) {
	g := &Gateway{log: log}
	defer func() {
		if err != nil {
			g.release()
		}
	}()
	c, err := s.Configs()
	if err != nil {
		return nil, err
	}
	if g.rdb, err = s.RedisClient(c.Files); err != nil {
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
	var builtIn *broker.Broker
	var brokerURL string
	if s.MQTTURL != "" {
		brokerURL = c.Subscriber.Endpoint.String()
		source, err = subscriber.New(c.Subscriber)
	} else if builtIn, g.Listening, err = s.Listen(c.Files, c.Broker); err == nil {
		source, g.held = builtIn, append(g.held, builtIn)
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
	if s.CameraList != "" {
		settings.OnReload(c.Files, s.ReadList, func(list cameralist.List) {
			measured.SetList(list)
			store.List(list.Labels)
		})
	}
	g.Monitor = health.New(health.Config{
		Version: version, Windows: c.Store, Subject: s.NATSSubject, Delivery: c.Reporter.Delivery,
		Listening: g.Listening, MQTTTarget: brokerURL, RedisTarget: s.RedisTarget(), NATSTarget: s.NATSTarget(),
		FirstSample: health.NewFirstSample(c.Decoder, cmp.Or(append(slices.Clone(g.Listening), brokerURL)...), s.MQTTCredentials+s.MQTTUsername != ""),
	}, health.Parts{
		Files: c.Files, OwnRedis: g.own, Cameras: measured,
		Pipeline: ingest.New(store, c.Decoder, log, source, measured.Feed), Store: store, Reporter: reporter.New(g.rdb, store, c.Reporter),
	})
	return g, nil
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
