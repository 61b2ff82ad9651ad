package window

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/rs/zerolog"
)

// Config holds the settings of a Store. Start from DefaultConfig.
type Config struct {
	// Namespace starts every key. Gateways that share one share their windows.
	Namespace string
	// Site goes on every result and event.
	Site string

	// A window closes Window + Grace after its first sample arrived.
	Window, Grace time.Duration
	// SampleInterval is how often a stream is expected to send.
	SampleInterval time.Duration
	// SilentAfter is how long a stream may send no measured sample before it is reported silent.
	SilentAfter time.Duration
	// Degraded and Severe are thresholds of lostRate, in percent.
	Degraded, Severe float64

	// RepeatMemory is how many reported samples of each stream are at least remembered.
	RepeatMemory int
	// MaxStreams limits the streams that this gateway has heard in the past hour.
	MaxStreams int
	// MaxWindowSamples limits one stream's open window, repeats included. It is checked after each commit.
	MaxWindowSamples int

	Log zerolog.Logger
	// OnClose, if set, is called, from any goroutine, for each result with how long after its deadline the window closed.
	OnClose func(by Trigger, delay time.Duration)
}

// Trigger names what closed a window.
type Trigger string

// The two triggers run the same closing code.
const (
	ByListener Trigger = "listener"
	BySweeper  Trigger = "sweeper"
)

// DefaultConfig returns every default but Site.
func DefaultConfig() Config {
	return Config{
		Namespace:        "streamgauge",
		Window:           time.Minute,
		Grace:            5 * time.Second,
		SampleInterval:   time.Second,
		SilentAfter:      30 * time.Second,
		Degraded:         1,
		Severe:           10,
		RepeatMemory:     3600,
		MaxStreams:       100_000,
		MaxWindowSamples: 100_000,
		Log:              zerolog.Nop(),
	}
}

const day = 24 * time.Hour

// Validate returns an error that names the first wrong setting and its value.
func (c Config) Validate() error {
	switch {
	case c.Namespace == "" || strings.ContainsAny(c.Namespace, "{}") || strings.ContainsFunc(c.Namespace, unicode.IsControl):
		return fmt.Errorf("--namespace %q: must not be empty or hold braces or control characters", c.Namespace)
	case strings.TrimSpace(c.Site) == "":
		return fmt.Errorf("--site %q: must not be blank", c.Site)
	case c.Window < time.Second || c.Window > day || c.Window%time.Millisecond != 0:
		return fmt.Errorf("--window %v: must be from 1s to 24h, in whole milliseconds", c.Window)
	case c.Grace < 0 || c.Grace > day:
		return fmt.Errorf("--grace %v: must be from 0s to 24h", c.Grace)
	case c.SampleInterval < time.Millisecond || c.SampleInterval > c.Window:
		return fmt.Errorf("--sample-interval %v: must be from 1ms to the window, %v", c.SampleInterval, c.Window)
	case c.SilentAfter < time.Second || c.SilentAfter > day:
		return fmt.Errorf("--silent-after %v: must be from 1s to 24h", c.SilentAfter)
	case c.SilentAfter < c.SampleInterval:
		return fmt.Errorf("--silent-after %v: must not be shorter than --sample-interval %v", c.SilentAfter, c.SampleInterval)
	case !(c.Degraded > 0 && c.Degraded <= 100):
		return fmt.Errorf("--degraded-threshold %v: must be a percentage above 0", c.Degraded)
	case !(c.Severe >= c.Degraded && c.Severe <= 100):
		return fmt.Errorf("--severe-threshold %v: must be from --degraded-threshold %v to 100", c.Severe, c.Degraded)
	case c.RepeatMemory < 1:
		return fmt.Errorf("--repeat-memory %d: must be at least 1", c.RepeatMemory)
	case c.MaxStreams < 1:
		return fmt.Errorf("--max-streams %d: must be at least 1", c.MaxStreams)
	case int64(c.MaxWindowSamples) < int64(c.Window/c.SampleInterval):
		return fmt.Errorf("--max-window-samples %d: must be at least the %d samples that a window expects",
			c.MaxWindowSamples, c.Window/c.SampleInterval)
	}
	return nil
}

// ttl is how long after its arrival a sample's key expires, in ms.
func (c *Config) ttl() int64 { return (c.Window + c.Grace).Milliseconds() }
