package testenv

import (
	"errors"
	"net/netip"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// NATSOptions shape an embedded NATS server.
type NATSOptions struct {
	JetStream bool
	// Hub makes it take leaf nodes.
	Hub bool
	// ConfigFile is loaded first. The addresses and the store's folder are then replaced.
	ConfigFile string
	// Configure has the last word, at every start.
	Configure func(*server.Options)

	// hubAddr is set for a leaf node.
	hubAddr string
}

// NATS is an embedded nats-server. Its streams survive a restart.
type NATS struct {
	Addr string
	// WebSocketAddr is listened on if ConfigFile has a WebSocket.
	WebSocketAddr string
	// Options apply from the next Start.
	Options NATSOptions

	t             TB
	dir, leafAddr string
	server        *server.Server
}

// StartNATS starts a server that ends with the test.
func StartNATS(t TB, options NATSOptions) *NATS {
	t.Helper()
	n := &NATS{t: t, Addr: FreeAddr(t), WebSocketAddr: FreeAddr(t), leafAddr: FreeAddr(t), Options: options, dir: t.TempDir()}
	t.Cleanup(n.Stop)
	n.Start()
	return n
}

// Start starts a stopped server on its address.
func (n *NATS) Start() {
	n.t.Helper()
	var err error
	n.server, err = server.NewServer(n.serverOptions())
	Must(n.t, err)
	n.server.Start()
	if !n.server.ReadyForConnections(Patience) {
		Must(n.t, errors.New("the embedded NATS server did not start"))
	}
}

// Reload applies Options to the running server.
func (n *NATS) Reload() {
	n.t.Helper()
	Must(n.t, n.server.ReloadOptions(n.serverOptions()))
}

func (n *NATS) serverOptions() *server.Options {
	options := &server.Options{JetStream: n.Options.JetStream}
	if n.Options.ConfigFile != "" {
		Must(n.t, options.ProcessConfigFile(n.Options.ConfigFile))
	}
	options.Host, options.Port = hostPort(n.Addr)
	options.StoreDir, options.NoLog, options.NoSigs = n.dir, true, true
	if options.Websocket.Port != 0 {
		options.Websocket.Host, options.Websocket.Port = hostPort(n.WebSocketAddr)
	}
	n.configureLeaves(options)
	if n.Options.Configure != nil {
		n.Options.Configure(options)
	}
	return options
}

func hostPort(addr string) (host string, port int) {
	parsed := netip.MustParseAddrPort(addr)
	return parsed.Addr().String(), int(parsed.Port())
}

// Stop disconnects every client and stops listening.
func (n *NATS) Stop() {
	if n.server != nil {
		n.server.Shutdown()
		n.server.WaitForShutdown()
		n.server = nil
	}
}

// URL is the server's address as --nats-url takes it.
func (n *NATS) URL() string { return "nats://" + n.Addr }

// Connect returns a connection that reconnects quickly and is closed with the test.
func (n *NATS) Connect(t TB, options ...nats.Option) *nats.Conn {
	t.Helper()
	defaults := []nats.Option{nats.MaxReconnects(-1), nats.ReconnectWait(20 * time.Millisecond), nats.Timeout(Patience)}
	conn, err := nats.Connect(n.URL(), append(defaults, options...)...)
	Must(t, err)
	t.Cleanup(conn.Close)
	return conn
}
