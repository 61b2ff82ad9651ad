package main_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/centreserver"
	"github.com/streamgauge/streamgauge/reporter/centre/incident"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

// addSite returns the way to connect as a new site.
func (c realCentre) addSite(name string, args ...string) (url string, login nats.Option) {
	var given map[string]string
	require.NoError(c.t, yaml.Unmarshal([]byte(c.command(append([]string{"site", "add", name}, args...)...).succeeded(c.t)), &given))
	return given["nats-url"], nats.UserInfo(given["nats-username"], given["nats-password"])
}

func TestCentreTakesASiteByThePastedSettingsWithItsBacklog(t *testing.T) {
	t.Parallel()
	ca := testenv.NewCA(t)
	cert := ca.Issue(t, "centre")
	c := startRealCentre(t, "--nats-tls-cert", cert.CertFile, "--nats-tls-key", cert.KeyFile)
	g := newGateway(t)
	g.Unnamed().Start()
	publish(t, g.MQTTAddr, "quality/cam1/1", `{"lostRate":1}`)
	testenv.Eventually(t, "a result waits", func() bool { return g.Metric(`streamgauge_backlog_results{in="delay"}`) > 0 })
	g.Stop()

	const name = "Süd: #1 *.>"
	// With only the data folder, as someone would who has not the running centre's flags at hand.
	env := append(c.Env, "STREAMGAUGE_NATS_WS_LISTEN=127.0.0.1:9482")
	pasted := invocation{env: env}.run(t, "centre", "site", "add", name).succeeded(t)
	require.Contains(t, pasted, "nats-url: wss://"+c.WebSocketAddr+"\n")
	require.EqualValues(t, "unknown", ask[centreserver.Sites](c, "/api/sites").Sites[0].State)
	g.Env = []string{"STREAMGAUGE_MQTT_LISTEN=" + g.MQTTAddr, "STREAMGAUGE_HTTP_LISTEN=" + g.HTTPAddr, "STREAMGAUGE_DATA_DIR=" + g.DataDir}
	g.Args = append(g.Args, "--config", writeFile(t, pasted), "--nats-tls-ca", ca.File, "--window", "1s", "--grace", "0s")
	g.Start()
	publish(t, g.MQTTAddr, "quality/cam2/1", `{"lostRate":1}`)
	c.awaitSamples(name, 2)
	testenv.Eventually(t, "it is heard", func() bool { return strings.Contains(c.command("site", "list").out, "\nup ") })
	require.Len(t, ask[centreserver.Sites](c, "/api/sites").Sites, 1)
	// The gateway's own site in that file does not narrow a report, and this machine needs no TLS.
	sendTo(t, c.NATSURL()).send(second("local", "cam", time.Now(), -1, 0))
	c.awaitSamples("local", 10)
	require.Contains(t, streamgauge(t, "report", "--config", writeFile(t, pasted), "--centre-url", c.URL()).succeeded(t), "3 streams")

	c.command("site", "add", name).failedWith(t, "--new-password")
	c.command("site", "remove", name).succeeded(t)
	testenv.Eventually(t, "the gateway is shut out", func() bool { return g.Metric(`streamgauge_link_up{link="nats"}`) == 0 })
	require.Contains(t, c.command("site", "list").succeeded(t), "\nremoved ")
	c.awaitSamples(name, 2)
}

func TestCentreKeepsASiteToItself(t *testing.T) {
	t.Parallel()
	c, now := startRealCentre(t), time.Now()
	require.True(t, sendTo(t, "ws://"+c.WebSocketAddr).Conn().IsConnected(), "until there is a login")
	url, northLogin := c.addSite("north")
	_, southLogin := c.addSite("south")
	quiet := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	north, south := sendTo(t, url, northLogin, quiet), sendTo(t, url, southLogin)
	heard := make(chan *nats.Msg, 100)
	for _, subject := range []string{">", "quality.>", rig.Subject, "$JS.>", "$SYS.>", "_INBOX.>"} {
		_, err := north.Conn().ChanSubscribe(subject, heard)
		require.NoError(t, err)
	}
	require.NoError(t, north.Conn().Flush())
	south.send(second("south", "cam", now, -3, 0))
	c.awaitSamples("south", 10)
	require.NoError(t, north.Conn().Flush())
	require.Empty(t, heard)

	// Neither a request, a reply subject nor a header reaches the stream's controls, and an id is the site's own.
	require.NoError(t, north.Conn().PublishRequest("$JS.API.STREAM.DELETE.QUALITY", nats.NewInbox(), nil))
	require.NoError(t, north.Conn().PublishRequest(rig.Subject, "quality.events", second("south", "cam", now, -2, 0).Body))
	for i, from := range []sender{north, south} {
		ack, err := from.PublishMsg(t.Context(), &nats.Msg{
			Subject: rig.Subject, Data: second("south", "cam", now, -1, float64(i)).Body, Header: nats.Header{jetstream.MsgIDHeader: {"same"}, jetstream.MsgRollup: {"all"}},
		})
		require.NoError(t, err)
		require.False(t, ack.Duplicate)
	}
	c.awaitSamples("south", 20)
	c.awaitSamples("north", 20)
	require.Zero(t, ask[centreserver.Status](c, "/api/status").Unreadable)

	_, renewed := c.addSite("north", "--new-password")
	testenv.Eventually(t, "the old password's connection has ended", func() bool { return !north.Conn().IsConnected() })
	sendTo(t, url, renewed).send(heartbeat("north"))
	c.command("site", "remove", "north").succeeded(t)
	c.command("site", "remove", "south").succeeded(t)
	c.command("site", "remove", "west").failedWith(t, "does not know it")
	for _, login := range []nats.Option{nil, northLogin, renewed, nats.UserInfo("west", ""), nats.Token("guess")} {
		_, err := nats.Connect(url, login)
		require.Error(t, err) // On a WebSocket the client may report the refusal as a broken pipe.
	}

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+c.WebSocketAddr, nil)
	require.NoError(t, err)
	request.Header = http.Header{
		"Origin": {"http://" + c.WebSocketAddr}, "Connection": {"Upgrade"}, "Upgrade": {"websocket"}, "Sec-Websocket-Version": {"13"}, "Sec-Websocket-Key": {"dGhlIHNhbXBsZSBub25jZQ=="},
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusForbidden, response.StatusCode, "a browser is no site")
}

func TestCentreOffLoopbackLetsOnlySitesIn(t *testing.T) {
	t.Parallel()
	c := newRealCentre(t)
	_, login := c.addSite("north")
	c.Args = append(c.Args, "--nats-listen", ":"+testenv.Port(c.NATSAddr))
	c.Start()
	require.Contains(t, c.Output(), "in the clear")
	_, err := nats.Connect(c.NATSURL())
	require.ErrorIs(t, err, nats.ErrAuthorization)
	sendTo(t, c.NATSURL(), login).send(second("north", "cam", time.Now(), -1, 0))
	c.awaitSamples("north", 10)
}

func TestCentreRenamesASiteWithItsHistoryIncidentsAndLogin(t *testing.T) {
	t.Parallel()
	c, now := startRealCentre(t), time.Now()
	url, login := c.addSite("north")
	c.addSite("south")
	site := sendTo(t, url, login, nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	site.send(second("north", "cam", now, -60, 50))
	c.awaitSamples("north", 10)
	incidents := func() []incident.Incident {
		return ask[struct{ Incidents []incident.Incident }](c, "/api/incidents").Incidents
	}
	before := incidents()
	require.Len(t, before, 1)

	c.command("site", "rename", "north", "south").failedWith(t, "cannot be joined")
	c.command("site", "rename", "west", "east").failedWith(t, "does not know it")
	for i, names := range [][2]string{{"north", "harbour"}, {"harbour", "north"}, {"north", "dock"}} {
		c.command("site", "rename", names[0], names[1]).succeeded(t)
		site.send(second("north", "cam", now, -60, 50), second("north", "cam", now, i-59, 50), heartbeat("north"))
		c.awaitSamples(names[1], int64(20+10*i))
		after := incidents()
		require.Len(t, after, 1)
		require.Equal(t, []string{before[0].ID, names[1]}, []string{after[0].ID, after[0].Site})
	}
	require.Len(t, ask[centreserver.Sites](c, "/api/sites").Sites, 2)

	for _, args := range [][]string{{"add", "north", "--new-password"}, {"remove", "north"}, {"rename", "south", "harbour"}} {
		c.command(append([]string{"site"}, args...)...).failedWith(t, `a former name of the site "dock"`)
	}
	c.command("site", "add", "dock").failedWith(t, "--new-password")
	site.send(heartbeat("north"))
	c.command("site", "remove", "dock").succeeded(t)
	testenv.Eventually(t, "its login has ended", func() bool { return !site.Conn().IsConnected() })
}
