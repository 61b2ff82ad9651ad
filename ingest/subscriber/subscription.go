package subscriber

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/google/renameio/v2"
)

// subscriptionQoS lets each message keep the QoS that its device chose.
const subscriptionQoS = 2

// subscription makes ours the only one in the broker's session. An old one would fill the broker's
// queue with messages to reject or, where the two overlap, could deliver a message twice.
type subscription struct {
	filter string
	stale  []string // filters of earlier runs that the session may still hold
	file   string
	// qos is what to ask for.
	qos byte
}

func shared(group, filter string) string {
	if group == "" {
		return filter
	}
	return "$share/" + group + "/" + filter
}

func newSubscription(filter, file string) (*subscription, error) {
	s := &subscription{filter: filter, file: file, qos: subscriptionQoS}
	text, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(text, &s.stale)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the list of MQTT subscriptions %s: %w", file, err)
	}
	if i := slices.Index(s.stale, filter); i >= 0 {
		s.stale = slices.Delete(s.stale, i, i+1)
		return s, nil
	}
	return s, s.save()
}

func (s *subscription) save() error {
	text, err := json.Marshal(append([]string{s.filter}, s.stale...))
	if err == nil {
		err = renameio.WriteFile(s.file, text, 0o600)
	}
	if err != nil {
		return fmt.Errorf("write the list of MQTT subscriptions %s: %w", s.file, err)
	}
	return nil
}

// apply subscribes, and only then removes old subscriptions, so that no message falls between them.
// The warning names a fault that leaves the subscription working.
func (s *subscription) apply(ctx context.Context, c *conn, client paho.Client) (warning string, err error) {
	if granted, err := s.subscribe(ctx, c, client); err != nil {
		return "", err
	} else if granted == 0 {
		warning = "the broker grants only QoS 0, so it keeps no samples while the gateway is away"
	}
	if len(s.stale) > 0 {
		if err := c.awaitAnswer(ctx, client.Unsubscribe(s.stale...)); err != nil {
			return "", fmt.Errorf("unsubscribe from %q: %w", s.stale, err)
		}
		s.stale = nil
		if err := s.save(); err != nil {
			warning = err.Error()
		}
	}
	return warning, nil
}

// subscribe returns the QoS that the broker grants. AWS IoT Core does not answer a SUBSCRIBE for QoS 2.
func (s *subscription) subscribe(ctx context.Context, c *conn, client paho.Client) (granted byte, err error) {
	if granted, err = c.subscribe(ctx, client, s.filter, s.qos); errors.Is(err, errUnanswered) && s.qos > 1 {
		if granted, err = c.subscribe(ctx, client, s.filter, 1); err == nil {
			s.qos = 1
		}
	}
	return granted, err
}

// subscribe asks once. paho takes a refusal for a success.
func (c *conn) subscribe(ctx context.Context, client paho.Client, filter string, qos byte) (granted byte, err error) {
	token := client.Subscribe(filter, qos, nil).(*paho.SubscribeToken)
	if err := c.awaitAnswer(ctx, token); err != nil {
		return 0, fmt.Errorf("subscribe to %q: %w", filter, err)
	}
	for _, granted = range token.Result() { // paho's key for it lacks any $share/GROUP/
		if granted > subscriptionQoS {
			return 0, fmt.Errorf("the broker refused the subscription to %q; check its access rules", filter)
		}
	}
	return granted, nil
}
