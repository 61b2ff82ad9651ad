package ingest_test

import (
	"context"
	"testing"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/ingest/broker"
	"github.com/streamgauge/streamgauge/testenv"
)

// mailbox is a source that is not MQTT.
type mailbox struct {
	messages chan ingest.Message
	acks     chan ingest.Ack
}

func (m mailbox) State() ingest.State { return up(0) }

func (m mailbox) Run(ctx context.Context, sink *ingest.Sink) {
	from := &ingest.Sender{Name: "mailbox", Acknowledge: func(verdicts []ingest.Verdict) {
		for _, v := range verdicts {
			m.acks <- v.Ack
		}
	}}
	for sink.StateChanged(); ; {
		select {
		case <-ctx.Done():
			return
		case message := <-m.messages:
			message.From = from
			_ = sink.Put(ctx, &message, 0) // A failure shows as a missing acknowledgement.
		}
	}
}

func TestSeveralSourcesShareOnePipeline(t *testing.T) {
	t.Parallel()
	m, s, g := testenv.StartMosquitto(t), newStore(t), &gateway{t: t}
	own := mailbox{make(chan ingest.Message), make(chan ingest.Ack, 2)}
	g.start(s, "", g.listen(broker.Config{}), g.subscribe(subscriberAt(t, m.URL())), own).awaitUp()
	testenv.Eventually(t, "the store knows that all are up", s.up.Load)

	s.redis.Kill()
	d := connect(t, g.addr, login{id: "cam1"})
	d.send(d.packet(1, 1, "quality/cam1/1", dated(0)))
	publish(t, m.Addr, "quality/cam1/1", dated(1))
	own.messages <- ingest.Message{Topic: "quality/cam1/1", Payload: []byte(dated(0) + dated(2)), Ack: 7}
	own.messages <- ingest.Message{Topic: "quality/cam1/1", Payload: []byte("junk"), Ack: 8}
	g.awaitHeldBack()
	d.expectNothing()
	require.Empty(t, own.acks)

	s.redis.Start()
	d.expect(packets.Puback, 1)
	require.Equal(t, []ingest.Ack{7, 8}, []ingest.Ack{<-own.acks, <-own.acks})
	g.awaitStored(3)
	require.Equal(t, ingest.Status{State: up(2), Stored: 3, Duplicate: 1, Rejected: 1}, g.Status())
	require.Equal(t, "mailbox", g.awaitReject("malformed", "").Client)

	// One source that is down shows, and stops no other.
	m.Stop()
	g.awaitProblem(m.URL())
	require.False(t, g.Status().Up)
	require.False(t, s.up.Load())
	d.publish("quality/cam1/1", dated(3))
	g.awaitStored(4)
}

func TestStoreIsToldWhenIntakeIsBehind(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	g := startBroker(t, s, broker.Config{})
	testenv.Eventually(t, "a slow commit makes closing give way", func() bool {
		s.redis.Pause()
		time.AfterFunc(200*time.Millisecond, s.redis.Resume)
		// The second message waits behind the first one's commit.
		d := connect(t, g.addr, login{id: "cam1"})
		d.send(d.packet(1, 1, "quality/cam1/1", undated))
		time.Sleep(20 * time.Millisecond)
		d.send(d.packet(1, 2, "quality/cam1/1", undated))
		d.expectAll(packets.Puback, 2)
		return s.gaveWay.Load()
	})
}
