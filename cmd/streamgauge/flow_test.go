package main_test

import (
	"context"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/fleet"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

func TestWalkThrough(t *testing.T) {
	t.Parallel()
	bothWaysIn(t, func(t *testing.T, start func(...string) (gateway, string)) {
		server := testenv.StartNATS(t, testenv.NATSOptions{})
		g, broker := start("--nats-url", server.URL())
		publish(t, broker, "quality/cam1/1", sample(1, 0)+sample(2, 300)+sample(4.5, 600))

		// With nobody subscribed, the result waits.
		testenv.Eventually(t, "a result waits", func() bool {
			backlog := g.status().Backlog
			return backlog != nil && backlog.Delay == 1
		})
		tail := testenv.NewProcess(t, nil, binary, "tail", "--consume", "--nats-url", server.URL(), "--timezone", "UTC")
		tail.Start()
		awaitOutput(t, tail, "cam1")
		require.Regexp(t, regexp.MustCompile(`(?m)^2026-03-01 22:10:00 +2\.50 +4\.50 +4\.50 +3/1 +3 +test +cam1 +1$`), tail.Output())
		tail.Stop()
		require.Zero(t, tail.ExitCode())
		g.Stop()
		require.Zero(t, g.ExitCode())
	})
}

func TestThousandsOfStreamsGetOneResultAWindow(t *testing.T) {
	t.Parallel()
	bothWaysIn(t, func(t *testing.T, start func(...string) (gateway, string)) {
		const streams, rounds = 4000, 4
		server := testenv.StartNATS(t, testenv.NATSOptions{})
		var results fleet.Centre
		rig.Subscribe(t, server.Connect(t), &results, false)
		// The long grace lets a loaded machine fall behind without making any sample late.
		g, broker := start("--nats-url", server.URL(), "--window", "3s", "--grace", "10s")

		devices := fleet.New(fleet.Config{
			Brokers: fleet.Brokers("tcp://" + broker), Streams: streams, Connections: 20, Rounds: rounds, Repeats: 0.05, Seed: 1,
		})
		ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
		defer cancel()
		require.NoError(t, devices.Run(ctx))
		testenv.Eventually(t, "every sample is counted", func() bool { return results.Counted() >= streams*rounds })
		samples := g.status().Samples
		g.Stop()

		verdict := devices.Check(&results)
		require.NoError(t, verdict.Err())
		require.EqualValues(t, streams*rounds, verdict.Counted)
		require.Zero(t, verdict.Split, "windows with more than one result")
		require.InEpsilon(t, 0.05*streams*rounds, samples.Duplicate, 0.2, "repeats were sent, and known")
	})
}
