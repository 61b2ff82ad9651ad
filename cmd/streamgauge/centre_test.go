package main_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/centreserver"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/night"
	"github.com/streamgauge/streamgauge/testenv/rig"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

func TestCentreTellsOfALiveFaultOnceAndOfItsEnd(t *testing.T) {
	t.Parallel()
	hook := testenv.StartWebhook(t)
	c := startRealCentre(t, "--notify", hook.URL, "--public-url", "https://centre.example/video/")
	c.command("status").failedWith(t, "No site is reporting")
	sendTo(t, c.NATSURL()).send(event(telemetry.NewHeartbeat("test", time.Now().UnixMilli(), telemetry.Heartbeat{Streams: 2, SilentStreams: 2})))
	c.awaitProblem("No site measures any stream")
	g := startGateway(t, "--nats-url", c.NATSURL(), "--cameras", writeFile(t, "deviceNum,name\ngate,Front <gate>\n"))
	client := connect(t, g.MQTTAddr, "", "")
	sent := int64(0)
	sendUntil := func(lostRate, notified int) {
		require.True(t, testenv.Poll(testenv.Patience, time.Second/4, func() bool {
			await(t, client.Publish("quality/gate/1", 1, false, fmt.Sprintf(`{"lostRate":%d,"timestamp":%d}`, lostRate, time.Now().UnixMilli())))
			sent++
			return len(hook.Bodies()) >= notified
		}))
	}
	sendUntil(40, 1)
	// The gateway's first heartbeat came before any sample, and its next may be half a minute off.
	sendTo(t, c.NATSURL()).send(heartbeat("test"))
	testenv.Eventually(t, "the centre is well", func() bool {
		return strings.Contains(c.command("status").out, "The centre works, and has 1 open incident")
	})
	require.EqualValues(t, 1, c.Metric(`streamgauge_open_incidents{kind="degraded",site="test"}`))
	sendUntil(0, 2)
	c.awaitSamples("test", sent)

	news := awaitNews(t, hook, "opened degraded gate", "closed degraded gate")
	closed := news[1]
	require.Equal(t, news[0].ID, closed.ID)
	require.Equal(t, "Front <gate>", closed.Name)
	require.Regexp(t, `^Over: Bad video on Front ‹gate› \(gate/1\) at test from .* UTC, for \d+s; peak loss 40.0%.\nhttps://centre.example/video/\?.*view=camera$`, closed.Text)
	linked := ask[centreserver.Incidents](c, "/api/incidents"+strings.TrimPrefix(closed.Link, "https://centre.example/video/"))
	require.Equal(t, *closed.Incident, linked.Incidents[0])
	require.Contains(t, c.command("status").succeeded(t), "All is well")
}

func TestCentreNotifiesThroughARestartAndAReceiverThatIsDown(t *testing.T) {
	t.Parallel()
	down, up := testenv.StartWebhook(t), testenv.StartWebhook(t)
	down.Down.Store(true)
	// The second is one of shoutrrr's.
	c := startRealCentre(t, "--notify", down.URL+"/a-secret-path", "--notify", "generic+"+up.URL)
	out := sendTo(t, c.NATSURL())
	out.send(heartbeat("s"), second("s", "cam", time.Now(), -1, 50))
	c.awaitProblem("1 notification waits for --notify number 1")
	testenv.Eventually(t, "the other has had it", func() bool {
		return len(up.Bodies()) > 0 && c.Metric(`streamgauge_centre_waiting_notifications{receiver="2"}`) == 0
	})
	require.Contains(t, up.Bodies()[0], "Bad video on cam/1 at s since")
	require.NotContains(t, c.command("status").out+c.Output(), "a-secret-path")
	c.Stop()
	require.Zero(t, c.ExitCode())
	down.Down.Store(false)
	c.Start()
	awaitNews(t, down, "opened degraded cam")
	require.Len(t, up.Bodies(), 1)
}

func TestCentreTakesNoRedirectForADelivery(t *testing.T) {
	t.Parallel()
	hook := testenv.StartWebhook(t)
	moved := httptest.NewServer(http.RedirectHandler(hook.URL, http.StatusFound))
	defer moved.Close()
	c := startRealCentre(t, "--notify", moved.URL)
	sendTo(t, c.NATSURL()).send(second("s", "cam", time.Now(), -1, 50))
	c.awaitProblem("302")
	require.Empty(t, hook.Bodies())
}

func TestCentreMutesFromTheCommandLine(t *testing.T) {
	t.Parallel()
	hook := testenv.StartWebhook(t)
	c := startRealCentre(t, "--notify", hook.URL)
	out, now := sendTo(t, c.NATSURL()), time.Now()
	out.send(heartbeat("s"), second("s", "noisy", now, -2, 0))
	c.awaitSamples("s", 10)
	c.command("mute", "s", "--device", "nosy", "--for", "2h").failedWith(t, "device nosy", "does not know it")
	c.command("mute", "s", "--device", "noisy").failedWith(t, "--for 2h")
	c.command("mute", "s", "--device", "noisy", "--for", "1d").succeeded(t)
	require.Contains(t, c.command("mute").succeeded(t), "site s, device noisy")

	out.send(second("s", "noisy", time.Now(), -1, 50), second("s", "other", time.Now(), -1, 50))
	awaitNews(t, hook, "opened degraded other")
	c.command("unmute", "s").failedWith(t, "no mute of its own")
	c.command("unmute", "s", "--device", "noisy").succeeded(t)
	awaitNews(t, hook, "opened degraded other", "opened degraded noisy")
}

func TestCentreSetsJunkAsideAndSaysSo(t *testing.T) {
	t.Parallel()
	c := startRealCentre(t)
	sendTo(t, c.NATSURL()).send(night.Message{Body: []byte("<html>")}, heartbeat("s"), second("s", "cam", time.Now(), -1, 0),
		event(telemetry.Event{ID: "x", Type: "of a later version", Time: time.Now().UnixMilli()}))
	c.awaitSamples("s", 10)
	c.awaitProblem("set aside")
	require.EqualValues(t, 1, c.Metric(`streamgauge_centre_messages_total{outcome="unreadable"}`))
	testenv.Eventually(t, "all are acknowledged", func() bool { return c.Metric("streamgauge_centre_waiting_messages") == 0 })
}

func TestCentreUsesYourNATSAndItsStream(t *testing.T) {
	t.Parallel()
	server := testenv.StartNATS(t, testenv.NATSOptions{JetStream: true})
	out, now := sendTo(t, server.URL()), time.Now()
	_, err := out.CreateStream(t.Context(), jetstream.StreamConfig{Name: "ALL", Subjects: []string{"quality.>"}})
	require.NoError(t, err)
	_, err = out.Publish(t.Context(), "quality.other", []byte("not ours"))
	require.NoError(t, err)
	out.send(second("s", "cam", now, -9, 0))
	server.Stop()

	c := newRealCentre(t, "--nats-url", server.URL())
	c.Launch()
	testenv.Eventually(t, "it says what is missing", func() bool { _, body := c.Get("/readyz"); return strings.Contains(body, "not ready: nats") })
	server.Start()
	c.awaitSamples("s", 10)
	server.Stop()
	c.awaitProblem("The stream cannot be read")
	server.Start()
	out.send(second("s", "cam", now, -8, 0))
	c.awaitSamples("s", 20)
	require.Zero(t, ask[centreserver.Status](c, "/api/status").Unreadable)

	// One with another database gets every message too.
	startRealCentre(t, "--nats-url", server.URL()).awaitSamples("s", 20)
}

func TestCentreRefusesWrongSettings(t *testing.T) {
	t.Parallel()
	c := startRealCentre(t)
	c.command().failedWith(t, "another centre is running")
	require.NotContains(t, streamgauge(t, "check", "--nats-url", c.NATSURL()).succeeded(t), "warn  nats")
	other := c.another()
	for want, args := range map[string][]string{
		"centre site add NAME":      {"--nats-ws-listen", "0.0.0.0:0"},
		"no site has a login":       {"--nats-listen", ":0"},
		"address already in use":    {"--nats-listen", c.NATSAddr},
		`--nats-listen "4222"`:      {"--nats-listen", "4222"},
		`--keep-rollups "13m"`:      {"--keep-rollups", "13m"},
		`--keep-windows "14"`:       {"--keep-windows", "14"},
		"must start with postgres:": {"--database-url", "mysql://me:hunter2@db/x"},
		"--notify, number 1":        {"--notify", "pigeon://hunter2@loft"},
		"it is not a URL":           {"--notify", "hunter2.example/hook"},
		"need --nats-url":           {"--nats-password", "hunter2"},
	} {
		refused := other.command(args...)
		refused.failedWith(t, want)
		require.NotContains(t, refused.err, "hunter2")
	}
	invocation{env: []string{"STREAMGAUGE_NATS_URL="}}.run(t, "centre", "site", "list").failedWith(t, "there is no centre in")
}

func TestCentreGuardsItsAPIAndNamesBadRequests(t *testing.T) {
	t.Parallel()
	c := startRealCentre(t)
	for path, want := range map[string]string{
		"/api/report?from=yesterday": "epoch milliseconds", "/api/report?from=1772403000": "epoch milliseconds", "/api/incidents?from=5&to=5": "not after",
		"/api/report?top=-1": "top=", "/api/report?format=xml": "json, csv", "/api/report?site=%ff": "UTF-8", "/api/history?site=s": "deviceNum is missing",
	} {
		status, body := c.Get(path)
		require.Equal(t, http.StatusBadRequest, status, path)
		require.Contains(t, body, want)
	}
	status, _ := c.Get("/api/history?site=s&deviceNum=none")
	require.Equal(t, http.StatusNotFound, status)
	for path, want := range map[string]string{"/api/incidents": `{"incidents":[]}`, "/api/sites": `{"sites":[]}`} {
		_, body := c.Get(path)
		require.JSONEq(t, want, body)
	}

	c.Stop()
	c.Env = append(c.Env, "STREAMGAUGE_HTTP_TOKEN=secret")
	c.Start()
	for _, path := range []string{"/", "/metrics", "/api/report", "/api/incidents", "/api/history", "/api/sites", "/api/status", "/api/heatmap", "/shared/api.js"} {
		status, _ := c.Get(path)
		require.Equal(t, http.StatusUnauthorized, status, path)
	}
	streamgauge(t, "report", "--centre-url", c.URL()).failedWith(t, "wants its token")
	require.Contains(t, streamgauge(t, "report", "--centre-url", c.HTTPAddr, "--http-token", "secret").succeeded(t), "0 streams")
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }))
	defer page.Close()
	streamgauge(t, "report", "--centre-url", page.URL).failedWith(t, "is not a streamgauge centre")
}

func TestCentreTrimsItsStreamButNotPastAnotherReader(t *testing.T) {
	t.Parallel()
	c, now := startRealCentre(t), time.Now()
	out := sendTo(t, c.NATSURL())
	stream, err := out.Stream(t.Context(), "QUALITY")
	require.NoError(t, err)
	_, err = stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "archive"})
	require.NoError(t, err)
	c.Stop()
	const results = 75_000
	rig.FillStream(t, c.Centre, func(yield func(night.Message) bool) {
		for i := 0; i < results && yield(second("s", fmt.Sprint(i%10), now, i/10-results, 0)); i++ {
		}
	}).Stop()
	c.Start()
	c.awaitSamples("s", 10*results)
	testenv.Eventually(t, "all are acknowledged", func() bool { return c.Metric("streamgauge_centre_waiting_messages") == 0 })
	kept := func() uint64 {
		info, err := stream.Info(t.Context())
		require.NoError(t, err)
		return info.State.Msgs
	}
	require.EqualValues(t, results, kept())
	require.NoError(t, stream.DeleteConsumer(t.Context(), "archive"))
	testenv.Eventually(t, "the stream is trimmed", func() bool { return kept() == 50_000 })
	require.Contains(t, streamgauge(t, "report", "--nats-url", c.NATSURL()).err, "add --centre-url "+c.URL())
}
