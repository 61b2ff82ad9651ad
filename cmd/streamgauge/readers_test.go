package main_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
)

func startStream(t *testing.T) (natsURL string) {
	natsURL = testenv.StartNATS(t, testenv.NATSOptions{JetStream: true}).URL()
	streamgauge(t, "check", "--create-stream", "--nats-url", natsURL).succeeded(t)
	return natsURL
}

func TestReportPicksTheBadCamerasOfASimulatedNight(t *testing.T) {
	t.Parallel()
	natsURL := startStream(t)
	g := startGateway(t, "--nats-url", natsURL)
	// A sample every ten minutes, because each is a result here, where windows last a second.
	require.Equal(t, "1152 samples acknowledged\n", streamgauge(t, "simulate", "--mqtt-url", g.MQTTURL(),
		"--streams", "24", "--ago", "10h", "--duration", "8h", "--interval", "10m", "--repeats", "5").succeeded(t))
	testenv.Eventually(t, "all are delivered", func() bool { return g.status().Delivered >= 1152 })

	var report struct {
		Streams []struct {
			DeviceNum       string
			SampleCount     int
			DegradedSeconds float64
		}
	}
	require.NoError(t, json.Unmarshal([]byte(streamgauge(t, "report", "--since", "12h", "--format", "json", "--nats-url", natsURL).succeeded(t)), &report))
	require.Len(t, report.Streams, 24)
	var bad []string
	for rank, s := range report.Streams {
		require.Equal(t, 48, s.SampleCount)
		if require.Equal(t, rank < 2, s.DegradedSeconds > 0); rank < 2 {
			bad = append(bad, s.DeviceNum)
		}
	}
	// The fleet gives bursts of loss to the fifth of every twelve.
	require.ElementsMatch(t, []string{"34020000001320000005", "34020000001320000017"}, bad)
	require.Contains(t, streamgauge(t, "report", "--since", "1h", "--nats-url", natsURL).err, "no results in this period")
}

func TestTailResumesWhereItStopped(t *testing.T) {
	t.Parallel()
	natsURL := startStream(t)
	g := startGateway(t, "--nats-url", natsURL)
	tail := testenv.NewProcess(t, nil, binary, "tail", "--json", "--durable", "archive", "--nats-url", natsURL)
	for i, device := range []string{"first", "second"} {
		publish(t, g.MQTTAddr, "quality/"+device+"/1", sample(1, 0))
		testenv.Eventually(t, "it is delivered", func() bool { return g.status().Delivered > uint64(i) })
		tail.Start()
		awaitOutput(t, tail, `"deviceNum":"`+device+`"`)
		tail.Stop()
		require.Zero(t, tail.ExitCode())
	}
	require.Equal(t, 2, strings.Count(tail.Output(), `"deviceNum"`), tail.Output())
}

func TestSimulateSaysWhyItCannotPublish(t *testing.T) {
	t.Parallel()
	broker := testenv.StartMosquitto(t, "allow_anonymous false")
	streamgauge(t, "simulate", "--mqtt-url", broker.URL()).failedWith(t, "refused", "0 samples acknowledged")
	streamgauge(t, "simulate", "--mqtt-url", broker.URL(), "--streams", "0").failedWith(t, "--streams 0")
}

func TestTailWaitsForNATS(t *testing.T) {
	t.Parallel()
	server := testenv.StartNATS(t, testenv.NATSOptions{})
	server.Stop()
	tail := testenv.NewProcess(t, nil, binary, "tail", "--consume", "--nats-url", server.URL())
	tail.Start()
	awaitOutput(t, tail, "waiting for NATS")
	server.Start()
	publish(t, startGateway(t, "--nats-url", server.URL()).MQTTAddr, "quality/cam1/1", sample(1, 0))
	awaitOutput(t, tail, "cam1")
}
