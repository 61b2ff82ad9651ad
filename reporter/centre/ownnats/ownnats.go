// Package ownnats is the centre's own NATS server. Each site's login has an account to itself, and a gate that passes on what it reports.
package ownnats

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/ingest/credentials"
)

// Config holds the settings of a Server.
type Config struct {
	// Listen and WebSocket may have the port 0.
	Listen, WebSocket net.TCPAddr
	// TLS may be nil. A client of Listen on loopback can do without it.
	TLS credentials.TLS
	Dir string
	// Subjects are all that a site may publish on.
	Subjects []string
	// Logins returns the sites' logins by name, or nil if there has never been one.
	Logins func() (map[string]credentials.Device, error)
	Log    zerolog.Logger
}

// Server starts again by itself when its store has failed, as it does on a full disk.
type Server struct {
	cfg Config
	// token lets the centre's own connections in.
	token   string
	current atomic.Pointer[instance]
	problem atomic.Pointer[error]
}

// New fails if an address is taken.
func New(cfg Config) (*Server, error) {
	s := &Server{cfg: cfg, token: rand.Text()}
	for _, address := range []*net.TCPAddr{&s.cfg.Listen, &s.cfg.WebSocket} {
		// This names an address that is taken, and settles a port of 0 for every later start.
		listener, err := net.ListenTCP("tcp", address)
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		address.Port = listener.Addr().(*net.TCPAddr).Port
	}
	return s, nil
}

// URL is that of the plain listener.
func (s *Server) URL() string { return "nats://" + s.cfg.Listen.String() }

// WebSocketPort is the one that it listens on.
func (s *Server) WebSocketPort() int { return s.cfg.WebSocket.Port }

// slowLink is how long a handshake may take. At 16 kbit/s, the default of two seconds may be too short.
const slowLink = 15 * time.Second

func (s *Server) options(auth server.Authentication) *server.Options {
	host := func(address net.TCPAddr) string {
		if address.IP == nil {
			return "0.0.0.0"
		}
		return address.IP.String()
	}
	var secure *tls.Config
	if s.cfg.TLS != nil {
		secure = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return &s.cfg.TLS.Get().Certificates[0], nil
		}}
	}
	return &server.Options{
		ServerName: "streamgauge-centre", Host: host(s.cfg.Listen), Port: s.cfg.Listen.Port, NoSigs: true,
		// A result is on the disk before its gateway forgets it.
		JetStream: true, StoreDir: s.cfg.Dir, SyncAlways: true, DisableJetStreamBanner: true,
		TLSConfig: secure, AllowNonTLS: secure != nil && s.cfg.Listen.IP.IsLoopback(), TLSTimeout: slowLink.Seconds(),
		CustomClientAuthentication: auth, AuthTimeout: slowLink.Seconds(), MaxSubs: 1000,
		Websocket: server.WebsocketOpts{
			Host: host(s.cfg.WebSocket), Port: s.cfg.WebSocket.Port, TLSConfig: secure, NoTLS: secure == nil, Compression: true, HandshakeTimeout: slowLink,
			// Any web page could otherwise reach it through a local browser. A gateway sends no origin.
			AllowedOrigins: []string{"https://none.invalid"},
		},
	}
}

// instance is the server from one start to its end.
type instance struct {
	*server.Server
	owner *Server
	log   *serverLog
	gates gates
}

func (s *Server) launch() (*instance, error) {
	in := &instance{owner: s, log: newServerLog(s.cfg.Log)}
	var err error
	if in.Server, err = server.NewServer(s.options(in)); err != nil {
		return nil, err
	}
	in.SetLogger(in.log, false, false)
	in.Start()
	for !in.ReadyForConnections(100 * time.Millisecond) {
		if fatal := in.log.fatal.Load(); fatal != nil {
			in.stop()
			return nil, errors.New(*fatal)
		}
	}
	return in, nil
}

func (in *instance) stop() {
	in.Shutdown()
	in.WaitForShutdown()
	in.gates.closeAll()
}

// restartAfter spaces the tries on a disk that stays full.
const restartAfter = 3 * time.Second

// Run serves until ctx ends.
func (s *Server) Run(ctx context.Context) {
	for {
		err := s.serve(ctx)
		if ctx.Err() != nil {
			return
		}
		if s.problem.Swap(&err) == nil {
			s.cfg.Log.Error().Err(err).Msg("the centre's NATS has failed, and is started again; results wait at their sites")
		}
		if wake.Sleep(ctx.Done(), restartAfter) {
			return
		}
	}
}

func (s *Server) serve(ctx context.Context) error {
	in, err := s.launch()
	if err != nil {
		return err
	}
	defer in.stop()
	s.current.Store(in)
	defer s.current.Store(nil)
	for {
		if health := in.Healthz(nil); health.Error != "" || !in.JetStreamEnabled() {
			return fmt.Errorf("JetStream has stopped: %s", in.log.lastError(health.Error))
		}
		room := in.room()
		if room.outgrown(s.cfg.Dir) {
			return errMoreRoom
		} else if err := room.problem(); err != nil {
			s.problem.Store(&err)
		} else {
			s.problem.Store(nil)
		}
		in.revoke()
		if wake.Sleep(ctx.Done(), time.Second/2) {
			return nil
		}
	}
}

// Problem says why it does not serve, or is nil.
func (s *Server) Problem() error {
	if problem := s.problem.Load(); problem != nil {
		return *problem
	}
	return nil
}

// InProcessConn reaches whichever instance runs.
func (s *Server) InProcessConn() (net.Conn, error) {
	if in := s.current.Load(); in != nil {
		return in.InProcessConn()
	}
	return nil, errors.New("the centre's NATS is not running")
}

// ClientOptions are for the centre's own connection.
func (s *Server) ClientOptions() nats.Options {
	o := nats.GetDefaultOptions()
	o.InProcessServer, o.Token, o.Name = s, s.token, "streamgauge-centre"
	return o
}
