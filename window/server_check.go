package window

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/streamgauge/streamgauge/window/outbox"
)

// serverCheck keeps the latest look at Redis's settings.
type serverCheck struct {
	*database
	cfg             *Config
	results, events *outbox.List
	// latest is nil until open has accepted the server.
	latest atomic.Pointer[Server]
	// id is the namespace's, as last seen.
	id string
	// peaks are of memory: since peakBegan, and in the window before.
	peaks     [2]int64
	peakBegan time.Time
	// emptied counts the times that the namespace was lost.
	emptied     atomic.Int64
	lastEmptied atomic.Pointer[time.Time]
}

// open fails for a server that cannot be used, before anything is written to it. It settles the site's name.
func (c *serverCheck) open(ctx context.Context) (Server, error) {
	server, err := Inspect(ctx, c.rdb, c.cfg.Namespace)
	if err = cmp.Or(err, server.Usable()); err != nil {
		return server, err
	}
	site, err := c.claim(ctx)
	if err == nil {
		c.cfg.Site = site
	}
	return server, err
}

// claim notices a namespace that is not the one that this gateway used last.
func (c *serverCheck) claim(ctx context.Context) (site string, err error) {
	site, id, err := c.claimNamespace(ctx, c.cfg)
	if err != nil || id == c.id {
		return site, err
	}
	if c.id != "" {
		c.lastEmptied.Store(new(c.cfg.Now()))
		c.emptied.Add(1)
		c.cfg.Log.Error().Msg("Redis has come back empty: its open windows, waiting results and deduplication history are lost")
	}
	if c.id = id; c.cfg.KeepID != nil {
		if err := c.cfg.KeepID(id); err != nil {
			c.cfg.Log.Warn().Err(err).Msg("cannot note the namespace's id, by which an emptied Redis is known after a restart")
		}
	}
	return site, nil
}

// step follows changes made while the gateway runs. A server that starts to evict holds back
// intake rather than ending the process, so that what it has can still be delivered.
func (c *serverCheck) step(ctx context.Context) error {
	server, err := Inspect(ctx, c.rdb, c.cfg.Namespace)
	if err != nil {
		return err
	}
	server.RecentPeak = c.notePeak(server.UsedMemory)
	c.latest.Store(&server)
	marks, err := getAll(ctx, c.rdb, []string{c.keys.format(), c.keys.id()})
	if err == nil && !slices.Equal(marks, []string{FormatVersion, c.id}) {
		_, err = c.claim(ctx)
	}
	if err != nil {
		return err
	}
	return shareRoom(ctx, server, c.results, c.events)
}

// notePeak looks back over a window, since memory falls by about half whenever windows close together.
func (c *serverCheck) notePeak(used int64) int64 {
	if now := c.cfg.Now(); now.Sub(c.peakBegan) > c.cfg.Window {
		c.peaks, c.peakBegan = [2]int64{0, c.peaks[0]}, now
	}
	c.peaks[0] = max(c.peaks[0], used)
	return max(c.peaks[0], c.peaks[1])
}

var errNotOpen = errors.New("waiting for Redis")

// usable says why no sample may be stored, or is nil.
func (c *serverCheck) usable() error {
	if server := c.latest.Load(); server != nil {
		return cmp.Or(server.Usable(), c.backpressure())
	}
	return errNotOpen
}

func (c *serverCheck) backpressure() error {
	if c.cfg.Backpressure == nil {
		return nil
	}
	return c.cfg.Backpressure()
}
