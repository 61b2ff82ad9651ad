package web

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/streamgauge/streamgauge/delay"
	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/reporter"
	"github.com/streamgauge/streamgauge/window"
)

// countTimeout is the longest that a scrape or a status request waits for Redis.
const countTimeout = 3 * time.Second

// queuedResultBytes is the Redis memory that a result takes in the delay queue, with a 20-digit
// deviceNum and no extra fields. A test measures it.
const queuedResultBytes = 800

// observer looks at the gateway for /metrics and /api/status.
type observer struct {
	Parts
	cfg     Config
	started time.Time
	count   func() (*counts, error)
}

// counts are the figures that only Redis has.
type counts struct {
	window.Counts
	queue delay.Stats
}

func newObserver(ctx context.Context, cfg Config, parts Parts) *observer {
	count := func(ctx context.Context) (_ *counts, _ time.Duration, err error) {
		var c counts
		// In the order that results move, so that one on its way is never missed.
		if c.Counts, err = parts.Store.Counts(ctx); err != nil {
			return nil, 0, err
		}
		if c.queue, err = parts.Reporter.Queue.Stats(ctx); err != nil {
			return nil, 0, err
		}
		return &c, 0, nil
	}
	return &observer{Parts: parts, cfg: cfg, started: time.Now(), count: share(ctx, countTimeout, count)}
}

func (c *counts) delayed() int64 { return c.queue.Waiting + c.queue.Running }

func (c *counts) backlogAge() time.Duration { return max(c.OldestResult, c.queue.Oldest) }

// observation is the gateway at one moment.
type observation struct {
	cfg     Config
	started time.Time

	intake ingest.Status
	redis  window.Health
	uplink reporter.Status
	// counts is nil when Redis did not give them, and countErr says why.
	counts   *counts
	countErr error
}

func (g *observer) observe() observation {
	o := observation{cfg: g.cfg, started: g.started}
	o.counts, o.countErr = g.count()
	o.intake, o.redis, o.uplink = g.Pipeline.Status(), g.Store.Health(), g.Reporter.Status()
	return o
}

// notReady says why samples cannot be taken. The fault is empty while they can.
func notReady(intake ingest.Status, redis window.Health) (fault, cause string) {
	switch {
	case redis.Problem != nil:
		return "Redis cannot store samples", redis.Problem.Error()
	case intake.HeldBack != nil:
		return "Redis cannot store samples", intake.HeldBack.Error()
	case !intake.Up:
		return "MQTT is down", intake.Problem
	}
	return "", ""
}

// redisDown is nil while Redis answers, even if it then refuses samples.
func (o observation) redisDown() error {
	if errors.Is(o.redis.Problem, window.ErrFull) || errors.Is(o.redis.Problem, window.ErrUnusable) {
		return o.countErr
	}
	return cmp.Or(o.redis.Problem, o.countErr)
}

// roomHours is how long Redis could keep queueing a result a window for every known stream.
// It is unknown when Redis is away or has no cap, or there is no stream.
func (o observation) roomHours() (hours float64, known bool) {
	server := o.redis.Server
	if o.counts == nil || o.counts.Streams == 0 || server.MaxMemory == 0 {
		return 0, false
	}
	bytesAnHour := float64(o.counts.Streams) / o.cfg.Windows.Window.Hours() * queuedResultBytes
	return float64(max(0, server.MaxMemory-server.UsedMemory)) / bytesAnHour, true
}
