// Package web is the guarded HTTP server of a gateway or a centre, the gateway's routes, and their client. It changes nothing.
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

	"github.com/streamgauge/streamgauge/ingest/credentials"
)

// Server is bound to its address.
type Server struct {
	listener net.Listener
	access   access
}

// Listen binds the address. Run or Close releases it.
func Listen(address string, token credentials.Secret) (*Server, error) {
	if address == "" {
		// net.Listen would take any port on every interface.
		return nil, errors.New(`--http-listen "": must be HOST:PORT, such as 127.0.0.1:9480`)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--http-listen %q: %w", address, err)
	}
	name, _, _ := net.SplitHostPort(address) // Listen has checked it.
	return &Server{
		listener: listener,
		access:   access{token: token, name: name, loopback: listener.Addr().(*net.TCPAddr).IP.IsLoopback()},
	}, nil
}

// Addr is the bound address.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Close releases the address of a server that will not run.
func (s *Server) Close() error { return s.listener.Close() }

// Routes are what a server offers.
type Routes struct {
	// Guarded needs access.
	Guarded http.Handler
	// NotReady names the part that is at fault, or none, and the cause.
	NotReady func() (fault, cause string)
}

// Run serves until ctx ends.
func (s *Server) Run(ctx context.Context, routes Routes, logger zerolog.Logger) error {
	if !s.access.loopback && s.access.token == nil {
		logger.Warn().Msg(needsToken)
	}
	server := &http.Server{
		Handler:           s.handler(routes),
		ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 10 * time.Second,
		WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: 32 << 10,
		ErrorLog:       log.New(logger.With().Str("from", "http").Logger(), "", 0),
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// handler has only GET, which includes HEAD.
func (s *Server) handler(routes Routes) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /", s.access.guard(routes.Guarded))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) { s.ready(w, r, routes) })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

// ready tells anyone which part is at fault. The cause can name hosts and users, so it needs access.
func (s *Server) ready(w http.ResponseWriter, r *http.Request, routes Routes) {
	fault, cause := routes.NotReady()
	if fault == "" {
		fmt.Fprintln(w, "ready")
		return
	}
	if s.access.refusal(r) == nil && cause != "" {
		fault += ": " + cause
	}
	http.Error(w, "not ready: "+fault, http.StatusServiceUnavailable)
}

// WriteJSON answers with a value.
func WriteJSON[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // It fails only when the caller has gone.
}

// contentPolicy lets the page load its own files and call its own API, and never turn text into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
