package ingest_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mochi-mqtt/server/v2/packets"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/ingest/broker"
)

// recorder is a live message of many channels, which is too long to be a small packet.
func recorder(channels int) string {
	var b strings.Builder
	for i := range channels {
		fmt.Fprintf(&b, `{"channelNum":%d,"lostRate":1,"padding":"%0300d"}`, i, 0)
	}
	return b.String()
}

func buffer(from, n int) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(dated(from + i))
	}
	return b.String()
}

// No window closes here, so the uploads stall for good once they have had their share of Redis.
func TestBuffersLeaveLiveSamplesTheirTurnAndTheirRoom(t *testing.T) {
	t.Parallel()
	for name, perMessage := range map[string]int{"batches": 600, "single samples": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStore(t)
			rdb := s.redis.Client(t)
			require.NoError(t, rdb.ConfigSet(t.Context(), "maxmemory", strconv.Itoa(12<<20)).Err())
			require.NoError(t, s.Open(t.Context()))
			g := startBroker(t, s, broker.Config{})
			const uploaders, samples = 20, 21_600
			for i := range uploaders {
				connect(t, g.addr, login{id: fmt.Sprint(i)}).pipeline(samples/perMessage, 1, func(m int) (string, string) {
					return fmt.Sprintf("quality/cam%d/1", i), buffer(m*perMessage, perMessage)
				})
			}
			g.await("the uploads have had their share", func(s ingest.Status) bool { return s.BacklogWaits })
			before := g.Status().Stored
			live := connect(t, g.addr, login{id: "nvr"})
			for range 5 {
				live.publish("quality/nvr", recorder(64))
				live.publish("quality/gate/1", undated)
			}
			require.EqualValues(t, 5*65, g.Status().Stored-before)
			require.NoError(t, g.Status().HeldBack)
		})
	}
}

func TestBacklogKeepsItsSendersOrderAndGetsThrough(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	g := startBroker(t, s, broker.Config{})
	d := connect(t, g.addr, login{id: "cam1"})
	d.pipeline(60, 1, func(i int) (string, string) {
		return "quality/cam1/1", []string{buffer(i*600, 600), undated, dated(i * 600)}[i%3]
	})
	d.expectAll(packets.Puback, 60)
	g.awaitStored(20 * 602)
}

func TestSlowUploadsHoldUpNobodyAndFinish(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	g := startBroker(t, s, broker.Config{})
	padded := func(payload string) string { return payload + strings.Repeat(" ", 950_000-len(payload)) }
	var slow []*device
	message := (&device{}).packet(1, 1, "quality/slow/1", padded(undated))
	for i := range 20 {
		slow = append(slow, connect(t, g.addr, login{id: fmt.Sprint(i)}))
		slow[i].send(message[:40_000])
	}
	prompt := connect(t, g.addr, login{id: "nvr"})
	prompt.publish("quality/nvr", recorder(64))
	prompt.publish("quality/nvr/1", padded(undated))
	prompt.publish("quality/nvr/1", padded(buffer(0, 600)))
	for part := range slices.Chunk(message[40_000:], 300_000) {
		for _, d := range slow {
			d.send(part)
		}
	}
	for _, d := range slow {
		d.expect(packets.Puback, 1)
	}
	require.Equal(t, ingest.Status{State: up(21), Stored: 64 + 1 + 600 + 20}, g.Status())
}
