package settings

import (
	"errors"
	"fmt"
	"slices"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/cameras"
	"github.com/streamgauge/streamgauge/ingest/broker"
	"github.com/streamgauge/streamgauge/ingest/credentials"
	"github.com/streamgauge/streamgauge/ingest/decode"
	"github.com/streamgauge/streamgauge/ingest/subscriber"
	"github.com/streamgauge/streamgauge/reporter"
	"github.com/streamgauge/streamgauge/window"
)

// Configs are the settings as the parts of the gateway take them, without their loggers.
type Configs struct {
	Decoder *decode.Decoder
	// Subscriber is set with --mqtt-url, and Broker without. Subscriber lacks what is kept in the data folder.
	Broker     broker.Config
	Subscriber subscriber.Config
	Cameras    cameras.Config
	Store      window.Config
	Reporter   reporter.Config
	// RedisMaxMemory is in bytes.
	RedisMaxMemory uint64
	HTTPToken      credentials.Secret
	// Files has all of those that SIGHUP reads again.
	Files *Files
}

// Configs checks the settings and reads the files that they name.
func (g *Gateway) Configs() (Configs, error) {
	c := Configs{Files: new(Files)}
	var errs [8]error
	if g.MQTTURL == "" {
		c.Broker, errs[0] = g.broker(c.Files, g.HasCameras())
	} else {
		c.Subscriber, errs[0] = g.subscriber(c.Files)
	}
	if c.Decoder, errs[1] = g.Decoder(); errs[1] == nil {
		c.Subscriber.Filter = c.Decoder.Filter()
	}
	c.Store, errs[2] = g.windows(g.Namespace)
	c.Store.SharedSamples = g.MQTTShare != ""
	c.Reporter, errs[3] = g.reporter(c.Files)
	c.RedisMaxMemory, errs[4] = g.maxMemory()
	c.HTTPToken, errs[5] = g.Token(c.Files)
	if g.DataDir == "" {
		errs[6] = errors.New(`--data-dir "": must name a folder`)
	}
	c.Cameras, errs[7] = g.CamerasConfig(c.Files)
	return c, errors.Join(errs[:]...)
}

func (g *Gateway) reporter(files *Files) (reporter.Config, error) {
	options, err := g.NATSOptions(files)
	mode := reporter.Mode(g.Delivery)
	if err == nil && !slices.Contains(reporter.Modes, mode) {
		err = fmt.Errorf("--delivery %q: must be auto, jetstream, reply or core", mode)
	}
	return reporter.Config{NATS: options, Namespace: g.Namespace, Subject: g.NATSSubject, EventsSubject: g.EventsSubject, Delivery: mode}, err
}
