package check

import (
	"context"
	"crypto/rand"
	"errors"
	"syscall"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/ingest/subscriber"
)

func (f *findings) mqtt(ctx context.Context, s *settings.Gateway, c settings.Configs) {
	if s.MQTTURL != "" {
		f.broker(ctx, subscriber.Trial{Endpoint: c.Subscriber.Endpoint, ClientID: "sg-check-" + rand.Text()[:10]}, c.Subscriber.Filter)
		return
	}
	switch b, _, err := s.Listen(c.Broker); {
	case errors.Is(err, syscall.EADDRINUSE):
		f.warn("%v; that is fine if the gateway is running", err)
	case err != nil:
		f.fail("%v", err)
	default:
		b.Close()
		f.ok("the built-in broker can listen")
	}
}

func (f *findings) broker(ctx context.Context, trial subscriber.Trial, filter string) {
	if granted, err := trial.Subscribe(ctx, filter); err != nil {
		f.fail("%v", err)
		return
	} else if granted == 0 {
		f.fail("the broker grants only QoS 0 (max_qos), so it does not wait for the gateway's acknowledgement")
		return
	}
	f.ok("%s takes a subscription to %s", trial.Endpoint, filter)

	switch kept, err := trial.QueueLength(ctx); {
	case err != nil || kept == 0:
		f.warn("cannot try the broker's queue, which takes publishing on %s#; see for yourself that it keeps messages while the gateway is away", subscriber.TrialTopic)
	case kept < subscriber.TrialMessages:
		f.fail("the broker kept %d of %d messages for an absent subscriber; raise max_queued_messages (Mosquitto) or max_mqueue_len (EMQX)", kept, subscriber.TrialMessages)
	default:
		f.ok("the broker kept all of %d messages for an absent subscriber", kept)
	}
	f.warn("MQTT does not tell whether the broker's queue outlasts its restart; Mosquitto needs `persistence true`")
}
