package check

import (
	"context"
	"crypto/rand"
	"errors"
	"syscall"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/health"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/ingest/subscriber"
)

func (list *checklist) mqtt(ctx context.Context, c *Cmd, configs settings.Configs) {
	if c.MQTTURL != "" {
		trial := subscriber.Trial{Endpoint: configs.Subscriber.Endpoint, ClientID: "sg-check-" + rand.Text()[:10], Shared: c.MQTTShare != ""}
		list.broker(ctx, trial, configs.Subscriber.Filter)
		return
	}
	switch b, urls, err := c.Listen(nil, configs.Broker); {
	case errors.Is(err, syscall.EADDRINUSE):
		list.warn("%v; that is fine if the gateway is running", err)
	case err != nil:
		list.fail("%v", err)
	case len(urls) == 0:
		list.ok("the built-in broker is off")
	default:
		b.Close()
		list.ok("the built-in broker can listen")
	}
}

func (list *checklist) broker(ctx context.Context, trial subscriber.Trial, filter string) {
	subscription, err := trial.Subscribe(ctx, filter)
	switch plain := (subscriber.Trial{Endpoint: trial.Endpoint, ClientID: trial.ClientID}); {
	case err != nil && trial.Shared:
		list.fail("%v; --mqtt-share needs a broker that has $share", err)
		return
	case err != nil:
		list.fail("%v", err)
		return
	case subscription.Granted == 0:
		list.fail("the broker grants only QoS 0 (max_qos), so it does not wait for the gateway's acknowledgement")
		return
	case trial.Shared && !subscription.Heard && !trial.Delivers(ctx) && plain.Delivers(ctx):
		list.fail("the broker grants a $share subscription but delivers nothing to it; leave out --mqtt-share")
		return
	}
	list.ok("%s takes a subscription to %s, at QoS %d", trial.Endpoint, filter, subscription.Granted)
	if !subscription.Heard {
		list.warn("no message came on it within 2 s. %s", health.UnheardAdvice)
	}

	switch kept, err := trial.QueueLength(ctx); {
	case err != nil || kept == 0:
		list.warn("cannot try the broker's queue, which takes publishing on %s#; see for yourself that it keeps messages while the gateway is away", subscriber.TrialTopic)
	case kept < subscriber.TrialMessages:
		list.fail("the broker kept %d of %d messages for an absent subscriber; raise max_queued_messages (Mosquitto) or max_mqueue_len (EMQX)", kept, subscriber.TrialMessages)
	default:
		list.ok("the broker kept all of %d messages for an absent subscriber", kept)
	}
	list.warn("MQTT does not tell whether the broker's queue outlasts its restart; Mosquitto needs `persistence true`")
}
