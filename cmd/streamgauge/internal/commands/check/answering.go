package check

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/streamgauge/streamgauge/reporter"
	"github.com/streamgauge/streamgauge/window/outbox"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// probeWait is how long a stream has to answer a probe.
const probeWait = 3 * time.Second

// answeringStream returns the name of the stream that answers on a subject, or none. Unlike JetStream's API, a
// publish crosses a leaf link and an import. The stream refuses the message, as it expects another stream.
func answeringStream(ctx context.Context, conn *nats.Conn, subject, site string) (stream string) {
	ctx, cancel := context.WithTimeout(ctx, probeWait)
	defer cancel()
	inbox := conn.NewInbox()
	answers, err := conn.SubscribeSync(inbox)
	if err != nil {
		return ""
	}
	defer func() { _ = answers.Unsubscribe() }() // It ends with the connection otherwise.
	item := outbox.EventItem(telemetry.NewCheck(site, time.Now().UnixMilli()))
	err = conn.PublishMsg(&nats.Msg{
		Subject: subject, Reply: inbox, Data: item.Body,
		Header: nats.Header{jetstream.MsgIDHeader: {item.ID}, jetstream.ExpectedStreamHeader: {"none-" + item.ID}},
	})
	for err == nil {
		var answer *nats.Msg
		if answer, err = answers.NextMsgWithContext(ctx); err == nil {
			if ack := reporter.ParseStreamAck(answer.Data); ack != nil {
				return ack.Stream
			}
		}
	}
	return ""
}
