package check

import (
	"context"
	"crypto/rand"
	"errors"
	"syscall"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/window"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

func (f *findings) mqtt(ctx context.Context, s *settings.Gateway, config ingest.Config) {
	config.Subscriber.ClientID = "sg-check-" + rand.Text()[:10]
	err := tryIntake(config)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		f.warn("%v; that is fine if the gateway is running", err)
	case err != nil:
		f.fail("%v", err)
	case s.MQTTURL == "":
		f.ok("the built-in broker can listen")
	default:
		f.broker(ctx, probe{config.Subscriber}, config.Decoder.Filter())
	}
}

// tryIntake checks the way in as the gateway does, and releases the addresses again.
func tryIntake(config ingest.Config) error {
	intake, err := ingest.New(noStore{}, config)
	if err != nil || config.Subscriber.URL != "" {
		return err
	}
	stopped, stop := context.WithCancel(context.Background())
	stop()
	return intake.Run(stopped)
}

// noStore keeps a device that connects meanwhile from being acknowledged.
type noStore struct{}

func (noStore) SetIntake(bool)        {}
func (noStore) GiveWay(time.Duration) {}

func (noStore) Add(context.Context, []telemetry.Sample) ([]window.Outcome, error) {
	return nil, errors.ErrUnsupported
}

func (f *findings) broker(ctx context.Context, p probe, filter string) {
	// A session of its own, and not in the gateways' share group, so that it takes nothing from them.
	client, err := p.connect(ctx, true, nil)
	if err != nil {
		f.fail("cannot connect to %s: %v", settings.Redact(p.URL), err)
		return
	}
	granted, err := subscribe(ctx, client, filter)
	client.Disconnect(100)
	switch {
	case err != nil || granted > 2:
		f.fail("the broker refuses a subscription to %s", filter)
		return
	case granted == 0:
		f.fail("the broker grants only QoS 0 (max_qos), so it does not wait for the gateway's acknowledgement")
		return
	}
	f.ok("%s takes a subscription to %s", settings.Redact(p.URL), filter)

	switch kept, err := p.queueLength(ctx); {
	case err != nil || kept == 0:
		f.warn("cannot try the broker's queue, which takes publishing on %s#; see for yourself that it keeps messages while the gateway is away", probeTopic)
	case kept < probeMessages:
		f.fail("the broker kept %d of %d messages for an absent subscriber; raise max_queued_messages (Mosquitto) or max_mqueue_len (EMQX)", kept, probeMessages)
	default:
		f.ok("the broker kept all of %d messages for an absent subscriber", kept)
	}
	f.warn("MQTT does not tell whether the broker's queue outlasts its restart; Mosquitto needs `persistence true`")
}

// probe is a throwaway client of an external broker.
type probe struct{ ingest.SubscriberConfig }

const (
	probeTopic = "streamgauge-check/"
	// probeMessages is twice what Mosquitto and EMQX keep by default.
	probeMessages = 2000
)

func (p probe) connect(ctx context.Context, clean bool, receive paho.MessageHandler) (paho.Client, error) {
	client := paho.NewClient(paho.NewClientOptions().AddBroker(p.URL).SetClientID(p.ClientID).
		SetUsername(p.Username).SetPassword(p.Password).SetTLSConfig(p.TLS).SetProtocolVersion(4).
		SetCleanSession(clean).SetAutoReconnect(false).SetConnectTimeout(5 * time.Second).SetDefaultPublishHandler(receive))
	return client, await(ctx, client.Connect())
}

// queueLength returns how many of probeMessages the broker keeps for a session that is away.
// MQTT has no way to ask for the limit.
func (p probe) queueLength(ctx context.Context) (kept int, err error) {
	topic := probeTopic + p.ClientID
	absent, err := p.connect(ctx, false, nil)
	if err != nil {
		return 0, err
	}
	defer func() {
		// A clean connection under the same id removes the session.
		if client, err := p.connect(context.WithoutCancel(ctx), true, nil); err == nil {
			client.Disconnect(100)
		}
	}()
	_, err = subscribe(ctx, absent, topic)
	if absent.Disconnect(100); err != nil {
		return 0, err
	}
	if err := p.fill(ctx, topic); err != nil {
		return 0, err
	}

	arrived := make(chan struct{}, probeMessages)
	back, err := p.connect(ctx, false, func(paho.Client, paho.Message) { arrived <- struct{}{} })
	if err != nil {
		return 0, err
	}
	defer back.Disconnect(100)
	for ; kept < probeMessages; kept++ {
		select {
		case <-arrived:
		case <-time.After(2 * time.Second):
			return kept, nil
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	return kept, nil
}

func (p probe) fill(ctx context.Context, topic string) error {
	p.ClientID += "p"
	client, err := p.connect(ctx, true, nil)
	if err != nil {
		return err
	}
	defer client.Disconnect(100)
	// Brokers drop a publisher that has too many messages in flight. Waiting for all of those at
	// once would cost a delayed TCP acknowledgement each time.
	const inFlight = 20
	var tokens []paho.Token
	for i := range probeMessages {
		for len(tokens) < min(i+inFlight, probeMessages) {
			tokens = append(tokens, client.Publish(topic, 1, false, "probe"))
		}
		if err := await(ctx, tokens[i]); err != nil {
			return err
		}
	}
	return nil
}

func subscribe(ctx context.Context, client paho.Client, filter string) (grantedQoS byte, err error) {
	token := client.Subscribe(filter, 1, nil).(*paho.SubscribeToken)
	if err := await(ctx, token); err != nil {
		return 0, err
	}
	return token.Result()[filter], nil
}

func await(ctx context.Context, token paho.Token) error {
	select {
	case <-token.Done():
		return token.Error()
	case <-ctx.Done():
		return ctx.Err()
	}
}
