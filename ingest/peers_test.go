package ingest_test

import (
	"context"
	"fmt"
	"log/slog"
	"os/exec"
	"strings"
	"testing"

	mochi "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/hooks/auth"
	"github.com/mochi-mqtt/server/v2/listeners"
	"github.com/mochi-mqtt/server/v2/packets"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/ingest/broker"
	"github.com/streamgauge/streamgauge/ingest/subscriber"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/window"
)

func TestMosquittoBridgeWithItsDefaultsDelivers(t *testing.T) {
	t.Parallel()
	g := startBroker(t, newStore(t), broker.Config{})
	m := testenv.StartMosquitto(t, "connection gateway", "address "+g.addr, "topic quality/# out 1")
	g.await("the bridge has connected", func(s ingest.Status) bool { return s.Connections == 1 })
	testenv.Eventually(t, "the bridge forwards", func() bool {
		publish(t, m.Addr, "quality/cam1/1", dated(0))
		return g.Status().Stored == 1
	})
	require.Empty(t, g.Rejects().Latest)
}

func TestClientThatSubscribesFirstGetsToPublish(t *testing.T) {
	t.Parallel()
	g := startBroker(t, newStore(t), broker.Config{})
	for i, version := range []string{"mqttv311", "mqttv5"} {
		ctx, cancel := context.WithCancel(t.Context())
		var out strings.Builder
		client := exec.CommandContext(ctx, testenv.Program(t, "mosquitto_rr"), "-h", "127.0.0.1", "-p", testenv.Port(g.addr), "-V", version,
			"-e", "commands/cam1", "-t", "quality/cam1/1", "-m", undated)
		client.Stdout = &out
		require.NoError(t, client.Start())
		g.awaitStored(i + 1)
		publish(t, g.addr, "commands/cam1", "reboot")
		cancel()
		require.Error(t, client.Wait())
		require.Empty(t, out.String(), "nothing is delivered")
	}
	require.Zero(t, g.Rejects().Counts[ingest.ReasonSubscription])
	for filter, overlaps := range map[string]bool{"+/cam1/#": true, "$share/g/quality/#": true, "$SYS/#": false, "$share/g/other": false, "qualityx": false} {
		require.Equal(t, overlaps, newDecoder(t, "").Overlaps(filter), filter)
	}
}

func dup(packet []byte) []byte { return append([]byte{packet[0] | 8}, packet[1:]...) }

func TestResendOfAnUnacknowledgedMessageCountsOnce(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	g := startBroker(t, s, broker.Config{})
	who := login{id: "esp", keep: true}
	d := connect(t, g.addr, who)
	message := d.packet(1, 7, "quality/cam1/1", undated)
	s.redis.Kill()
	d.send(message)
	for range 10 {
		d.send(dup(message))
	}
	d.expectNothing()
	d = connect(t, g.addr, who)
	d.send(dup(message))
	d.expectNothing()
	s.redis.Start()
	d.expect(packets.Puback, 7)
	d.send(dup(message)) // It has crossed the acknowledgement.
	d.expect(packets.Puback, 7)
	g.awaitStored(1)

	d.send(message) // The id is free again, and a healthy camera's samples are all alike.
	d.expect(packets.Puback, 7)
	g.awaitStored(2)
	d = connect(t, g.addr, who)
	d.send(dup(message)) // Its first copy never came.
	d.expect(packets.Puback, 7)
	g.awaitStored(3)
}

func TestHugePacketIsRejectedAndItsDeviceGoesOn(t *testing.T) {
	t.Parallel()
	g := startBroker(t, newStore(t), broker.Config{})
	d := connect(t, g.addr, login{id: "nvr"})
	d.publish("quality/cam9/1", strings.Repeat(undated+"\n", 600_000))
	d.publish("quality/cam9/1", undated)
	require.Equal(t, "quality/cam9/1", g.awaitReject("too_large", "10200018 bytes").Topic)
	require.Equal(t, ingest.Status{State: up(1), Stored: 1, Rejected: 1}, g.Status())

	d = dial(t, g.addr)
	d.sendConnect(login{id: "modern", v5: true})
	_, body := d.read()
	connack := packets.Packet{ProtocolVersion: 5, FixedHeader: packets.FixedHeader{Type: packets.Connack}}
	require.NoError(t, connack.ConnackDecode(body))
	require.EqualValues(t, 2<<20, connack.Properties.MaximumPacketSize)
}

func TestMQTT5ClientsAreToldWhy(t *testing.T) {
	t.Parallel()
	s := newStore(t, func(c *window.Config) { c.MaxDeviceStreams = 1 })
	g := startBroker(t, s, broker.Config{Devices: twoCameras(t)})
	who := login{id: "camera", user: "cam1", password: password, v5: true}
	d := connect(t, g.addr, who)
	for _, c := range []struct {
		topic, payload string
		code           []byte
	}{
		{"quality/cam1/1", undated + "junk", nil},
		{"quality/cam1/1", "junk", []byte{0x99}},
		{"elsewhere", undated, []byte{0x90}},
		{"quality/cam2/1", undated, []byte{0x87}},
		{"quality/cam1/2", undated, []byte{0x97}},
		{"quality/cam1/1", strings.Repeat(" ", 3<<20), []byte{0x97}},
	} {
		// A refusal frees its id, so the third is no repeat.
		for i, qos := range []byte{1, 2, 2} {
			d.send(d.packet(qos, 1, c.topic, c.payload))
			_, body := d.read()
			require.Equal(t, append([]byte{0, 1}, c.code...), body, "%s, message %d", c.topic, i)
		}
	}

	disconnected := func(d *device, code byte) {
		kind, body := d.read()
		require.Equal(t, []byte{packets.Disconnect, code}, append([]byte{kind}, body...))
	}
	successor := connect(t, g.addr, who)
	disconnected(d, 0x8e)
	reject := g.awaitReject(ingest.ReasonConnection, "same client id, from "+successor.LocalAddr().String())
	require.Equal(t, "camera ("+d.LocalAddr().String()+")", reject.Client)
	successor.publish("quality/cam1/1", undated) // Its CONNACK comes a moment before the broker counts it as logged in.
	g.stop()
	disconnected(successor, 0x8b)
}

func TestLostSessionIsReportedAlsoAfterARestart(t *testing.T) {
	t.Parallel()
	m, s := testenv.StartMosquitto(t), newStore(t)
	cfg := subscriberAt(t, m.URL())
	start(t, s, cfg).awaitUp().stop()
	g := start(t, s, cfg).awaitUp()
	require.Zero(t, g.Status().SessionsLost)
	require.NotZero(t, g.Status().UnheardSince)
	m.Stop()
	m.Start()
	g.await("it misses its session", func(s ingest.Status) bool { return s.Up && s.SessionsLost == 1 })
	g.stop()

	m.Stop()
	m.Start()
	g = start(t, s, cfg).awaitUp()
	require.EqualValues(t, 1, g.Status().SessionsLost)
	g.stop()
	cfg.ClientID = "renamed"
	require.Zero(t, start(t, s, cfg).awaitUp().Status().SessionsLost)
}

// deafToQoS2 drops a SUBSCRIBE for QoS 2, as AWS IoT Core does.
type deafToQoS2 struct{ auth.AllowHook }

func (*deafToQoS2) Provides(event byte) bool {
	return event == mochi.OnPacketRead || new(auth.AllowHook).Provides(event)
}

func (*deafToQoS2) OnPacketRead(_ *mochi.Client, pk packets.Packet) (packets.Packet, error) {
	if pk.FixedHeader.Type == packets.Subscribe && pk.Filters[0].Qos == 2 {
		return packets.Packet{FixedHeader: packets.FixedHeader{Type: packets.Puback}}, nil
	}
	return pk, nil
}

func startMochi(t *testing.T, hook mochi.Hook) (server *mochi.Server, addr string) {
	addr, server = testenv.FreeAddr(t), mochi.New(&mochi.Options{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, server.AddHook(hook, nil))
	require.NoError(t, server.AddListener(listeners.NewTCP(listeners.Config{ID: "tcp", Address: addr})))
	require.NoError(t, server.Serve())
	t.Cleanup(func() { _ = server.Close() })
	return server, addr
}

func TestUnansweredSubscriptionIsTriedAtQoS1(t *testing.T) {
	t.Parallel()
	_, addr := startMochi(t, &deafToQoS2{})
	cfg := subscriberAt(t, fmt.Sprint("tcp://", addr))
	g := start(t, newStore(t), cfg)
	tried, err := subscriber.Trial{Endpoint: cfg.Endpoint, ClientID: "trial"}.Subscribe(t.Context(), cfg.Filter)
	require.NoError(t, err)
	require.Equal(t, subscriber.Subscription{Granted: 1}, tried)
	g.awaitUp()
	publish(t, addr, "quality/cam1/1", undated)
	g.awaitStored(1)
	require.Equal(t, up(1), g.Status().State)
}
