// Package centreserver wires the parts of `streamgauge centre` together, and serves its API and metrics.
package centreserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/web"
	"github.com/streamgauge/streamgauge/deploy"
	"github.com/streamgauge/streamgauge/reporter/centre"
	"github.com/streamgauge/streamgauge/reporter/centre/ownnats"
)

// Server has its data folder and its addresses, and is ready to run.
type Server struct {
	*centre.Centre
	HTTP *web.Server
	// NATS is nil with --nats-url.
	NATS  *ownnats.Server
	Files *settings.Files

	version, natsTarget, databaseTarget string
	held                                []io.Closer
}

// New checks the settings, locks the data folder and binds the addresses. Run releases them.
func New(s *settings.Centre, version string, log zerolog.Logger) (_ *Server, err error) {
	server := &Server{version: version, Files: new(settings.Files)}
	defer func() {
		if err != nil {
			server.release()
		}
	}()
	cfg := centre.Config{Stream: deploy.JetStream(s.NATSSubject, s.EventsSubject), Log: log}
	var badKeep, badReceivers error
	cfg.Keep, badKeep = s.Retention()
	cfg.Receivers, badReceivers = s.Receivers()
	token, badToken := s.Token(server.Files)
	if err := errors.Join(badKeep, badReceivers, badToken); err != nil {
		return nil, err
	}
	if cfg.Store, server.databaseTarget, err = s.OpenStore(server.Files); err != nil {
		return nil, err
	}
	server.held = append(server.held, cfg.Store)

	var options nats.Options
	if s.NATSURL != "" {
		server.natsTarget = s.NATSTarget()
		options, err = s.NATSOptions(server.Files)
	} else if err = server.prepareNATS(s, log); err == nil {
		server.natsTarget, options = server.NATS.URL(), server.NATS.ClientOptions()
	}
	if err != nil {
		return nil, err
	}
	if server.HTTP, err = web.Listen(s.HTTPListen, token); err != nil {
		return nil, err
	}
	server.held = append(server.held, server.HTTP)
	if cfg.Wording, err = s.Wording(server.HTTP.Addr()); err != nil {
		return nil, err
	}
	if cfg.OwnsStream = server.NATS != nil; cfg.OwnsStream {
		cfg.ShortOfRoom = server.NATS.ShortOfRoom
		ownStream(&cfg.Stream, cfg.Wording.BaseURL)
	}

	options.RetryOnFailedConnect, options.IgnoreAuthErrorAbort, options.MaxReconnect = true, true, -1
	options.ReconnectWait, options.ReconnectJitter, options.PingInterval = time.Second/4, 0, 10*time.Second
	options.AsyncErrorCB = func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn().Err(err).Msg("NATS has complained") }
	conn, err := options.Connect()
	if err != nil {
		return nil, fmt.Errorf("connect to --nats-url %s: %w", server.natsTarget, err)
	}
	cfg.JetStream = s.JetStream(conn)
	server.Centre = centre.New(cfg)
	return server, nil
}

// Run works until ctx ends, or HTTP fails.
func (s *Server) Run(ctx context.Context) error {
	defer s.release()
	ctx, fail := context.WithCancel(ctx)
	defer fail()
	s.Log.Info().Str("version", s.version).Str("nats", s.natsTarget).Str("database", s.databaseTarget).Str("http", "http://"+s.HTTP.Addr()).Msg("the centre is running")

	var parts sync.WaitGroup
	var httpErr error
	parts.Go(func() {
		defer fail()
		httpErr = s.HTTP.Run(ctx, web.Routes{Guarded: s.routes(), NotReady: s.notReady}, s.Log)
	})
	// NATS stops last, so that it has the acknowledgements of the last commit.
	natsCtx, stopNATS := context.WithCancel(context.Background())
	if s.NATS != nil {
		parts.Go(func() { s.NATS.Run(natsCtx) })
	}
	s.Centre.Run(ctx)
	conn := s.JetStream.Conn()
	_ = conn.FlushTimeout(time.Second) // What is not acknowledged comes again.
	conn.Close()
	stopNATS()
	parts.Wait()
	return httpErr
}

func (s *Server) release() {
	for _, held := range slices.Backward(s.held) {
		held.Close()
	}
}
