// Package demo is `streamgauge demo`. It runs a fleet, a gateway and a centre in one process, and cuts the uplink between them.
package demo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/commands/version"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/gateway"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/deploy"
	"github.com/streamgauge/streamgauge/testenv/faulty"
	"github.com/streamgauge/streamgauge/testenv/fleet"
)

// Cmd holds the flags.
type Cmd struct {
	Streams     int  `default:"24" help:"How many cameras."`
	KeepRunning bool `help:"Go on after the outage, until interrupted."`
}

const (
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
	// centre has the fleet's results, and probed those of the RTSP cameras.
	centre, probed fleet.Centre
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
	centre, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: dir, NoLog: true, NoSigs: true})
	if err != nil {
		return err
	}
	centre.Start()
	defer centre.Shutdown()
	if !centre.ReadyForConnections(time.Minute) {
		return errors.New("the embedded NATS server did not start")
	}
	conn, err := nats.Connect(centre.ClientURL())
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := d.receive(conn, s.NATS); err != nil {
		return err
	}
	if d.link, err = faulty.NewLink(centre.Addr().String()); err != nil {
		return err
	}
	defer d.link.Close()

	s.Site, s.DataDir, s.NATSURL = "demo", dir, "nats://"+d.link.Addr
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

// receive makes the JetStream stream, and counts what reaches it.
func (d *demo) receive(conn *nats.Conn, s settings.NATS) error {
	js, _ := jetstream.New(conn) // Only a bad option fails it.
	_, badSubscription := conn.Subscribe(s.NATSSubject, func(m *nats.Msg) {
		centre := &d.centre
		if bytes.Contains(m.Data, []byte(probedPrefix)) {
			centre = &d.probed
		}
		centre.Receive(m.Header.Get(jetstream.MsgIDHeader), m.Data)
	})
	_, err := js.CreateStream(context.Background(), deploy.JetStream(s.NATSSubject, s.EventsSubject))
	return errors.Join(badSubscription, err)
}
