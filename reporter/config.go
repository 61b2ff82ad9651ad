package reporter

import (
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
)

// Mode says what confirms a delivery.
type Mode string

const (
	// JetStream waits for a stream's acknowledgement.
	JetStream Mode = "jetstream"
	// Reply waits for a subscriber's answer.
	Reply Mode = "reply"
	// Core waits until the server has taken the message, permitted it and found a subscriber.
	Core Mode = "core"
	// Auto takes a stream's acknowledgement or a service's answer, and is JetStream once a stream has
	// answered. What gets no answer, though someone is subscribed, is kept as unconfirmed.
	Auto Mode = "auto"
)

// Modes lists them all.
var Modes = []Mode{Auto, JetStream, Reply, Core}

// needsAnswer reports whether a message that nobody answers has failed.
func (m Mode) needsAnswer() bool { return m == JetStream || m == Reply }

// Config holds the settings of a Reporter.
type Config struct {
	// NATS gives the servers and credentials. The reporter sets how it reconnects.
	NATS nats.Options
	// Namespace is that of the window store.
	Namespace string
	// Subject takes results, and EventsSubject events and heartbeats. They differ.
	Subject, EventsSubject string
	// Delivery applies to results. Events always use Auto.
	Delivery Mode
	// Version and Problems, which may be nil, go on each heartbeat.
	Version  string
	Problems func() []string
	Log      zerolog.Logger
}
