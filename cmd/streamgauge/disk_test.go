//go:build ownredis

package main_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/faulty"
	"github.com/streamgauge/streamgauge/testenv/fleet"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

// smallBox is a gateway on a small disk, behind an uplink that can fail, and a fleet that publishes to it.
type smallBox struct {
	gateway
	disk   *testenv.SmallDisk
	uplink *faulty.Link
	centre *fleet.Centre
	fleet  *fleet.Fleet
	sent   func() error
}

func startSmallBox(t *testing.T, megabytes int, load fleet.Config) *smallBox {
	nats := testenv.StartNATS(t, testenv.NATSOptions{})
	b := &smallBox{disk: testenv.NewSmallDisk(t, megabytes), uplink: testenv.StartLink(t, nats.Addr), centre: new(fleet.Centre)}
	rig.Subscribe(t, nats.Connect(t), b.centre, true)
	b.gateway = newGateway(t, "--data-dir", b.disk.Dir, "--nats-url", "nats://"+b.uplink.Addr, "--repeat-memory", "50")
	b.DataDir = b.disk.Dir
	b.Start()
	load.Brokers, load.Connections, load.InFlight = fleet.Brokers(b.MQTTURL()), 5, 200
	b.fleet = fleet.New(load)
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	b.sent = b.fleet.Start(ctx)
	return b
}

func (b *smallBox) awaitProblem(text string) {
	b.t.Helper()
	testenv.Eventually(b.t, "the status says "+text, func() bool { return strings.Contains(fmt.Sprint(b.status().Problems), text) })
}

func (b *smallBox) awaitDelivered() {
	b.t.Helper()
	testenv.Eventually(b.t, "all that was acknowledged is delivered", func() bool { return b.centre.Counted() >= b.fleet.Acknowledged() })
}

func (b *smallBox) finish() {
	b.t.Helper()
	b.fleet.Finish()
	require.NoError(b.t, b.sent())
	b.awaitDelivered()
	require.NoError(b.t, b.fleet.Check(b.centre).Err())
	testenv.Eventually(b.t, "all is well", func() bool { return b.status().OK })
}

func TestOwnRedisLogIsRewrittenInTimeForASmallDisk(t *testing.T) {
	t.Parallel()
	b := startSmallBox(t, 24, fleet.Config{Streams: 500, Interval: time.Second / 20})
	pid := b.redisPID()
	// Each takes over 100 bytes of log.
	testenv.Eventually(t, "the log has outgrown the disk", func() bool { return b.fleet.Acknowledged() > 250_000 })
	require.Less(t, b.status().Room.MaxBytes, int64(10<<20))
	require.Contains(t, b.status().Room.Text, "limited by the disk")
	b.finish()
	require.Equal(t, pid, b.redisPID())
}

func TestOwnRedisHoldsIntakeBackBeforeABacklogFillsTheDisk(t *testing.T) {
	t.Parallel()
	b := startSmallBox(t, 14, fleet.Config{Streams: 200, Start: time.Now().Add(-3 * time.Minute)})
	pid := b.redisPID()
	b.uplink.Cut()
	testenv.Eventually(t, "results wait", func() bool { return b.status().Backlog.Delay > 10_000 })
	b.awaitProblem("Redis is full")
	b.awaitProblem("Its disk has room for no more")
	require.Less(t, *b.status().Room.Hours, 0.1)
	b.uplink.Restore()
	b.finish()
	require.Equal(t, pid, b.redisPID())
}

func TestOwnRedisDrainsThoughSomethingElseFillsTheDisk(t *testing.T) {
	t.Parallel()
	b := startSmallBox(t, 24, fleet.Config{Streams: 200, Interval: time.Second / 4})
	b.uplink.Cut()
	testenv.Eventually(t, "results wait", func() bool { return b.status().Backlog.Delay > 400 })
	free := b.disk.Fill()
	b.awaitProblem("disk of Redis is nearly full")
	require.False(t, b.Ready())

	b.Kill()
	b.Launch()
	b.uplink.Restore()
	b.awaitDelivered()
	b.awaitProblem("disk of Redis is nearly full")
	require.Zero(t, *b.status().Room.Hours)
	require.EqualValues(t, 1, b.Metric("streamgauge_intake_held_back"))
	free()
	b.finish()
}
