// Package cameras joins what this process measures itself: the listed cameras, and the streams of media servers.
package cameras

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/cameralist"
	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/ingest/credentials"
	"github.com/streamgauge/streamgauge/ingest/poll"
	"github.com/streamgauge/streamgauge/ingest/probe"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Config says what to measure. A server that is nil is not polled.
type Config struct {
	List                 cameralist.List
	Transport            probe.Transport
	TLS                  credentials.TLS
	MediaMTX, ZLMediaKit *poll.API
}

// Set puts its samples on its Feed.
type Set struct {
	Feed    *ingest.Feed
	Prober  *probe.Prober
	Pollers []*poll.Poller
	list    atomic.Pointer[cameralist.List]
}

// New contacts nobody.
func New(cfg Config, log zerolog.Logger) *Set {
	s := &Set{Feed: ingest.NewFeed()}
	s.Prober = probe.New(probe.Config{Transport: cfg.Transport, TLS: cfg.TLS, Emit: s.Feed.Offer, Log: log})
	add := func(api *poll.API, newPoller func(poll.Config) *poll.Poller) {
		if api != nil {
			s.Pollers = append(s.Pollers, newPoller(poll.Config{API: *api, Probed: s.Prober.Probes, Emit: s.Feed.Offer, Log: log}))
		}
	}
	add(cfg.MediaMTX, poll.NewMediaMTX)
	add(cfg.ZLMediaKit, poll.NewZLMediaKit)
	s.SetList(cfg.List)
	return s
}

// SetList replaces the listed cameras.
func (s *Set) SetList(list cameralist.List) {
	s.list.Store(&list)
	s.Prober.Set(list.Cameras)
}

// UnitOf returns a stream's unit in the list.
func (s *Set) UnitOf(stream telemetry.Stream) string { return s.list.Load().Labels[stream].UnitID }

// Run measures until ctx ends.
func (s *Set) Run(ctx context.Context) error {
	var running sync.WaitGroup
	for _, poller := range s.Pollers {
		running.Go(func() { poller.Run(ctx) })
	}
	s.Prober.Run(ctx)
	running.Wait()
	return nil
}

// Status is the set at one moment.
type Status struct {
	// Of the Probed cameras, the rest have yet to answer for the first time.
	Probed, Measured, Failed int
	Servers                  []poll.State
	// Unmeasured says why, for each camera that fails and each stream of which its server has no figure.
	Unmeasured map[telemetry.Stream]string
	Dropped    ingest.Dropped
}

// Status never blocks on the network.
func (s *Set) Status() Status {
	status := Status{Unmeasured: map[telemetry.Stream]string{}, Dropped: s.Feed.Dropped()}
	for _, poller := range s.Pollers {
		state := poller.State()
		status.Servers = append(status.Servers, state)
		maps.Copy(status.Unmeasured, state.Unmeasurable)
	}
	for stream, state := range s.Prober.States() {
		if status.Probed++; state.Failure != nil {
			status.Failed++
			status.Unmeasured[stream] = state.Failure.Error()
		} else if state.Transport != "" {
			status.Measured++
		}
	}
	return status
}
