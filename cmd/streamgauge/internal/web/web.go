// Package web serves the gateway's health, status, metrics and status page. It changes nothing.
package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/reporter"
	"github.com/streamgauge/streamgauge/window"
)

// Config holds the settings of a Server, and what it tells of the gateway. None of it is secret but Token.
type Config struct {
	Listen, Token string
	Version       string
	// Windows is the store's config.
	Windows window.Config
	// The other end of each link. MQTTTarget is empty with the built-in broker.
	MQTTTarget, RedisTarget, NATSTarget string
	Listening                           []string
	Subject                             string
	Log                                 zerolog.Logger
}

// Parts are what the server reports on.
type Parts struct {
	Pipeline *ingest.Pipeline
	Store    *window.Store
	Reporter *reporter.Reporter
}

// Server is bound to its address.
type Server struct {
	cfg      Config
	listener net.Listener
	access   access
	closings closings
}

// Listen binds the address. Run or Close releases it.
func Listen(cfg Config) (*Server, error) {
	if cfg.Listen == "" {
		// net.Listen would take any port on every interface.
		return nil, errors.New(`--http-listen "": must be HOST:PORT, such as 127.0.0.1:9480`)
	}
	listener, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("--http-listen %q: %w", cfg.Listen, err)
	}
	name, _, _ := net.SplitHostPort(cfg.Listen) // Listen has checked it.
	return &Server{
		cfg: cfg, listener: listener, closings: newClosings(),
		access: access{token: cfg.Token, name: name, loopback: listener.Addr().(*net.TCPAddr).IP.IsLoopback()},
	}, nil
}

// Addr is the bound address.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Close releases the address of a server that will not run.
func (s *Server) Close() error { return s.listener.Close() }

// WindowClosed is the store's OnClose.
func (s *Server) WindowClosed(by window.Trigger, delay time.Duration) { s.closings.add(by, delay) }

// Run serves until ctx ends.
func (s *Server) Run(ctx context.Context, parts Parts) error {
	if !s.access.loopback && s.access.token == "" {
		s.cfg.Log.Warn().Msg(needsToken)
	}
	server := &http.Server{
		Handler:           s.routes(ctx, parts),
		ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 10 * time.Second,
		WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: 32 << 10,
		ErrorLog:       log.New(s.cfg.Log.With().Str("from", "http").Logger(), "", 0),
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// routes has only GET, which includes HEAD. Reads of Redis end with ctx.
func (s *Server) routes(ctx context.Context, parts Parts) http.Handler {
	gateway := newObserver(ctx, s.cfg, parts)

	guarded := http.NewServeMux()
	guarded.Handle("GET /metrics", metrics(gateway, s.closings))
	guarded.HandleFunc("GET /api/status", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, gateway.observe().status()) })
	guarded.HandleFunc("GET /api/rejects", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, parts.Pipeline.Rejects()) })
	guarded.Handle("GET /api/streams", streams(ctx, parts.Store, s.cfg.Windows))
	guarded.Handle("GET /", page())

	mux := http.NewServeMux()
	mux.Handle("GET /", s.access.guard(guarded))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) { s.ready(w, r, parts) })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

// ready tells anyone which part is at fault. The cause can name hosts and users, so it needs access.
func (s *Server) ready(w http.ResponseWriter, r *http.Request, parts Parts) {
	fault, cause := notReady(parts.Pipeline.Status(), parts.Store.Health())
	if fault == "" {
		fmt.Fprintln(w, "ready")
		return
	}
	if s.access.refusal(r) == nil && cause != "" {
		fault += ": " + cause
	}
	http.Error(w, "not ready: "+fault, http.StatusServiceUnavailable)
}

func writeJSON[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // It fails only when the caller has gone.
}
