// Package simulate is `streamgauge simulate`, which publishes as a fleet of devices.
package simulate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/ingest/endpoint"
	"github.com/streamgauge/streamgauge/testenv/fleet"
)

// Cmd holds the flags.
type Cmd struct {
	Streams     int           `default:"100" help:"How many streams."`
	Connections int           `default:"10" help:"How many connections they share."`
	Interval    time.Duration `default:"1s" help:"The time between a stream's samples."`
	Duration    time.Duration `help:"Stop after this much of the fleet's time. By default it runs until interrupted."`
	Ago         time.Duration `help:"Start this far in the past, such as 8h for a night. Samples that are already due go out at once."`
	Repeats     float64       `default:"0" help:"The percentage of samples that are sent twice."`
	Seed        uint64        `default:"1" help:"The same seed gives the same readings."`
	TopicPrefix string        `default:"quality" help:"What comes before the ids in each topic."`

	MQTTURL            string `name:"mqtt-url" group:"MQTT" default:"tcp://127.0.0.1:1883" help:"The broker."`
	settings.MQTTLogin `group:"MQTT"`
}

func (c *Cmd) Validate() error {
	switch {
	case c.Streams < 1 || c.Streams > 1_000_000:
		return fmt.Errorf("--streams %d: must be from 1 to 1,000,000", c.Streams)
	case c.Connections < 1:
		return fmt.Errorf("--connections %d: must be at least 1", c.Connections)
	case c.Interval < 10*time.Millisecond || c.Interval > time.Hour:
		return fmt.Errorf("--interval %v: must be from 10ms to 1h", c.Interval)
	case c.Duration < 0:
		return fmt.Errorf("--duration %v: must not be negative", c.Duration)
	case c.Ago < 0:
		return fmt.Errorf("--ago %v: must not be negative", c.Ago)
	case !(c.Repeats >= 0 && c.Repeats <= 100):
		return fmt.Errorf("--repeats %v: must be a percentage", c.Repeats)
	}
	return nil
}

func (c *Cmd) Run(ctx context.Context, con console.Console) error {
	broker, err := c.Endpoint(nil, c.MQTTURL)
	if err != nil {
		return err
	}
	complain := rate.Sometimes{Interval: 5 * time.Second}
	devices := fleet.New(fleet.Config{
		Brokers: []endpoint.Endpoint{broker}, Topic: c.TopicPrefix,
		Streams: c.Streams, Connections: c.Connections, Interval: c.Interval, Start: time.Now().Add(-c.Ago),
		Rounds: int((c.Duration + c.Interval - 1) / c.Interval), Repeats: c.Repeats / 100, Seed: c.Seed, Retry: time.Second,
		OnError: func(err error) { complain.Do(func() { con.Notef("retrying: %v", err) }) },
	})
	if c.Duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.Duration+time.Minute, errors.New("samples were still unacknowledged a minute after --duration"))
		defer cancel()
	}
	con.Notef("publishing %d streams to %s", c.Streams, broker)
	err = devices.Run(ctx)
	fmt.Fprintf(con.Out, "%d samples acknowledged\n", devices.Acknowledged())
	switch {
	case errors.Is(err, context.Canceled):
		return nil
	case errors.Is(err, context.DeadlineExceeded):
		return context.Cause(ctx)
	}
	return err
}
