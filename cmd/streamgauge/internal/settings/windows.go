package settings

import (
	"fmt"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/streamgauge/streamgauge/window"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Windows says how samples become results.
type Windows struct {
	Site              string               `placeholder:"NAME" help:"Goes on every result. Without it, the namespace keeps its name, and a new one gets the host name and four random characters."`
	Window            time.Duration        `default:"${window}" help:"The length of a window: 1s or more."`
	Grace             time.Duration        `default:"${grace}" help:"How much longer than that a window waits for its samples."`
	SampleInterval    time.Duration        `default:"${sampleInterval}" help:"How often a stream sends. It gives expectedCount."`
	SilentAfter       time.Duration        `default:"${silentAfter}" help:"Report a stream as silent after this long without a measured sample."`
	Timestamps        telemetry.Timestamps `default:"auto" help:"What dates a sample: auto corrects wrong clocks, device believes them, arrival ignores them."`
	DegradedThreshold float64              `default:"${degraded}" help:"A sample at or above this lostRate is degraded."`
	SevereThreshold   float64              `default:"${severe}" help:"A sample at or above this lostRate is severe."`
	RepeatMemory      int                  `default:"${repeatMemory}" help:"How many reported samples of each stream are remembered, to know their repeats."`
	MaxStreams        int                  `default:"${maxStreams}" help:"The most streams that are kept. A new one takes the place of the longest silent."`
	MaxDeviceStreams  int                  `default:"${maxDeviceStreams}" help:"The same for one deviceNum."`
	MaxWindowSamples  int                  `default:"${maxWindowSamples}" help:"The most samples in one stream's window, repeats included."`
}

func (w Windows) windows(namespace string) (window.Config, error) {
	c := window.DefaultConfig()
	c.Namespace, c.Window, c.Grace, c.SilentAfter = namespace, w.Window, w.Grace, w.SilentAfter
	c.Rules = telemetry.Rules{Site: w.Site, SampleInterval: w.SampleInterval, Degraded: w.DegradedThreshold, Severe: w.SevereThreshold}
	c.Host, _ = os.Hostname() // A site can be named without one.
	c.RepeatMemory, c.MaxStreams, c.MaxWindowSamples = w.RepeatMemory, w.MaxStreams, w.MaxWindowSamples
	c.MaxDeviceStreams, c.Timestamps = w.MaxDeviceStreams, w.Timestamps
	return c, checkWindows(c)
}

// checkWindows names the first wrong setting and its value.
func checkWindows(c window.Config) error {
	const day = 24 * time.Hour
	switch {
	case c.Namespace == "" || strings.ContainsAny(c.Namespace, "{}") || strings.ContainsFunc(c.Namespace, unicode.IsControl):
		return fmt.Errorf("--namespace %q: must not be empty or hold braces or control characters", c.Namespace)
	case c.Site != "" && strings.TrimSpace(c.Site) == "":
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
	case c.MaxDeviceStreams < 1:
		return fmt.Errorf("--max-device-streams %d: must be at least 1", c.MaxDeviceStreams)
	case c.Timestamps != telemetry.AutoTimestamps && c.Timestamps != telemetry.DeviceTimestamps && c.Timestamps != telemetry.ArrivalTimestamps:
		return fmt.Errorf("--timestamps %q: must be auto, device or arrival", c.Timestamps)
	case int64(c.MaxWindowSamples) < int64(c.Window/c.SampleInterval):
		return fmt.Errorf("--max-window-samples %d: must be at least the %d samples that a window expects",
			c.MaxWindowSamples, c.Window/c.SampleInterval)
	}
	return nil
}
