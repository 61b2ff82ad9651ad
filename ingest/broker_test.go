package ingest_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mochi-mqtt/server/v2/packets"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/ingest/broker"
	"github.com/streamgauge/streamgauge/ingest/decode"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/window"
)

func TestBrokerSpeaksEveryVersionAndQoS(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	g := startBroker(t, s, broker.Config{})
	sent := 0
	for _, version := range []string{"mqttv31", "mqttv311", "mqttv5"} {
		for _, qos := range []string{"0", "1", "2"} {
			publish(t, g.addr, "quality/cam1/1", undated, "-V", version, "-q", qos, "--retain", "-k", "43691")
			sent++
			g.awaitStored(sent)
		}
	}
	publish(t, g.addr, "quality/cam1/1", dated(0)+"\n"+dated(0)+"\n"+`{"lostRate":null}`+"\n"+`{"lostRate":101}`)
	g.await("all have left", func(s ingest.Status) bool { return s.Connections == 0 })
	require.Equal(t, ingest.Status{State: up(0), Stored: 10, Duplicate: 1, Unmeasured: 1, Rejected: 1}, g.Status())
	require.Len(t, g.Rejects().Latest, 1, "an orderly goodbye is no reject")
	require.True(t, s.up.Load())
	g.stop()
	require.False(t, s.up.Load())
}

func TestNothingIsAcknowledgedWhileRedisIsAway(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	g := startBroker(t, s, broker.Config{})
	d := connect(t, g.addr, login{id: "cam1"})
	s.redis.Kill()
	d.send(d.packet(1, 1, "quality/cam1/1", undated))
	d.send(d.packet(1, 2, "quality/cam1/1", "not a sample"))
	d.send(d.packet(2, 3, "quality/cam1/1", undated))
	g.awaitHeldBack()
	d.expectNothing()

	s.redis.Start()
	d.expect(packets.Puback, 1)
	d.expect(packets.Puback, 2)
	d.expect(packets.Pubrec, 3)
	require.Equal(t, ingest.Status{State: up(1), Stored: 2, Rejected: 1}, g.Status())
}

func TestCommitTooLargeForTheRoomLeftIsStoredInParts(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	g := startBroker(t, s, broker.Config{})
	d := connect(t, g.addr, login{id: "cam1"})
	limit := s.Health().Server.UsedMemory + 1<<20
	require.NoError(t, s.redis.Client(t).ConfigSet(t.Context(), "maxmemory", strconv.FormatInt(limit, 10)).Err())

	// Repeats fill a transaction, but take little room once it has run.
	d.publish("quality/cam1/1", strings.Repeat(strings.Repeat(dated(0)+"\n", 99)+undated+"\n", 50))
	require.Equal(t, ingest.Status{State: up(1), Stored: 51, Duplicate: 4949}, g.Status())
	commits, _ := s.added()
	require.Greater(t, len(commits), 1)
}

func TestPipeliningPublisherIsAcknowledgedInOrder(t *testing.T) {
	t.Parallel()
	const n = 12_000 // well above mochi's default Receive Maximum, and the client's own of 1
	for qos, ack := range map[byte]byte{1: packets.Puback, 2: packets.Pubrec} {
		s := newStore(t)
		g := startBroker(t, s, broker.Config{})
		d := connect(t, g.addr, login{id: "nvr", v5: true})
		d.pipeline(n, qos, fleet)
		d.expectAll(ack, n)
		g.awaitStored(n)
		commits, _ := s.added()
		require.LessOrEqual(t, slices.Max(commits), 5000)
	}
}

func TestOnlyASingleMessageExceedsTheCommitSize(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	g := startBroker(t, s, broker.Config{})
	d := connect(t, g.addr, login{id: "nvr"})
	sizes := []int{3000, 3000, 6500, 1}
	d.pipeline(len(sizes), 1, func(i int) (string, string) { return "quality/cam1/1", strings.Repeat(undated+"\n", sizes[i]) })
	d.expectAll(packets.Puback, len(sizes))
	commits, _ := s.added()
	require.Equal(t, sizes, commits)
	g.awaitStored(12_501)
}

func TestQoS2RedeliveryCountsOnce(t *testing.T) {
	t.Parallel()
	for _, v5 := range []bool{false, true} {
		s := newStore(t)
		g := startBroker(t, s, broker.Config{})
		who := login{id: "cam1", keep: true, v5: v5}
		d := connect(t, g.addr, who)
		require.False(t, d.resumed)
		message := d.packet(2, 7, "quality/cam1/1", undated)
		s.redis.Kill()
		d.send(message)
		g.awaitHeldBack()

		d = connect(t, g.addr, who)
		require.True(t, d.resumed)
		d.send(message)
		d.expectNothing() // a repeat, too, waits for the first copy's commit
		s.redis.Start()
		d.expect(packets.Pubrec, 7)
		require.NoError(t, d.Close())

		d = connect(t, g.addr, who)
		d.send(message)
		d.expect(packets.Pubrec, 7)
		d.release(7)
		d.expect(packets.Pubcomp, 7)
		g.awaitStored(1)

		d.send(message) // released, so the id is free
		d.expect(packets.Pubrec, 7)
		g.awaitStored(2)

		d = connect(t, g.addr, login{id: "cam1", v5: v5})
		require.False(t, d.resumed)
		d.send(message)
		d.expect(packets.Pubrec, 7)
		g.awaitStored(3)

		d.send(d.packet(2, 7, "quality/cam1/1", `{"lostRate":9}`)) // from a device that forgot its ids
		d.expect(packets.Pubrec, 7)
		g.awaitStored(4)
	}
}

func TestRejectsAreAcknowledgedAndExplained(t *testing.T) {
	t.Parallel()
	s := newStore(t, func(c *window.Config) { c.MaxStreams, c.MaxWindowSamples = 1, 100 })
	g := startBroker(t, s, broker.Config{})
	empty, err := json.Marshal(g.Rejects())
	require.NoError(t, err)
	require.Contains(t, string(empty), `"latest":[]`)
	require.Contains(t, string(empty), `"window_full":0`)
	require.Len(t, g.Rejects().Counts, len(decode.Reasons)+6)

	d := connect(t, g.addr, login{id: "probe"})
	d.publish("quality/cam1/1", strings.Repeat(undated+"\n", 100))
	d.publish("quality/cam1/1", undated+"\n"+undated)
	d.publish("quality/cam2/1", undated)
	d.publish("elsewhere", undated)
	d.publish("$SYS/broker", undated)
	d.publish("quality/cam1/1", strings.Repeat("x", decode.MaxMessageSize+1))

	var story []string
	for _, r := range g.Rejects().Latest {
		story = append(story, r.Reason+" "+r.Topic)
		require.Equal(t, "probe ("+d.LocalAddr().String()+")", r.Client)
		require.NotEmpty(t, r.Cause)
		require.NotEmpty(t, r.Payload)
		require.Less(t, len(r.Payload), 300)
		require.Positive(t, r.Time)
	}
	require.Equal(t, []string{
		"too_large quality/cam1/1", "wrong_topic $SYS/broker", "wrong_topic elsewhere",
		"too_many_streams quality/cam2/1", "window_full quality/cam1/1",
	}, story)
	require.EqualValues(t, 2, g.Rejects().Counts[ingest.ReasonWindowFull])
	require.EqualValues(t, 6, g.Status().Rejected)
}

func TestSubscriptionsToSamplesAreRefused(t *testing.T) {
	t.Parallel()
	g := startBroker(t, newStore(t), broker.Config{})
	for _, version := range []string{"mqttv311", "mqttv5"} {
		out, _ := exec.CommandContext(t.Context(), testenv.Program(t, "mosquitto_sub"),
			"-h", "127.0.0.1", "-p", testenv.Port(g.addr), "-V", version, "-t", "#", "-W", "60").CombinedOutput()
		require.Contains(t, string(out), "denied")
	}
	require.Equal(t, "#", g.awaitReject(ingest.ReasonSubscription, "only takes samples").Topic)
	require.Zero(t, g.Status().Rejected)
}

func TestBadPacketsCloseOnlyTheirConnection(t *testing.T) {
	t.Parallel()
	g := startBroker(t, newStore(t), broker.Config{})
	good := connect(t, g.addr, login{id: "good"})
	for i, c := range []struct {
		loggedIn             bool
		bytes, reason, cause string
	}{
		{false, "GET / HTTP/1.1\r\n\r\n", "connection", "not an MQTT CONNECT"},
		{false, "\x16\x03\x01\x02\x00", "connection", "speaks TLS"},
		{false, "\x10\xff\xff\x03", "connection", "65535 bytes"},
		{false, "\x10\xff\xff\xff\xff\x7f", "connection", "packet length"},
		{true, "\x82\x06\x00\x01\x00\x00\x01a", "connection", "malformed packet: runtime error"}, // SUBSCRIBE without its options
		{true, "\x32\x02\x00\x09", "connection", "topic"},
		{true, "\x32\x06\x00\x01#\x00\x01\x00", "connection", "wildcards"},
	} {
		d := dial(t, g.addr)
		if c.loggedIn {
			d = connect(t, g.addr, login{id: "bad", v5: true})
		}
		d.send([]byte(c.bytes))
		d.expectClosed()
		g.awaitReject(c.reason, c.cause)
		good.publish("quality/cam1/1", undated)
		g.awaitStored(i + 1)
	}
	g.await("only the good one is left", func(s ingest.Status) bool { return s.Connections == 1 })
}

func TestSilentSocketHoldsItsPlaceOnlyUntilTheDeadline(t *testing.T) {
	t.Parallel()
	g := startBroker(t, newStore(t), broker.Config{MaxConnections: 2})
	silent := dial(t, g.addr)
	good := connect(t, g.addr, login{id: "good"})
	dial(t, g.addr).expectClosed()
	g.awaitReject(ingest.ReasonConnection, "the limit 2")
	good.publish("quality/cam1/1", undated)

	silent.expectClosed()
	g.awaitReject(ingest.ReasonConnection, "no CONNECT")
	good.publish("quality/cam1/1", undated)
	connect(t, g.addr, login{id: "next"})
	g.awaitProblem("the limit 2")
}

func TestClientThatNeverReadsHarmsOnlyItself(t *testing.T) {
	t.Parallel()
	g := startBroker(t, newStore(t), broker.Config{})
	good, deaf := connect(t, g.addr, login{id: "good"}), connect(t, g.addr, login{id: "deaf"})
	empty := func(int) (string, string) { return "quality", "" }

	// Reading late is no fault, even when the acknowledgements no longer fit in the sockets.
	deaf.pipeline(math.MaxUint16, 1, empty)
	g.await("all are taken", func(s ingest.Status) bool { return s.Rejected == math.MaxUint16 })
	good.publish("quality/cam1/1", undated)
	deaf.expectAll(packets.Puback, math.MaxUint16)

	deaf = connect(t, g.addr, login{id: "deaf"})
	burst := bytes.Repeat(deaf.packet(1, 1, "quality", ""), 5000)
	for err := error(nil); err == nil; _, err = deaf.Write(burst) {
		good.publish("quality/cam1/1", undated)
	}
	require.Contains(t, g.awaitReject(ingest.ReasonConnection, "does not read").Client, "deaf")
	good.publish("quality/cam1/1", undated)
}

func TestMessagesKeepAConnectionAlive(t *testing.T) {
	t.Parallel()
	g := startBroker(t, newStore(t), broker.Config{})
	busy := connect(t, g.addr, login{id: "busy", keepAlive: 4})
	connect(t, g.addr, login{id: "idle", keepAlive: 4})
	testenv.Eventually(t, "one is dropped", func() bool {
		busy.publish("quality/cam1/1", undated)
		return g.Rejects().Counts[ingest.ReasonConnection] > 0
	})
	require.Contains(t, g.awaitReject(ingest.ReasonConnection, "keep-alive").Client, "idle")
	busy.publish("quality/cam1/1", undated)
}

func TestStopAcknowledgesWhatItStoredAndClosesSilentSockets(t *testing.T) {
	t.Parallel()
	g := startBroker(t, newStore(t), broker.Config{})
	silent := dial(t, g.addr)
	d := connect(t, g.addr, login{id: "nvr"})
	for i := range 100 {
		topic, payload := fleet(i)
		d.send(d.packet(1, i+1, topic, payload))
	}
	g.await("some are stored", func(s ingest.Status) bool { return s.Stored > 0 })
	d.send(d.packet(1, 101, "quality/last/1", undated))
	g.stop()
	d.expectAll(packets.Puback, int(g.Status().Stored))
	_, err := d.in.ReadByte()
	require.Error(t, err, "nothing more is acknowledged")
	silent.expectClosed()
}

func TestStopDoesNotWaitForAStalledRedis(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	g := startBroker(t, s, broker.Config{})
	d := connect(t, g.addr, login{id: "cam1"})
	s.redis.Pause()
	defer s.redis.Resume()
	d.send(d.packet(1, 1, "quality/cam1/1", undated))
	d.expectNothing()
	g.stop()
	_, err := d.in.ReadByte()
	require.Error(t, err)
}

func liveHeap() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// The two tests that weigh the heap are not parallel.

func TestFloodOfBadMessagesCostsNothing(t *testing.T) {
	g := startBroker(t, newStore(t), broker.Config{})
	d := connect(t, g.addr, login{id: "broken"})
	const n = 30_002
	before := liveHeap()
	d.pipeline(n, 1, func(i int) (string, string) {
		if i == 0 || i == n-1 {
			return "quality/cam1/1", undated
		}
		return fmt.Sprintf("quality/cam%d/1", i), fmt.Sprintf(`{"lostRate":"%0300dx"}`, i)
	})
	d.expectAll(packets.Puback, n)
	require.Equal(t, ingest.Status{State: up(1), Stored: 2, Rejected: 30_000}, g.Status())
	require.Less(t, len(g.log.String()), 20<<10)
	require.Less(t, liveHeap()-before, int64(3<<20))
}

func TestMemoryIsBoundedWhileRedisIsAway(t *testing.T) {
	s := newStore(t)
	g := startBroker(t, s, broker.Config{})
	payload := undated + strings.Repeat(" ", decode.MaxMessageSize-len(undated))
	message := (&device{}).packet(1, 1, "quality/cam1/1", payload)
	s.redis.Kill()
	before := liveHeap()
	var devices []*device
	for i := range 40 {
		d := connect(t, g.addr, login{id: fmt.Sprint(i)})
		go func() { _, _ = d.Write(message) }() // a failure shows as a missing acknowledgement
		devices = append(devices, d)
	}
	g.awaitHeldBack()
	require.Less(t, liveHeap()-before, int64(20<<20))

	s.redis.Start()
	for _, d := range devices {
		d.expect(packets.Puback, 1)
	}
	g.awaitStored(40)
}
