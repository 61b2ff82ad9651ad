// Package poll takes each stream's loss from a media server's API.
package poll

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/ingest/decode"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Config holds the settings of a Poller.
type Config struct {
	API
	// Probed reports whether a stream is measured by other means, and so is left out.
	Probed func(telemetry.Stream) bool
	// Emit takes the samples. It must not block.
	Emit func(...telemetry.Sample)
	Log  zerolog.Logger
}

// server is one kind of media server.
type server interface {
	// read asks once. With an error, it may still have read some streams.
	read(ctx context.Context, r *round) error
}

// round is what one poll has found.
type round struct {
	probed     func(telemetry.Stream) bool
	samples    []telemetry.Sample
	measurable int
	// unmeasurable says why, for each stream of which the server has no usable figure.
	unmeasurable map[telemetry.Stream]string
}

// takes reports whether a stream is the poller's to measure.
func (r *round) takes(stream telemetry.Stream) bool {
	for _, id := range []string{stream.DeviceNum, stream.ChannelNum} {
		if problem := decode.IDProblem(id); problem != "" {
			r.unmeasurable[stream] = "not measurable: its name " + problem
			return false
		}
	}
	return !r.probed(stream)
}

func (r *round) cannotMeasure(stream telemetry.Stream, why string) {
	if r.takes(stream) {
		r.unmeasurable[stream] = "not measurable: " + why + "; probe the camera itself, with its address in the camera list"
	}
}

// State is how a poller is doing.
type State struct {
	// Server names the kind, and Address has no secret.
	Server, Address string
	// Asked is set once a poll has ended. Problem says why the latest failed, or is nil.
	Asked   bool
	Problem error
	// Measurable counts the streams that the server has a figure for. Unmeasurable says why of the others. It must not be changed.
	Measurable   int
	Unmeasurable map[telemetry.Stream]string
}

// Poller asks one server each second.
type Poller struct {
	cfg    Config
	server server
	state  atomic.Pointer[State]
}

func newPoller(name string, cfg Config, s server) *Poller {
	p := &Poller{cfg: cfg, server: s}
	p.state.Store(&State{Server: name, Address: cfg.String()})
	return p
}

const (
	interval    = time.Second
	pollTimeout = 10 * time.Second
	// listEvery is how often a server is asked for what changes seldom.
	listEvery = 5 * time.Second
)

// Run polls until ctx ends. A poll that takes longer than a second puts off the next.
func (p *Poller) Run(ctx context.Context) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		before := p.State()
		switch after := p.Poll(ctx); {
		case ctx.Err() != nil:
		case after.Problem != nil && before.Problem == nil:
			p.cfg.Log.Warn().Err(after.Problem).Msg("polling " + after.Server + " fails; retrying")
		case after.Problem == nil && before.Problem != nil:
			p.cfg.Log.Info().Msg("polling " + after.Server + " works again")
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// Poll asks once. Calls must not overlap.
func (p *Poller) Poll(ctx context.Context) State {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	r, state := round{probed: p.cfg.Probed, unmeasurable: map[telemetry.Stream]string{}}, p.State()
	state.Asked, state.Problem = true, p.server.read(ctx, &r)
	if len(r.samples) > 0 {
		p.cfg.Emit(r.samples...)
	}
	state.Measurable, state.Unmeasurable = r.measurable, r.unmeasurable
	p.state.Store(&state)
	return state
}

// State may be called from any goroutine.
func (p *Poller) State() State { return *p.state.Load() }
