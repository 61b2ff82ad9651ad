package settings

import (
	"errors"

	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/reporter"
	"github.com/streamgauge/streamgauge/window"
)

// Configs are the settings as the parts of the gateway take them, without their loggers.
type Configs struct {
	// Ingest lacks the name of the session, which may be kept in the data folder.
	Ingest   ingest.Config
	Store    window.Config
	Reporter reporter.Config
	// RedisMaxMemory is in bytes.
	RedisMaxMemory uint64
	HTTPToken      string
}

// Configs checks the settings and reads the files that they name.
func (g *Gateway) Configs() (Configs, error) {
	var c Configs
	var errs [7]error
	c.Ingest, errs[0] = g.ingest()
	c.Ingest.Decoder, errs[1] = g.Decoder()
	c.Store, errs[2] = g.Windows.config(g.Namespace)
	c.Reporter, errs[3] = g.reporter()
	c.RedisMaxMemory, errs[4] = g.maxMemory()
	c.HTTPToken, errs[5] = g.Token()
	if g.DataDir == "" {
		errs[6] = errors.New(`--data-dir "": must name a folder`)
	}
	return c, errors.Join(errs[:]...)
}

func (g *Gateway) reporter() (reporter.Config, error) {
	options, err := g.NATSOptions()
	if err != nil {
		return reporter.Config{}, err
	}
	options.Name = "streamgauge " + g.Site
	c := reporter.Config{
		NATS: options, Namespace: g.Namespace,
		Subject: g.NATSSubject, EventsSubject: g.EventsSubject, Delivery: reporter.Mode(g.Delivery),
	}
	return c, c.Validate()
}
