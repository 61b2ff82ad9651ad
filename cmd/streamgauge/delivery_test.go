package main_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/deploy"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/fleet"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

// These tests are of set-ups in which a server that is not the centre seems to have taken a result.

// sendResults publishes a sample for each of n windows from one on.
func sendResults(g gateway, from, n int) {
	var payload string
	for i := range n {
		payload += sample(1, (from+i)*1000)
	}
	publish(g.t, g.MQTTAddr, "quality/cam1/1", payload)
}

// storedResults makes the shipped stream, and returns a count of the results in it.
func storedResults(t *testing.T, server *testenv.NATS) func() int {
	js := rig.JetStream(t, server.Connect(t))
	stream, err := js.CreateStream(t.Context(), deploy.JetStream())
	require.NoError(t, err)
	return func() int { return rig.StoredResults(t, stream) }
}

func awaitCount(t *testing.T, n int, count func() int) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprint("the centre has ", n, " results"), func() bool { return count() >= n })
	require.Equal(t, n, count())
}

func (g gateway) awaitUploads(n float64) {
	g.t.Helper()
	testenv.Eventually(g.t, "the results have been tried", func() bool {
		return g.Metric(`streamgauge_deliveries_total{outcome="delivered"}`)+g.Metric(`streamgauge_deliveries_total{outcome="failed"}`) >= n
	})
}

func TestLeafNodeWhoseLinkSwallowsBytesLosesNothing(t *testing.T) {
	t.Parallel()
	for name, before := range map[string]int{"from the start": 0, "after the stream has answered": 10} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hub := testenv.StartNATS(t, testenv.NATSOptions{JetStream: true, Hub: true})
			stored := storedResults(t, hub)
			leaf := testenv.StartLeaf(t, hub, testenv.NATSOptions{})
			g := startGateway(t, "--nats-url", leaf.URL())
			if before > 0 {
				sendResults(g, 0, before)
				awaitCount(t, before, stored)
			}
			leaf.Link.Swallow()
			sendResults(g, before, 20)
			g.awaitUploads(float64(before + 1))
			if before > 0 {
				testenv.Eventually(t, "the status tells", func() bool { return !g.status().OK })
			}
			leaf.Link.Restore()
			sendResults(g, before+20, 1)
			awaitCount(t, before+21, stored)
		})
	}
}

func TestCommandsFindTheStreamBehindALeafNode(t *testing.T) {
	t.Parallel()
	hub := testenv.StartNATS(t, testenv.NATSOptions{JetStream: true, Hub: true})
	stored := storedResults(t, hub)
	leaf := testenv.StartLeaf(t, hub, testenv.NATSOptions{})
	sendResults(startGateway(t, "--nats-url", leaf.URL()), 0, 1)
	awaitCount(t, 1, stored)

	atLeaf := invocation{env: []string{"STREAMGAUGE_NATS_URL=" + leaf.URL()}}
	for _, args := range [][]string{{"check"}, {"check", "--delivery", "jetstream"}, {"check", "--create-stream"}} {
		out := atLeaf.run(t, args...).succeeded(t)
		require.Contains(t, out, "the stream QUALITY answers on quality.results")
		require.NotContains(t, out, "no stream covers")
	}
	require.Equal(t, 1, stored(), "the stream refuses the probes")

	atLeaf.run(t, "report").failedWith(t, "--nats-domain")
	atLeaf.run(t, "report", "--nats-domain", "wrong").failedWith(t, "in the domain wrong")
	atLeaf.run(t, "report", "--nats-domain", "a.b").failedWith(t, `--nats-domain "a.b"`)
	atLeaf.env = append(atLeaf.env, "STREAMGAUGE_NATS_DOMAIN="+testenv.HubDomain)
	require.Contains(t, atLeaf.run(t, "check").succeeded(t), "QUALITY deletes results after 7 days")
	require.Contains(t, atLeaf.run(t, "report", "--from", "2026-01-01").succeeded(t), "cam1")
	tail := testenv.NewProcess(t, nil, binary, "tail", "--durable", "d")
	tail.Env = atLeaf.env
	tail.Start()
	awaitOutput(t, tail, "cam1")
}

// watch subscribes to everything, as someone does who looks at the traffic, and counts the results.
func watch(t *testing.T, server *testenv.NATS) (watcher *nats.Conn, seen func() int) {
	var n atomic.Int64
	watcher = server.Connect(t)
	_, err := watcher.Subscribe(">", func(m *nats.Msg) {
		if m.Subject == rig.Subject {
			n.Add(1)
		}
	})
	require.NoError(t, err)
	require.NoError(t, watcher.FlushTimeout(testenv.Patience))
	return watcher, func() int { return int(n.Load()) }
}

func TestWhatAWatcherTookReachesAStreamWhenItComes(t *testing.T) {
	t.Parallel()
	server := testenv.StartNATS(t, testenv.NATSOptions{JetStream: true})
	g := startGateway(t, "--nats-url", server.URL())
	sendResults(g, 0, 1000)
	testenv.Eventually(t, "they wait", func() bool { return g.status().Backlog.Results == 1000 })
	_, seen := watch(t, server)
	awaitCount(t, 1000, seen)
	testenv.Eventually(t, "they are no backlog", func() bool { return g.status().Backlog.Results == 0 })

	// The site has no more results, so only a heartbeat can find the stream. A start brings one at once.
	g.Stop()
	stored := storedResults(t, server)
	g.Start()
	awaitCount(t, 1000, stored)
	testenv.Eventually(t, "none is kept", func() bool { s := g.status(); return s.Unconfirmed.Results == 0 && s.Backlog.Results == 0 })
}

func TestWhatAWatcherTookReachesASubscriberAfterAResend(t *testing.T) {
	t.Parallel()
	server := testenv.StartNATS(t, testenv.NATSOptions{})
	watcher, _ := watch(t, server)
	g := startGateway(t, "--nats-url", server.URL())
	sendResults(g, 0, 1000)
	testenv.Eventually(t, "they are kept", func() bool { return g.Metric("streamgauge_unconfirmed_results") == 1000 })
	require.Regexp(t, `(?s)Note +1,?000 unconfirmed results.*queue resend`, invocation{env: g.Env}.run(t, "status").succeeded(t))
	watcher.Close()

	var centre fleet.Centre
	rig.Subscribe(t, server.Connect(t), &centre, false)
	require.Regexp(t, `^Resending 1,?000 results`, invocation{env: g.Env}.run(t, "queue", "resend", "--since", "1h").succeeded(t))
	awaitCount(t, 1000, func() int { return len(centre.Results()) })
	require.NoError(t, centre.Err())
}

// A replicated stream of NATS 2.10 that cannot store a message refuses it, and then takes its retries for duplicates.
func TestResultThatAStreamAcknowledgesWithSequenceZeroIsRetried(t *testing.T) {
	t.Parallel()
	server := testenv.StartNATS(t, testenv.NATSOptions{JetStream: true})
	conn, tried := server.Connect(t), map[string]bool{}
	var zeros atomic.Int64
	full, err := conn.Subscribe(rig.Subject, func(m *nats.Msg) {
		answer := `{"error":{"code":503,"err_code":10077,"description":"maximum bytes exceeded"},"stream":"QUALITY","seq":0}`
		if tried[string(m.Data)] {
			answer = `{"stream":"QUALITY","seq":0,"duplicate":true}`
			zeros.Add(1)
		}
		tried[string(m.Data)] = true
		_ = m.Respond([]byte(answer)) // Silence is a failure too.
	})
	require.NoError(t, err)
	require.NoError(t, conn.FlushTimeout(testenv.Patience))
	g := startGateway(t, "--nats-url", server.URL(), "--delivery", "jetstream")
	sendResults(g, 0, 2)
	testenv.Eventually(t, "a retry is answered", func() bool { return zeros.Load() > 0 })
	require.NoError(t, full.Drain())
	awaitCount(t, 2, storedResults(t, server))
}

func TestBoxesWithOneHostNameAreTwoSites(t *testing.T) {
	t.Parallel()
	server := testenv.StartNATS(t, testenv.NATSOptions{JetStream: true})
	stored := storedResults(t, server)
	var g gateway
	for range 2 {
		g = newGateway(t, "--nats-url", server.URL())
		g.Unnamed().Start()
		sendResults(g, 0, 10)
	}
	awaitCount(t, 20, stored)

	name := g.Site()
	g.Stop()
	g.Start()
	require.Equal(t, name, g.Site())
	g.Stop()
	g.Args = append(g.Args, "--site", "depot")
	g.Start()
	require.Contains(t, g.Output(), `"stored":"`+name+`","site":"depot"`)
}

func TestWebSocketIsCompressed(t *testing.T) {
	t.Parallel()
	server := testenv.StartNATS(t, testenv.NATSOptions{ConfigFile: rig.Root(t, "deploy/nats-server.conf")})
	stored, link := storedResults(t, server), testenv.StartLink(t, server.WebSocketAddr)
	g := startGateway(t, "--nats-url", "ws://"+link.Addr)
	sendResults(g, 0, 2000)
	awaitCount(t, 2000, stored)
	require.Less(t, link.Traffic().Bytes/2000, 300, "a plain connection takes over 600 bytes a result")
	require.Equal(t, 1, strings.Count(g.Output(), "connected to NATS"))
}
