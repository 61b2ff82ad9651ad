package ingest_test

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	mochi "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/hooks/auth"
	"github.com/mochi-mqtt/server/v2/packets"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/ingest/credentials"
	"github.com/streamgauge/streamgauge/ingest/subscriber"
	"github.com/streamgauge/streamgauge/testenv"
)

// publishFleet sends the first n messages of fleet.
func publishFleet(t *testing.T, addr string, n int) {
	t.Helper()
	d := connect(t, addr, login{id: "fleet"})
	d.pipeline(n, 1, fleet)
	d.expectAll(packets.Puback, n)
}

func TestSubscriberResumesItsSession(t *testing.T) {
	t.Parallel()
	m, s := testenv.StartMosquitto(t), newStore(t)
	g := start(t, s, subscriberAt(t, m.URL())).awaitUp()
	require.True(t, s.up.Load())
	for _, qos := range []string{"0", "1", "2"} {
		publish(t, m.Addr, "quality/cam1/1", undated, "-q", qos)
	}
	publish(t, m.Addr, "quality/cam1/1", "not a sample")
	g.await("all have come", func(s ingest.Status) bool { return s.Stored == 3 && s.Rejected == 1 })
	g.stop()
	require.False(t, s.up.Load())

	publishFleet(t, m.Addr, 500)
	g = start(t, s, subscriberAt(t, m.URL())).awaitUp()
	g.awaitStored(500)
	require.Equal(t, ingest.Status{State: up(1), Stored: 500}, g.Status(), "nothing acknowledged came again")
}

func TestSubscriberAcknowledgesNothingWhileRedisIsAway(t *testing.T) {
	t.Parallel()
	// More than the queue holds, so that paho's handler blocks.
	const n = 100
	m, s := testenv.StartMosquitto(t, "max_inflight_messages 0"), newStore(t)
	link := testenv.StartLink(t, m.Addr)
	g := start(t, s, subscriberAt(t, "tcp://"+link.Addr)).awaitUp()
	s.redis.Kill()
	d := connect(t, m.Addr, login{id: "fleet"})
	d.pipeline(n, 1, func(i int) (string, string) { return "quality/cam1/1", dated(i) + strings.Repeat(" ", 64<<10) })
	d.expectAll(packets.Puback, n)
	g.awaitHeldBack()

	link.Cut()
	g.await("it is down", func(s ingest.Status) bool { return !s.Up })
	link.Restore()
	g.await("it is connected", func(s ingest.Status) bool { return s.Connections == 1 })
	g.stop()

	s.redis.Start()
	start(t, s, subscriberAt(t, m.URL())).awaitStored(n)
}

func TestSubscriberCountsQoS2RedeliveryOnce(t *testing.T) {
	t.Parallel()
	m, s := testenv.StartMosquitto(t), newStore(t)
	link := testenv.StartLink(t, m.Addr)
	g := start(t, s, subscriberAt(t, "tcp://"+link.Addr)).awaitUp()
	s.redis.Kill()
	publish(t, m.Addr, "quality/cam1/1", undated, "-q", "2")
	g.awaitHeldBack()
	link.Cut()
	g.await("it is down", func(s ingest.Status) bool { return !s.Up })
	s.redis.Start()
	g.awaitStored(1)
	link.Restore()
	g.awaitUp()
	publish(t, m.Addr, "quality/cam1/1", `{"lostRate":null}`, "-q", "2")
	g.await("the next has come", func(s ingest.Status) bool { return s.Unmeasured == 1 })
	g.awaitStored(1)
}

func TestRetainedMessageCountsOnlyLive(t *testing.T) {
	t.Parallel()
	m, s := testenv.StartMosquitto(t), newStore(t)
	g := start(t, s, subscriberAt(t, m.URL())).awaitUp()
	publish(t, m.Addr, "quality/cam1/1", undated, "--retain")
	g.awaitStored(1)
	g.stop()

	publish(t, m.Addr, "quality/cam2/1", undated, "--retain")
	g = start(t, s, subscriberAt(t, m.URL()))
	g.await("both are replayed", func(ingest.Status) bool { return g.Rejects().Counts[ingest.ReasonRetained] == 2 })
	g.stop()
	_, devices := s.added()
	require.Equal(t, []string{"cam1", "cam2"}, devices)
}

func TestOldSubscriptionAddsNothing(t *testing.T) {
	t.Parallel()
	m, s := testenv.StartMosquitto(t), newStore(t)
	cfg := subscriberAt(t, m.URL())
	start(t, s, cfg).awaitUp().stop()
	publish(t, m.Addr, "quality/queued/1", undated)

	cfg.Filter = "loss/#"
	g := start(t, s, cfg).awaitUp()
	publish(t, m.Addr, "quality/old/1", undated)
	publish(t, m.Addr, "loss/new/1", undated)
	g.awaitStored(1)
	g.stop()
	require.EqualValues(t, 1, g.Status().Rejected, "only what was queued before the change is still sent")

	// The broker would serve a shared and a plain subscription with a copy each.
	cfg.ShareGroup = "site"
	g = start(t, s, cfg).awaitUp()
	publish(t, m.Addr, "loss/shared/1", undated)
	publish(t, m.Addr, "loss/last/1", `{"lostRate":null}`)
	g.await("the last has come", func(s ingest.Status) bool { return s.Unmeasured > 0 })
	g.awaitStored(1)
}

func TestSharedSubscriptionSplitsTheLoad(t *testing.T) {
	t.Parallel()
	m := testenv.StartMosquitto(t)
	var gateways [2]*gateway
	for i := range gateways {
		cfg := subscriberAt(t, m.URL())
		cfg.ClientID, cfg.ShareGroup = fmt.Sprint("gateway", i), "site"
		gateways[i] = start(t, newStore(t), cfg).awaitUp()
	}
	publishFleet(t, m.Addr, 200)
	for _, g := range gateways {
		g.awaitStored(100) // Mosquitto deals them out in turn
	}
}

func TestGatewaysWithOneIDAreTold(t *testing.T) {
	t.Parallel()
	m := testenv.StartMosquitto(t)
	first := start(t, newStore(t), subscriberAt(t, m.URL())).awaitUp()
	second := start(t, newStore(t), subscriberAt(t, m.URL()))
	for _, g := range []*gateway{first, second} {
		g.awaitProblem(`same client id "gateway"`)
		require.Contains(t, g.log.String(), "its own gateway id")
	}
	second.stop()
	first.await("all is well again", func(s ingest.Status) bool { return s.Up && s.Problem == "" })
}

func TestSubscriberOutlastsBrokerRestarts(t *testing.T) {
	t.Parallel()
	for _, persistence := range []string{"persistence true", "persistence false"} {
		t.Run(persistence, func(t *testing.T) {
			t.Parallel()
			m := testenv.StartMosquitto(t, persistence)
			m.Stop()
			g := start(t, newStore(t), subscriberAt(t, m.URL()))
			for i := range 4 {
				g.awaitProblem("cannot connect to " + m.URL())
				m.Start()
				g.awaitUp()
				publish(t, m.Addr, "quality/cam1/1", dated(i))
				g.awaitStored(i + 1)
				m.Stop()
			}
			require.NotContains(t, g.log.String(), "its own gateway id")
		})
	}
}

func TestSwallowedLinkIsNoticedAndLosesNothing(t *testing.T) {
	t.Parallel()
	m, s := testenv.StartMosquitto(t), newStore(t)
	link := testenv.StartLink(t, m.Addr)
	g := start(t, s, subscriberAt(t, "tcp://"+link.Addr)).awaitUp()
	link.Swallow()
	publishFleet(t, m.Addr, 100)
	g.awaitProblem("no answer for 8s")
	require.False(t, s.up.Load())
	link.Restore()
	g.awaitStored(100)
}

func TestHugeMessageDoesNotBreakTheSubscription(t *testing.T) {
	t.Parallel()
	m := testenv.StartMosquitto(t)
	g := start(t, newStore(t), subscriberAt(t, m.URL())).awaitUp()
	publish(t, m.Addr, "quality/cam1/1", strings.Repeat(undated+"\n", 600_000))
	publish(t, m.Addr, "quality/cam2/1", undated)
	g.awaitStored(1)
	require.Equal(t, "quality/cam1/1", g.awaitReject("too_large", "").Topic)
	require.NotContains(t, g.log.String(), "lost the connection")
}

func TestSubscriberTransportsAndLogins(t *testing.T) {
	t.Parallel()
	ca := testenv.NewCA(t)
	server := ca.Issue(t, "broker")
	passwords := filepath.Join(t.TempDir(), "passwords")
	require.NoError(t, os.WriteFile(passwords, nil, 0o600))
	const secret = password + "/@"
	out, err := exec.CommandContext(t.Context(), testenv.Program(t, "mosquitto_passwd"), "-b", passwords, "me", secret).CombinedOutput()
	require.NoError(t, err, string(out))

	ssl, ws, wss := testenv.FreeAddr(t), testenv.FreeAddr(t), testenv.FreeAddr(t)
	listener := func(addr string) string { return "listener " + testenv.Port(addr) + " 127.0.0.1" }
	const webSockets = "protocol websockets\nsocket_domain ipv4"
	certs := fmt.Sprintf("cafile %s\ncertfile %s\nkeyfile %s", ca.File, server.CertFile, server.KeyFile)
	m := testenv.StartMosquitto(t, "allow_anonymous false", "password_file "+passwords,
		listener(ssl), certs, "require_certificate true", "use_identity_as_username true",
		listener(ws), webSockets, listener(wss), webSockets, certs)

	pool, cert := loadTLS(t, ca)
	s := newStore(t)
	for i, c := range []struct {
		url, password string
		tls           *tls.Config
		problem       string
	}{
		{url: "tcp://me@" + m.Addr, password: secret},
		{url: "mqtt://me:" + password + "%2F%40@" + m.Addr},
		{url: "mqtts://" + ssl, tls: &tls.Config{RootCAs: pool, Certificates: cert}},
		{url: "ws://me@" + ws + "/mqtt", password: secret},
		{url: "wss://me@" + wss, password: secret, tls: &tls.Config{RootCAs: pool}},
		{url: "tcp://me:" + password + "@" + m.Addr, problem: "check the login"},
		{url: "ssl://" + ssl, tls: &tls.Config{RootCAs: pool}, problem: "cannot connect"},
		{url: "ssl://" + ssl, problem: "unknown authority"},
	} {
		cfg := subscriberAt(t, c.url)
		cfg.ClientID, cfg.Endpoint.Password, cfg.Endpoint.TLS = fmt.Sprint("gateway", i), cmp.Or(credentials.Hold(c.password), cfg.Endpoint.Password), credentials.Hold(c.tls)
		_, err := subscriber.Trial{Endpoint: cfg.Endpoint, ClientID: "trial"}.Subscribe(t.Context(), cfg.Filter)
		require.Equal(t, c.problem == "", err == nil, "a trial of %s gets as far as the subscriber: %v", cfg.Endpoint, err)
		g := start(t, s, cfg)
		if c.problem == "" {
			g.awaitUp()
			publish(t, m.Addr, "quality/cam1/1", undated, "-u", "me", "-P", secret)
			g.awaitStored(1)
		} else {
			g.awaitProblem(c.problem)
			require.False(t, g.Status().Up)
		}
		g.stop()
		require.NotContains(t, g.log.String(), password)
	}
}

// gatekeeper lets anyone into a mochi broker, and lets them subscribe once it is open.
type gatekeeper struct {
	auth.AllowHook
	open atomic.Bool
}

func (k *gatekeeper) OnACLCheck(_ *mochi.Client, _ string, write bool) bool {
	return write || k.open.Load()
}

func TestRefusedSubscriptionIsReportedAndRetried(t *testing.T) {
	t.Parallel()
	keeper := &gatekeeper{}
	server, addr := startMochi(t, keeper)
	s := newStore(t)
	g := start(t, s, subscriberAt(t, "tcp://"+addr))
	g.awaitProblem(`refused the subscription to "quality/#"`)
	require.False(t, g.Status().Up)
	keeper.open.Store(true)
	g.awaitUp().stop()

	// With a backlog in flight, mochi refuses the first SUBSCRIBE for its packet id.
	testenv.Eventually(t, "mochi sees the gateway leave", func() bool {
		session, _ := server.Clients.Get("gateway")
		return session.Closed()
	})
	publishFleet(t, addr, 300)
	testenv.Eventually(t, "mochi has queued what it acknowledged", func() bool {
		session, _ := server.Clients.Get("gateway")
		return session.State.Inflight.Len() == 300
	})
	g = start(t, s, subscriberAt(t, "tcp://"+addr)).awaitUp()
	g.awaitStored(300)
	require.NotContains(t, g.log.String(), "lost the connection")
}
