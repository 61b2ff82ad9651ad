// Package probe is `streamgauge probe`: it measures cameras without a gateway, and prints or publishes their loss.
package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/cameras"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/ingest/probe"
	"github.com/streamgauge/streamgauge/ingest/publisher"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Cmd holds the flags.
type Cmd struct {
	URL          string        `arg:"" optional:"" help:"One camera, as rtsp://USER:PASSWORD@HOST/PATH. With it, nothing else is measured or published."`
	PasswordFile string        `placeholder:"FILE" help:"A file that holds that camera's password, which keeps it out of ps."`
	Duration     time.Duration `help:"Stop after this long. By default it runs until interrupted."`

	settings.Cameras   `group:"Cameras"`
	MQTTURL            string `name:"mqtt-url" group:"MQTT" placeholder:"URL" help:"Publish the samples to this broker or gateway, in place of printing them."`
	TopicPrefix        string `default:"quality" group:"MQTT" help:"What comes before the ids in each topic."`
	settings.MQTTLogin `group:"MQTT"`
	settings.Log       `group:"Logs"`
}

func (c *Cmd) Run(ctx context.Context, con console.Console) error {
	if c.Duration < 0 {
		return fmt.Errorf("--duration %v: must not be negative", c.Duration)
	} else if c.Duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.Duration)
		defer cancel()
	}
	if c.URL != "" {
		return c.one(ctx, con)
	}
	if !c.HasCameras() {
		return errors.New("give a camera's rtsp:// address, or --cameras, --mediamtx-url or --zlmediakit-url")
	}
	return c.many(ctx, con)
}

// one gives up if the camera cannot be measured at first. Later it reconnects, as a gateway does.
func (c *Cmd) one(ctx context.Context, con console.Console) error {
	camera, err := probe.Parse(strings.TrimSpace(c.URL))
	if err != nil {
		return fmt.Errorf("the camera's address %w", err)
	}
	password, err := settings.ValueOrFile("password", "", c.PasswordFile)
	if err != nil {
		return err
	}
	camera.Password = cmp.Or(password, camera.Password)
	config, err := settings.Cameras{RTSPTransport: c.RTSPTransport, CamerasTLSCA: c.CamerasTLSCA}.CamerasConfig(nil)
	if err != nil {
		return err
	}
	var only telemetry.Stream
	config.List.Cameras = map[telemetry.Stream]probe.Camera{only: camera}
	set := cameras.New(config, zerolog.Nop())
	ctx, stop := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop(nil)
	running.Go(func() { stop(set.Run(ctx)) })
	running.Go(func() {
		for told := (probe.State{}); !wake.Sleep(ctx.Done(), 50*time.Millisecond); {
			switch state := set.Prober.States()[only]; {
			case state.Failure != nil && told == (probe.State{}):
				stop(state.Failure)
			case state.Failure != nil && told.Failure == nil:
				con.Notef("%v; retrying", state.Failure)
				told = state
			case state.Transport != told.Transport && state.Failure == nil:
				con.Notef("video comes from %s over %s", camera, state.Transport)
				told = state
			}
		}
	})
	p := printer{con: con}
	err = p.print(ctx, set.Feed)
	if failure := new(probe.Failure); errors.As(context.Cause(ctx), &failure) {
		return failure
	}
	return cmp.Or(err, p.sumUp())
}

func (c *Cmd) many(ctx context.Context, con console.Console) error {
	hangups, files := settings.Hangups(), new(settings.Files)
	config, err := c.CamerasConfig(files)
	if err != nil {
		return err
	}
	log := c.Logger(con.Err)
	set := cameras.New(config, log)
	settings.OnReload(files, c.ReadList, set.SetList)
	drain := func(ctx context.Context) error { return (&printer{con: con, withIDs: true}).print(ctx, set.Feed) }
	if c.MQTTURL != "" {
		p := publisher.Publisher{Prefix: c.TopicPrefix, UnitOf: set.UnitOf, Log: log}
		if p.Broker, err = c.Endpoint(files, c.MQTTURL); err != nil {
			return err
		} else if c.TopicPrefix == "" || strings.ContainsAny(c.TopicPrefix, "+#") {
			return fmt.Errorf("--topic-prefix %q: must be a topic, without + or #", c.TopicPrefix)
		}
		drain = func(ctx context.Context) error {
			p.Run(ctx, set.Feed)
			return nil
		}
	}

	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { _ = set.Run(ctx) }) // It never fails.
	running.Go(func() { files.Follow(ctx, hangups, log) })
	running.Go(func() { logProblems(ctx, set, log) })
	return drain(ctx)
}

// logProblems logs what a gateway would show in its status.
func logProblems(ctx context.Context, set *cameras.Set, log zerolog.Logger) {
	told := map[telemetry.Stream]bool{}
	for dropped := uint64(0); !wake.Sleep(ctx.Done(), 2*time.Second); {
		status := set.Status()
		if status.Dropped.Samples > dropped {
			dropped = status.Dropped.Samples
			log.Error().Uint64("dropped", dropped).Msg("no room for further samples while none is taken")
		}
		for _, server := range status.Servers {
			for stream, why := range server.Unmeasurable {
				if !told[stream] {
					told[stream] = true
					log.Warn().Str("deviceNum", stream.DeviceNum).Str("channelNum", stream.ChannelNum).Msg(why)
				}
			}
		}
	}
}
