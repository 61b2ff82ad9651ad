// Package gateway wires the parts of `streamgauge run` together, and starts and stops them in order.
package gateway

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/datadir"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/ownredis"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/web"
	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/reporter"
	"github.com/streamgauge/streamgauge/window"
)

// Gateway has its data folder and its addresses, and is ready to run.
type Gateway struct {
	web.Parts
	HTTP *web.Server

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
	if g.rdb, err = s.RedisClient(); err != nil {
		return nil, err
	}
	g.held = append(g.held, g.rdb)
	if s.RedisURL == "" {
		g.own = &ownredis.Server{DataDir: s.DataDir, MaxMemory: c.RedisMaxMemory, Log: log}
		if g.own.Program, err = ownredis.Find(); err != nil {
			return nil, err
		}
	}
	if err := g.takeDataDir(s, &c.Ingest.Subscriber); err != nil {
		return nil, fmt.Errorf("--data-dir %s: %w", s.DataDir, err)
	}

	g.HTTP, err = web.Listen(web.Config{
		Listen: s.HTTPListen, Token: c.HTTPToken, Version: version, Windows: c.Store, Subject: s.NATSSubject,
		MQTTTarget: settings.Redact(s.MQTTURL), RedisTarget: s.RedisTarget(), NATSTarget: s.NATSTarget(), Log: log,
	})
	if err != nil {
		return nil, err
	}
	g.held = append(g.held, g.HTTP)

	c.Store.Log, c.Store.OnClose, c.Reporter.Log, c.Ingest.Log = log, g.HTTP.WindowClosed, log, log
	g.Store = window.New(g.rdb, c.Store)
	if g.Reporter, err = reporter.New(g.rdb, g.Store, c.Reporter); err != nil {
		return nil, err
	}
	g.Intake, err = ingest.New(g.Store, c.Ingest)
	return g, err
}

func (g *Gateway) takeDataDir(s *settings.Gateway, subscriber *ingest.SubscriberConfig) error {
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
	subscriber.ClientID, subscriber.SubscriptionFile = "streamgauge-"+id, filepath.Join(s.DataDir, "subscriptions")
	return nil
}

func (g *Gateway) release() {
	for _, held := range slices.Backward(g.held) {
		held.Close()
	}
}
