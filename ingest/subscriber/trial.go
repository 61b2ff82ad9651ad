package subscriber

import (
	"context"
	"fmt"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"

	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/ingest/endpoint"
)

// Trial tries a broker by the subscriber's own way in. It needs a client id of its own, which also names
// its share group, so that it takes nothing from a running gateway.
type Trial struct {
	Endpoint endpoint.Endpoint
	ClientID string
	Shared   bool
}

const (
	// TrialTopic starts the topic that QueueLength publishes on.
	TrialTopic = "streamgauge-check/"
	// TrialMessages is twice what Mosquitto and EMQX keep by default.
	TrialMessages = 2000
)

// trialPatience is how long a trial waits for a message.
const trialPatience = 2 * time.Second

// trialClient is logged in until Disconnect.
type trialClient struct {
	paho.Client
	conn *conn
}

func (t Trial) connect(ctx context.Context, clean bool, receive paho.MessageHandler) (trialClient, error) {
	c, options, err := dial(ctx, t.Endpoint, t.ClientID)
	if err == nil {
		client := paho.NewClient(options.SetCleanSession(clean).SetDefaultPublishHandler(receive))
		if _, err = c.logIn(ctx, client); err == nil {
			go c.ping(c.ctx)
			return trialClient{client, c}, nil
		}
		c.Close()
	}
	return trialClient{}, fmt.Errorf("cannot connect to %s: %w", t.Endpoint, err)
}

// Subscription is what came of a trial's.
type Subscription struct {
	Granted byte
	// Heard is set if a live message came within two seconds.
	Heard bool
}

// Subscribe subscribes as a gateway does, and listens.
func (t Trial) Subscribe(ctx context.Context, filter string) (Subscription, error) {
	return t.listen(ctx, filter, func(paho.Client) {})
}

// Delivers reports whether the broker sends a subscriber what is published on a topic of the trial's own.
func (t Trial) Delivers(ctx context.Context) bool {
	topic := TrialTopic + t.ClientID
	s, _ := t.listen(ctx, topic, func(client paho.Client) { client.Publish(topic, 1, false, "trial") })
	return s.Heard
}

func (t Trial) listen(ctx context.Context, filter string, subscribed func(paho.Client)) (s Subscription, err error) {
	heard := wake.New()
	client, err := t.connect(ctx, true, func(_ paho.Client, m paho.Message) {
		if !m.Retained() {
			heard.Notify()
		}
	})
	if err != nil {
		return s, err
	}
	defer client.Disconnect(100)
	if t.Shared {
		filter = shared(t.ClientID, filter)
	}
	if s.Granted, err = (&subscription{filter: filter, qos: subscriptionQoS}).subscribe(ctx, client.conn, client); err == nil {
		subscribed(client)
		s.Heard = wake.Sleep(heard, trialPatience)
	}
	return s, err
}

// QueueLength returns how many of TrialMessages the broker keeps for a session that is away.
// MQTT has no way to ask for the limit.
func (t Trial) QueueLength(ctx context.Context) (kept int, err error) {
	topic := TrialTopic + t.ClientID
	absent, err := t.connect(ctx, false, nil)
	if err != nil {
		return 0, err
	}
	defer func() {
		// A clean connection under the same id removes the session.
		if client, err := t.connect(context.WithoutCancel(ctx), true, nil); err == nil {
			client.Disconnect(100)
		}
	}()
	_, err = absent.conn.subscribe(ctx, absent, topic, 1)
	if absent.Disconnect(100); err != nil {
		return 0, err
	}
	if err := t.fill(ctx, topic); err != nil {
		return 0, err
	}

	arrived := make(chan struct{}, TrialMessages)
	back, err := t.connect(ctx, false, func(paho.Client, paho.Message) { arrived <- struct{}{} })
	if err != nil {
		return 0, err
	}
	defer back.Disconnect(100)
	for ; kept < TrialMessages; kept++ {
		select {
		case <-arrived:
		case <-time.After(trialPatience):
			return kept, nil
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	return kept, nil
}

func (t Trial) fill(ctx context.Context, topic string) error {
	t.ClientID += "p"
	client, err := t.connect(ctx, true, nil)
	if err != nil {
		return err
	}
	defer client.Disconnect(100)
	// Brokers drop a publisher that has too many messages in flight. Waiting for all of those at
	// once would cost a delayed TCP acknowledgement each time.
	const inFlight = 20
	var tokens []paho.Token
	for i := range TrialMessages {
		for len(tokens) < min(i+inFlight, TrialMessages) {
			tokens = append(tokens, client.Publish(topic, 1, false, "trial"))
		}
		if err := await(ctx, tokens[i]); err != nil {
			return err
		}
	}
	return nil
}
