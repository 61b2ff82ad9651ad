// Package check is `streamgauge check`: it tries the settings and each link, or one payload.
package check

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/health"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
)

// Cmd holds the flags.
type Cmd struct {
	Sample       string `placeholder:"FILE" help:"Only show how this payload would be read; - for standard input."`
	Topic        string `help:"The topic that the payload comes on."`
	CreateStream bool   `help:"Make the JetStream stream QUALITY, unless one covers the subjects."`
	Replicas     int    `default:"1" help:"How many servers of a NATS cluster keep a copy of that stream."`
	MaxAge       string `placeholder:"AGE" help:"How long that stream keeps results, such as 30d, or 0 for ever. The default is 7d."`
	settings.Gateway
}

// linkTimeout bounds the whole test of one link.
const linkTimeout = 30 * time.Second

// Run prints a line for each check, and fails if a link is down or a setting would break the promise.
// It takes no message from a running gateway, and publishes no result.
func (c *Cmd) Run(ctx context.Context, con console.Console) error {
	if c.Sample != "" {
		return c.showSample(con)
	}
	if c.Replicas < 1 || c.Replicas > 5 {
		return fmt.Errorf("--replicas %d: must be from 1 to 5", c.Replicas)
	}
	maxAge, err := c.maxAge()
	if err != nil {
		return err
	}
	configs, err := c.Configs()
	if err != nil {
		return err
	}
	list := &checklist{con: con, link: "config", maxAge: maxAge, site: cmp.Or(configs.Store.Site, configs.Store.Host)}
	list.ok("the settings are valid")
	try := func(link string, check func(context.Context, *Cmd)) {
		ctx, cancel := context.WithTimeout(ctx, linkTimeout)
		defer cancel()
		list.link = link
		check(ctx, c)
	}
	list.cameras(ctx, configs.Cameras)
	try("mqtt", func(ctx context.Context, c *Cmd) { list.mqtt(ctx, c, configs) })
	try("redis", func(ctx context.Context, c *Cmd) { list.redis(ctx, c, configs.Files) })
	try("nats", list.nats)
	list.link = "tls"
	expired, expiring := health.OfFiles(configs.Files.State())
	for _, f := range expired {
		list.fail("%s", f.What)
	}
	for _, f := range expiring {
		list.warn("%s", f.What)
	}
	if list.failures > 0 {
		return fmt.Errorf("%d of the checks failed", list.failures)
	}
	return nil
}

type checklist struct {
	con      console.Console
	link     string
	failures int
	// maxAge is for the stream, and site stands in for a name that only the namespace knows.
	maxAge time.Duration
	site   string
}

func (list *checklist) ok(format string, args ...any) { list.print("ok", format, args) }

// warn is for what narrows the promise, or cannot be checked from here.
func (list *checklist) warn(format string, args ...any) { list.print("warn", format, args) }

func (list *checklist) fail(format string, args ...any) {
	list.failures++
	list.print("FAIL", format, args)
}

func (list *checklist) print(grade, format string, args []any) {
	_ = list.con.Linef("%-5s %-7s %s", grade, list.link, fmt.Sprintf(format, args...)) // The exit code tells.
}
