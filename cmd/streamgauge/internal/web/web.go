// Package web serves the gateway's health, status, metrics and status page. It changes nothing.
package web

import (
	"context"
	"errors"
	"fmt"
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
	Subject                             string
	Log                                 zerolog.Logger
}

// Parts are what the server reports on.
type Parts struct {
	Intake   *ingest.Intake
	Store    *window.Store
	Reporter *reporter.Reporter
}

// Server is bound to its address.
type Server struct {
	cfg      Config
	listener net.Listener
}

// Listen binds the address. Run or Close releases it.
func Listen(cfg Config) (*Server, error) {
	listener, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("--http-listen %q: %w", cfg.Listen, err)
	}
	return &Server{cfg: cfg, listener: listener}, nil
}

// Addr is the bound address.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Close releases the address of a server that will not run.
func (s *Server) Close() error { return s.listener.Close() }

// WindowClosed is the store's OnClose.
func (s *Server) WindowClosed(window.Trigger, time.Duration) {}

// Run serves until ctx ends.
func (s *Server) Run(ctx context.Context, parts Parts) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if intake := parts.Intake.Status(); !intake.Up || intake.HeldBack != "" || parts.Store.Health().Problem != nil {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
