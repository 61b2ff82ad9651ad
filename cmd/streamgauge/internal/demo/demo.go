// Package demo runs a fleet, a gateway and a centre in one process, and cuts the uplink between them.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/gateway"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/deploy"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/fleet"
)

// Config shapes the demo.
type Config struct {
	Streams int
	// KeepRunning makes it end only with its context.
	KeepRunning bool
	Version     string
	Out         io.Writer
}

const (
	windowLength = 2 * time.Second
	// act is how long the uplink is up, then down, then up again.
	act = 6 * time.Second
	// drainWithin keeps the whole demo under a minute.
	drainWithin = 30 * time.Second
)

type demo struct {
	Config
	t       testenv.TB
	link    *testenv.Link
	gateway *gateway.Gateway
	centre  fleet.Centre
	// shown is how many of the centre's results have been printed.
	shown int
}

// Run returns an error unless every acknowledged sample was counted once at the centre.
func Run(ctx context.Context, cfg Config) error {
	d := &demo{Config: cfg}
	var verdict fleet.Verdict
	if err := testenv.Run(func(t testenv.TB) { d.t = t; verdict = d.play(ctx) }); err != nil {
		return err
	}
	outcome := "none lost, none counted twice"
	if verdict.Err() != nil {
		outcome = "THEY DIFFER"
	}
	fmt.Fprintf(cfg.Out, "%d samples acknowledged, %d counted at the centre: %s\n", verdict.Acknowledged, verdict.Counted, outcome)
	return verdict.Err()
}

func (d *demo) play(ctx context.Context) fleet.Verdict {
	running := d.setUp()
	fmt.Fprintf(d.Out, "%d cameras publish a sample a second to %s, 5%% of them twice. Windows are %v long.\n",
		d.Streams, d.gateway.Listening[0], windowLength)
	fmt.Fprintf(d.Out, "Status page: http://%s\n", d.gateway.HTTP.Addr())
	if !d.KeepRunning {
		fmt.Fprintln(d.Out, "To have time to look at it, add --keep-running (make demo ARGS=--keep-running).")
	}
	fmt.Fprintln(d.Out)

	// An interrupt ends the story, but the fleet and the gateway still finish their work.
	cameras := fleet.New(fleet.Config{
		Brokers: fleet.Brokers(d.gateway.Listening[0]), Streams: d.Streams, Connections: 24,
		Start: time.Now().Truncate(windowLength), Repeats: 0.05, Seed: uint64(time.Now().Unix()),
	})
	published := make(chan error, 1)
	go func() { published <- cameras.Run(running) }()

	story, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(running, cancel)
	d.watch(story, act, nil)
	d.say("the uplink is cut")
	d.link.Cut()
	d.watch(story, act, nil)
	d.say("the uplink is back")
	d.link.Restore()
	d.watch(story, act, nil)
	if d.KeepRunning {
		d.say("running on; Ctrl-C ends it")
		d.watch(story, math.MaxInt64, nil)
	}

	d.say("the cameras stop")
	cameras.Finish()
	d.watch(running, drainWithin, func() bool { return len(published) > 0 && d.centre.Counted() >= cameras.Acknowledged() })
	d.must(context.Cause(running))
	fmt.Fprintln(d.Out)
	return cameras.Check(&d.centre)
}

// setUp starts the centre and the gateway. The context ends if the gateway fails.
func (d *demo) setUp() context.Context {
	running, stop := context.WithCancelCause(context.Background())
	s, err := settings.Defaults()
	d.must(err)

	server := testenv.StartNATS(d.t, testenv.NATSOptions{JetStream: true})
	conn := server.Connect(d.t)
	js, err := jetstream.New(conn)
	d.must(err)
	_, err = js.CreateStream(running, deploy.Stream(s.NATSSubject, s.EventsSubject))
	d.must(err)
	_, err = conn.Subscribe(s.NATSSubject, func(m *nats.Msg) { d.centre.Receive(m.Header.Get(jetstream.MsgIDHeader), m.Data) })
	d.must(errors.Join(err, conn.Flush()))
	d.link = testenv.StartLink(d.t, server.Addr)

	s.Site, s.DataDir, s.NATSURL = "demo", d.t.TempDir(), "nats://"+d.link.Addr
	s.MQTTListen, s.HTTPListen = "127.0.0.1:0", "127.0.0.1:0"
	s.Window, s.Grace = windowLength, time.Second/2
	d.gateway, err = gateway.New(&s, d.Version, zerolog.Nop())
	d.must(err)
	var stopped sync.WaitGroup
	stopped.Go(func() { stop(d.gateway.Run(running)) })
	d.t.Cleanup(func() {
		stop(nil)
		stopped.Wait()
	})
	testenv.Eventually(d.t, "the gateway is ready", func() bool {
		d.must(context.Cause(running))
		return d.gateway.Store.Health().Problem == nil
	})
	return running
}

func (d *demo) must(err error) {
	if err != nil {
		d.t.Fatalf("%v", err)
	}
}
