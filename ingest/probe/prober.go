package probe

import (
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/ingest/credentials"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Config holds the settings of a Prober.
type Config struct {
	Transport Transport
	// TLS is for rtsps. Nil trusts the system's CAs.
	TLS credentials.TLS
	// Emit takes each camera's samples, from many goroutines. It must not block.
	Emit func(...telemetry.Sample)
	Log  zerolog.Logger
}

// Prober measures a set of cameras, each on goroutines of its own.
type Prober struct {
	cfg     Config
	changed wake.Signal

	mu       sync.Mutex
	probes   map[telemetry.Stream]*probe
	accounts map[accountKey]*account
}

type accountKey struct{ host, user, password string }

// probe is one camera. stop is nil until it has been started.
type probe struct {
	Camera
	stop  context.CancelFunc
	state atomic.Pointer[State]
}

// State is how a camera is doing. Both are empty until its first try has an outcome.
type State struct {
	// Transport is set while it is measured.
	Transport Transport
	Failure   *Failure
}

// New returns a prober with no cameras.
func New(cfg Config) *Prober {
	return &Prober{cfg: cfg, changed: wake.New(), probes: map[telemetry.Stream]*probe{}, accounts: map[accountKey]*account{}}
}

// Set replaces the cameras. Those that stay the same keep their sessions, unless their login was refused: they try again now.
func (p *Prober) Set(cameras map[telemetry.Stream]Camera) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.probes, func(stream telemetry.Stream, running *probe) bool {
		failure := running.state.Load().Failure
		gone := running.Camera != cameras[stream] || failure != nil && failure.Reason == LoginRefused
		if gone && running.stop != nil {
			running.stop()
		}
		return gone
	})
	clear(p.accounts)
	for stream, camera := range cameras {
		if p.probes[stream] == nil {
			p.probes[stream] = &probe{Camera: camera}
			p.probes[stream].state.Store(new(State))
		}
	}
	p.changed.Notify()
}

// Probes reports whether the stream is one of its cameras.
func (p *Prober) Probes(stream telemetry.Stream) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.probes[stream] != nil
}

// States returns that of each camera.
func (p *Prober) States() map[telemetry.Stream]State {
	p.mu.Lock()
	defer p.mu.Unlock()
	states := make(map[telemetry.Stream]State, len(p.probes))
	for stream, running := range p.probes {
		states[stream] = *running.state.Load()
	}
	return states
}

func (p *Prober) account(c Camera) *account {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := accountKey{c.host(), c.User, c.Password}
	if p.accounts[key] == nil {
		p.accounts[key] = &account{turn: make(chan struct{}, 1)}
	}
	return p.accounts[key]
}

// startGap spreads the starts, and so the key frames that cameras begin with.
// All have started within startSpread, before any can count as silent.
const startGap, startSpread = 10 * time.Millisecond, 15 * time.Second

// Run probes until ctx ends.
func (p *Prober) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for ; ctx.Err() == nil; p.changed.Wait(ctx, nil) {
		p.mu.Lock()
		var starts time.Duration
		for stream, each := range p.probes {
			if each.stop == nil {
				own, stop := context.WithCancel(ctx)
				wait := starts
				each.stop, starts = stop, starts+min(startGap, startSpread/time.Duration(len(p.probes)))
				running.Go(func() { p.keepWatching(own, stream, each, wait) })
			}
		}
		p.mu.Unlock()
	}
}

func (p *Prober) keepWatching(ctx context.Context, stream telemetry.Stream, each *probe, wait time.Duration) {
	log := p.cfg.Log.With().Str("deviceNum", stream.DeviceNum).Str("channelNum", stream.ChannelNum).Logger()
	retry := backoff.ExponentialBackOff{InitialInterval: time.Second, RandomizationFactor: 0.3, Multiplier: 2, MaxInterval: 20 * time.Second}
	var measured int
	w := watcher{
		playing: func(transport Transport) {
			if each.state.Swap(&State{Transport: transport}).Failure != nil {
				log.Info().Str("transport", string(transport)).Msg("the camera is measured")
			}
		},
		emit: func(samples ...telemetry.Sample) {
			for i := range samples {
				samples[i].Stream = stream
			}
			measured += len(samples)
			p.cfg.Emit(samples...)
		},
	}
	for !wake.Sleep(ctx.Done(), wait) {
		measured = 0
		var failure *Failure
		if !errors.As(p.watch(ctx, each.Camera, w), &failure) || measured >= 10 {
			retry.Reset()
		}
		if wait = retry.NextBackOff(); failure == nil || ctx.Err() != nil {
			continue
		}
		if failure.Reason == LoginRefused && each.User+each.Password != "" {
			wait += refusedPause
		}
		if before := each.state.Swap(&State{Failure: failure}).Failure; before == nil || before.Reason != failure.Reason {
			log.Warn().Err(failure).Msg("the camera is not measured")
		}
	}
}

// Try plays a camera until its first packet. It needs no Run.
func (p *Prober) Try(ctx context.Context, c Camera) (state State) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	err := p.watch(ctx, c, watcher{emit: func(...telemetry.Sample) {}, playing: func(transport Transport) {
		state.Transport = transport
		stop()
	}})
	if state.Transport == "" && !errors.As(err, &state.Failure) {
		state.Failure = &Failure{NoVideo, err.Error()}
	}
	return state
}
