package window

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/window/internal/dedup"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Config holds the settings of a Store. Start from DefaultConfig.
// Counts and durations are positive, but Grace may be zero.
type Config struct {
	// Namespace starts every key. Gateways that share one share their windows. It holds no braces.
	Namespace string
	// Rules.Site may be empty. The site then keeps the name that the namespace has, and a new one is named after Host.
	telemetry.Rules
	Host string
	// GatewayID tells this gateway's list of streams from another's.
	GatewayID string

	// A window closes Window + Grace after its first sample arrived. Window is whole milliseconds.
	Window, Grace time.Duration
	// SilentAfter is how long a stream may send no measured sample before it is reported silent.
	SilentAfter time.Duration

	Timestamps telemetry.Timestamps
	// SharedSamples is set if other gateways get some of a stream's samples in this one's place.
	SharedSamples bool
	// Synchronised reports whether something keeps Now right. Nil means that it does.
	Synchronised func() bool

	// RepeatMemory is how many reported samples of each stream are at least remembered.
	RepeatMemory int
	// MaxStreams limits the namespace's streams, silent ones included, and MaxDeviceStreams those of one deviceNum.
	MaxStreams, MaxDeviceStreams int
	// MaxWindowSamples limits one stream's open window, repeats included. It is checked after each commit.
	MaxWindowSamples int

	// Backpressure, if set, says why no sample may be stored now, or is nil. It must not block.
	Backpressure func() error
	// A namespace gets a random id when it is made, so a different one shows that Redis has lost it.
	// LastID is the one that KeepID was last given. Both may be unset.
	LastID string
	KeepID func(id string) error

	// Now is the gateway's clock. Deadlines go by Redis's, which the store follows with this one.
	Now func() time.Time
	Log zerolog.Logger
	// OnClose, if set, is called, from any goroutine, for each result with how long after its deadline the window closed.
	OnClose func(by Trigger, delay time.Duration)
}

// Trigger names what closed a window.
type Trigger string

// A window closes on its expiry event, or else on its deadline alone. The values are a metric's labels.
const (
	ByListener Trigger = "listener"
	ByDeadline Trigger = "sweeper"
)

// DefaultConfig returns every default but Host.
func DefaultConfig() Config {
	return Config{
		Namespace:        "streamgauge",
		Window:           time.Minute,
		Grace:            5 * time.Second,
		Rules:            telemetry.Rules{SampleInterval: time.Second, Degraded: 1, Severe: 10},
		SilentAfter:      30 * time.Second,
		RepeatMemory:     3600,
		MaxStreams:       100_000,
		MaxDeviceStreams: 10_000,
		MaxWindowSamples: 100_000,
		Timestamps:       telemetry.AutoTimestamps,
		Now:              time.Now,
		Log:              zerolog.Nop(),
	}
}

const day = 24 * time.Hour

// ttl is how long after its arrival a sample's key expires, in ms.
func (c *Config) ttl() int64 { return (c.Window + c.Grace).Milliseconds() }

// heardStep is how often Redis is told that a stream still sends.
func (c *Config) heardStep() time.Duration { return c.SilentAfter / 6 }

// lookup returns what to look for in a history, to know whether a sample is a repeat.
func (c *Config) lookup(sample dedup.Counted) dedup.Counted {
	if c.Timestamps == telemetry.DeviceTimestamps {
		sample.Reading = 0
	}
	return sample
}

// StaleAfter is the age beyond which a stream that sends would have been noted as heard again. It allows for one lost sample and a group commit.
func (c *Config) StaleAfter() time.Duration {
	return c.heardStep() + 2*c.SampleInterval + 2*time.Second
}
