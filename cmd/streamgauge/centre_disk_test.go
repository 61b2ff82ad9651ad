//go:build ownredis

package main_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/fleet"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

func TestCentreOnAFullDiskSaysSoAndLosesNothing(t *testing.T) {
	t.Parallel()
	disk := testenv.NewSmallDisk(t, 32)
	c := realCentre{Centre: rig.NewCentre(t, disk.Confine(binary), "--data-dir", disk.Inside), t: t}
	c.Start()
	g := startGateway(t, "--nats-url", c.NATSURL())
	cameras := fleet.New(fleet.Config{Brokers: fleet.Brokers(g.MQTTURL()), Streams: 50, Connections: 2, Start: time.Now()})
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	sent := cameras.Start(ctx)
	testenv.Eventually(t, "results are stored", func() bool { return c.Metric(`streamgauge_centre_messages_total{outcome="result"}`) > 0 })

	free := disk.Fill()
	c.awaitProblem("room on its disk")
	testenv.Eventually(t, "results wait at the site", func() bool { return g.Metric(`streamgauge_backlog_results{in="delay"}`) > 0 })
	testenv.Eventually(t, "it is not ready", func() bool { _, body := c.Get("/readyz"); return strings.HasPrefix(body, "not ready") })
	free()
	cameras.Finish()
	require.NoError(t, sent())
	testenv.Eventually(t, "it is ready", c.Ready)
	c.awaitSamples("test", cameras.Acknowledged())
	stored, err := cameras.Stored(c.URL(), "test")
	require.NoError(t, err)
	require.NoError(t, cameras.Check(stored).Err())
}
