package reporter

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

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
	// Auto is JetStream once a stream has been seen to cover the subject, and Core until then.
	Auto Mode = "auto"
)

// Config holds the settings of a Reporter.
type Config struct {
	// NATS gives the servers and credentials. The reporter sets how it reconnects.
	NATS nats.Options
	// Namespace is that of the window store.
	Namespace string
	// Subject takes results, and EventsSubject events and heartbeats.
	Subject, EventsSubject string
	// Delivery applies to results. Events always use Auto.
	Delivery Mode
	Log      zerolog.Logger
}

// Validate returns an error that names the first wrong setting and its value.
func (c Config) Validate() error {
	if !slices.Contains([]Mode{Auto, JetStream, Reply, Core}, c.Delivery) {
		return fmt.Errorf("--delivery %q: must be auto, jetstream, reply or core", c.Delivery)
	}
	return ValidateSubjects(c.Subject, c.EventsSubject)
}

// ValidateSubjects checks the values of --nats-subject and --events-subject.
func ValidateSubjects(results, events string) error {
	const rule = "must be words joined by dots, with no spaces or wildcards, in at most 255 bytes"
	switch {
	case !publishable(results):
		return fmt.Errorf("--nats-subject %q: %s", results, rule)
	case !publishable(events):
		return fmt.Errorf("--events-subject %q: %s", events, rule)
	case results == events:
		return fmt.Errorf("--events-subject %q: must differ from --nats-subject", events)
	}
	return nil
}

func publishable(subject string) bool {
	return len(subject) <= 255 && !slices.ContainsFunc(strings.Split(subject, "."), func(word string) bool {
		return word == "" || word == "*" || word == ">" ||
			strings.ContainsFunc(word, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	})
}
