// Package settings declares the flags of the gateway and the centre, and turns them into each package's config.
// Every flag is also a STREAMGAUGE_* variable and a key of the config file.
package settings

import (
	"path/filepath"
	"strconv"
	"time"

	"github.com/adrg/xdg"
	"github.com/alecthomas/kong"

	"github.com/streamgauge/streamgauge/ingest/broker"
	"github.com/streamgauge/streamgauge/window"
)

// Gateway holds every setting of `run`.
type Gateway struct {
	MQTT     `group:"MQTT"`
	Cameras  `group:"Cameras"`
	Samples  `group:"Samples"`
	Windows  `group:"Windows"`
	Redis    `group:"Redis"`
	OwnRedis `group:"Redis"`
	NATS     `group:"NATS"`
	Delivery string `group:"NATS" default:"auto" help:"What confirms a result: jetstream, reply, core, or auto for whoever answers, keeping what nobody does."`
	HTTP     `group:"HTTP and logs"`
	Log      `group:"HTTP and logs"`
}

// Options returns what kong needs to fill in settings.
func Options() []kong.Option {
	return []kong.Option{kong.DefaultEnvars("STREAMGAUGE"), kong.Resolvers(new(fileResolver)), vars()}
}

// vars are the defaults that other packages own, or that depend on the machine.
func vars() kong.Vars {
	w := window.DefaultConfig()
	return kong.Vars{
		"dataDir":          filepath.Join(xdg.StateHome, "streamgauge"),
		"namespace":        w.Namespace,
		"window":           seconds(w.Window),
		"grace":            seconds(w.Grace),
		"sampleInterval":   seconds(w.SampleInterval),
		"silentAfter":      seconds(w.SilentAfter),
		"degraded":         strconv.FormatFloat(w.Degraded, 'g', -1, 64),
		"severe":           strconv.FormatFloat(w.Severe, 'g', -1, 64),
		"repeatMemory":     strconv.Itoa(w.RepeatMemory),
		"maxStreams":       strconv.Itoa(w.MaxStreams),
		"maxDeviceStreams": strconv.Itoa(w.MaxDeviceStreams),
		"maxWindowSamples": strconv.Itoa(w.MaxWindowSamples),
		"maxConnections":   strconv.Itoa(broker.DefaultMaxConnections),
	}
}

func seconds(d time.Duration) string { return strconv.Itoa(int(d.Seconds())) + "s" }

// Defaults returns the settings that apply when none is given, whatever the environment says.
func Defaults[T Gateway | Centre]() (T, error) {
	var s T
	parser, err := kong.New(&s, vars())
	if err == nil {
		_, err = parser.Parse(nil)
	}
	return s, err
}
