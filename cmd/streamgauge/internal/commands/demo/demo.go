// Package demo is `streamgauge demo`. It runs a fleet, a gateway and a centre in one process, and cuts the uplink between them.
package demo

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/centreserver"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/commands/version"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/gateway"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/testenv/faulty"
	"github.com/streamgauge/streamgauge/testenv/fleet"
	"github.com/streamgauge/streamgauge/testenv/night"
)

// Cmd holds the flags.
type Cmd struct {
	Streams     int      `default:"24" help:"How many cameras."`
	KeepRunning bool     `help:"Go on after the outage, until interrupted, and give the centre a simulated night of three sites."`
	Notify      []string `env:"-" sep:"none" placeholder:"URL" help:"Notify this URL too, as the centre's --notify does."`
}

const (
	site         = "demo"
	windowLength = 2 * time.Second
	// act is how long the uplink is up, then down, then up again.
	act = 6 * time.Second
	// drainWithin keeps the whole demo under a minute.
	drainWithin = 30 * time.Second
)

type demo struct {
	Cmd
	console.Console
	link    *faulty.Link
	gateway *gateway.Gateway
	centre  *centreserver.Server
	night   night.Night
	// seen has the fleet's results as they reach the centre, and probed those of the RTSP cameras.
	seen, probed fleet.Centre
	// notified has the lines that the centre has posted to the demo's webhook.
	notified chan string
	// shown is how many of the centre's results have been printed.
	shown int
}

// Run returns an error unless every acknowledged sample was counted once at the centre.
func (c *Cmd) Run(ctx context.Context, con console.Console) error {
	if c.Streams < 1 || c.Streams > 100_000 {
		return fmt.Errorf("--streams %d: must be from 1 to 100,000", c.Streams)
	}
	dir, err := os.MkdirTemp("", "streamgauge")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s, err := settings.Defaults[settings.Gateway]()
	if err != nil {
		return err
	}
	d := &demo{Cmd: *c, Console: con}
	stopCentre, err := d.startCentre(ctx, dir)
	defer stopCentre()
	if err != nil {
		return err
	}
	if d.link, err = faulty.NewLink(strings.TrimPrefix(d.centre.NATS.URL(), "nats://")); err != nil {
		return err
	}
	defer d.link.Close()

	s.Site, s.DataDir, s.NATSURL = site, dir, "nats://"+d.link.Addr
	s.MQTTListen, s.HTTPListen = "127.0.0.1:0", "127.0.0.1:0"
	s.Window, s.Grace = windowLength, 3*time.Second/2
	recorder, err := startRecorder(&s.Cameras, dir)
	if err != nil {
		return err
	}
	defer recorder.Close()
	if d.gateway, err = gateway.New(&s, version.String(), zerolog.Nop()); err != nil {
		return err
	}
	// running ends if the gateway fails.
	running, stop := context.WithCancelCause(context.Background())
	var stopped sync.WaitGroup
	stopped.Go(func() { stop(d.gateway.Run(running)) })
	defer stopped.Wait()
	defer stop(nil)
	for d.gateway.Store.Health().Problem != nil {
		if wake.Sleep(running.Done(), 10*time.Millisecond) || ctx.Err() != nil {
			return cmp.Or(context.Cause(running), ctx.Err())
		}
	}
	return d.play(ctx, running)
}
