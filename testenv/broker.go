package testenv

import (
	"log/slog"

	mochi "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/hooks/auth"
	"github.com/mochi-mqtt/server/v2/listeners"
)

// Broker is an embedded mochi broker that lets anyone in. A restart forgets its sessions.
type Broker struct {
	Addr string

	t      TB
	server *mochi.Server
}

// StartBroker starts a broker that ends with the test.
func StartBroker(t TB) *Broker {
	t.Helper()
	b := &Broker{t: t, Addr: FreeAddr(t)}
	t.Cleanup(b.Stop)
	b.Start()
	return b
}

// Start starts a stopped broker on its address.
func (b *Broker) Start() {
	b.t.Helper()
	// mochi drops what exceeds these limits after it has acknowledged the publisher.
	capabilities := mochi.NewDefaultServerCapabilities()
	capabilities.MaximumInflight = 65535
	capabilities.MaximumClientWritesPending = 65535
	b.server = mochi.New(&mochi.Options{Capabilities: capabilities, Logger: slog.New(slog.DiscardHandler)})
	must(b.t, b.server.AddHook(new(auth.AllowHook), nil))
	must(b.t, b.server.AddListener(listeners.NewTCP(listeners.Config{ID: "tcp", Address: b.Addr})))
	must(b.t, b.server.Serve())
}

// Stop disconnects every client and stops listening.
func (b *Broker) Stop() {
	if b.server != nil {
		must(b.t, b.server.Close())
		b.server = nil
	}
}

// URL is the broker's address as --mqtt-url takes it.
func (b *Broker) URL() string { return "tcp://" + b.Addr }
