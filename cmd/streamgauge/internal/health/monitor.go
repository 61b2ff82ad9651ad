// Package health works out how the gateway is, and what to do about it: the status, readiness and the metrics.
package health

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/cameras"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/coalesce"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/ownredis"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/delay"
	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/reporter"
	"github.com/streamgauge/streamgauge/window"
)

// countTimeout is the longest that a scrape or a status request waits for Redis.
const countTimeout = 3 * time.Second

// Config is what a Monitor tells of the gateway. None of it is secret.
type Config struct {
	Version string
	Windows window.Config
	// The other end of each link. MQTTTarget is empty with the built-in broker, which is at Listening.
	MQTTTarget, RedisTarget, NATSTarget string
	Listening                           []string
	Subject                             string
	Delivery                            reporter.Mode
	FirstSample                         FirstSample
}

// Parts are what a Monitor looks at.
type Parts struct {
	Cameras  *cameras.Set
	Pipeline *ingest.Pipeline
	Store    *window.Store
	Reporter *reporter.Reporter
	Files    *settings.Files
	// OwnRedis is nil with a Redis of the user's.
	OwnRedis *ownredis.Server
}

// Monitor looks at a running gateway.
type Monitor struct {
	Parts
	cfg      Config
	started  time.Time
	count    func() (*counts, error)
	closings closings
	// earlier are the counts of about --silent-after ago.
	earlier atomic.Pointer[SampleCounts]
}

// counts are the figures that only Redis has.
type counts struct {
	window.Counts
	queue delay.Stats
	// resultBytes is what a waiting result takes of Redis.
	resultBytes float64
}

// New starts the count of uptime.
func New(cfg Config, parts Parts) *Monitor {
	count := func(ctx context.Context) (_ *counts, _ time.Duration, err error) {
		var c counts
		// In the order that results move, so that one on its way is never missed.
		if c.Counts, err = parts.Store.Counts(ctx); err != nil {
			return nil, 0, err
		}
		if c.queue, err = parts.Reporter.Queue.Stats(ctx); err != nil {
			return nil, 0, err
		}
		c.resultBytes = parts.Reporter.QueuedResultBytes(max(c.Streams, 1))
		return &c, 0, nil
	}
	m := &Monitor{Parts: parts, cfg: cfg, started: time.Now(), count: coalesce.Reads(countTimeout, count), closings: newClosings()}
	m.earlier.Store(new(SampleCounts))
	return m
}

func (c *counts) delayed() int64 { return c.queue.Weight() }

func (c *counts) backlogAge() time.Duration { return max(c.OldestResult, c.queue.Oldest) }

// observation is the gateway at one moment.
type observation struct {
	cfg     Config
	cameras cameras.Status
	intake  ingest.Status
	rejects ingest.Rejects
	redis   window.Health
	uplink  reporter.Status
	files   settings.FileState
	uptime  time.Duration
	// recent are the samples of about the last --silent-after.
	recent SampleCounts
	// disk is nil unless it is that of the gateway's own Redis.
	disk *ownredis.Disk
	// counts is nil when Redis did not give them, and countErr says why.
	counts   *counts
	countErr error
}

func (m *Monitor) observe() observation {
	earlier := *m.earlier.Load() // First, so that it is not later than the counts.
	o := observation{cfg: m.cfg, cameras: m.Cameras.Status(), rejects: m.Pipeline.Rejects(), files: m.Files.State(), uptime: time.Since(m.started)}
	o.counts, o.countErr = m.count()
	o.intake, o.redis, o.uplink = m.Pipeline.Status(), m.Store.Health(), m.Reporter.Status()
	o.recent = judgedCounts(o.intake, o.rejects).since(earlier)
	if m.OwnRedis != nil {
		o.disk = m.OwnRedis.Disk()
	}
	return o
}

// NotReady says why samples cannot be taken, without asking Redis. The fault is empty while they can.
func (m *Monitor) NotReady() (fault, cause string) {
	return notReady(m.Pipeline.Status(), m.Store.Health())
}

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
	if errors.Is(o.redis.Problem, window.ErrFull) || o.diskFull() || errors.Is(o.redis.Problem, window.ErrUnusable) {
		return o.countErr
	}
	return cmp.Or(o.redis.Problem, o.countErr)
}

func (o observation) diskFull() bool { return errors.Is(o.redis.Problem, window.ErrDiskFull) }

func (o observation) diskCapsMemory() bool { return o.disk != nil && o.disk.CapsMemory }

// roomHours is how long Redis could keep queueing a result a window for every known stream.
// Unconfirmed results give way to them, and the cap of the gateway's own Redis follows its disk. It is unknown when Redis is away or has no cap, or there is no stream.
func (o observation) roomHours() (hours float64, known bool) {
	server := o.redis.Server
	if o.counts == nil || o.counts.Streams == 0 || server.MaxMemory == 0 {
		return 0, false
	}
	if o.diskFull() {
		return 0, true
	}
	bytesAnHour := float64(o.counts.Streams) / o.cfg.Windows.Window.Hours() * o.counts.resultBytes
	return float64(max(0, server.MaxMemory-max(server.UsedMemory, server.RecentPeak)+o.counts.Results.UnconfirmedBytes)) / bytesAnHour, true
}
