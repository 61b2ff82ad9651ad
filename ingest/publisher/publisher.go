// Package publisher sends samples to an MQTT broker as a device does.
package publisher

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/cenkalti/backoff/v5"
	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/ingest/endpoint"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Publisher empties a feed into a broker. Each sample is sent until it is acknowledged.
type Publisher struct {
	Broker endpoint.Endpoint
	// Prefix comes before the ids in each topic.
	Prefix string
	// UnitOf gives a stream's unitId.
	UnitOf func(telemetry.Stream) string
	Log    zerolog.Logger

	unacknowledged []message
}

type message struct {
	topic   string
	payload []byte
	token   paho.Token
	sent    time.Time
}

const (
	// mostInFlight is several seconds of a large site, so that the broker never has to hurry.
	mostInFlight = 10_000
	timeout      = 30 * time.Second
)

// Run publishes until ctx ends, and then waits a moment for what is in flight.
func (p *Publisher) Run(ctx context.Context, feed *ingest.Feed) {
	retry := backoff.ExponentialBackOff{InitialInterval: time.Second, RandomizationFactor: 0.3, Multiplier: 2, MaxInterval: 15 * time.Second}
	for failing := false; ; {
		client := paho.NewClient(p.options(ctx))
		connected := client.Connect()
		connected.Wait()
		err := connected.Error()
		if err == nil {
			p.Log.Info().Stringer("broker", p.Broker).Msg("publishing")
			retry.Reset()
			failing, err = false, p.publish(ctx, client, feed)
			client.Disconnect(uint(time.Second.Milliseconds()))
		}
		if ctx.Err() == nil && !failing {
			p.Log.Warn().Err(err).Stringer("broker", p.Broker).Msg("cannot publish; retrying")
		}
		if failing = true; wake.Sleep(ctx.Done(), retry.NextBackOff()) {
			return
		}
	}
}

func (p *Publisher) options(ctx context.Context) *paho.ClientOptions {
	return paho.NewClientOptions().AddBroker(p.Broker.String()).SetClientID("sg-probe-" + rand.Text()[:12]).
		SetUsername(p.Broker.Username).SetPassword(p.Broker.Password.Get()).SetProtocolVersion(4).SetAutoReconnect(false).
		SetConnectTimeout(timeout / 6).SetWriteTimeout(timeout).
		SetCustomOpenConnectionFn(func(*url.URL, paho.ClientOptions) (net.Conn, error) {
			return endpoint.Dialer{Timeout: timeout / 6}.Dial(ctx, p.Broker)
		})
}

func (p *Publisher) publish(ctx context.Context, client paho.Client, feed *ingest.Feed) error {
	for sent := 0; ctx.Err() == nil; {
		for ; sent < len(p.unacknowledged); sent++ {
			m := &p.unacknowledged[sent]
			m.token, m.sent = client.Publish(m.topic, 1, false, m.payload), time.Now()
		}
		for ; sent > 0 && (sent >= mostInFlight || p.unacknowledged[0].settled()); sent-- {
			oldest := p.unacknowledged[0]
			if !wake.Sleep(oldest.token.Done(), max(time.Until(oldest.sent.Add(timeout)), time.Millisecond)) {
				return errors.New("the broker does not acknowledge")
			} else if err := oldest.token.Error(); err != nil {
				return err
			}
			p.unacknowledged = p.unacknowledged[1:]
		}
		for _, s := range feed.Take(ctx) {
			p.unacknowledged = append(p.unacknowledged, p.encode(s))
		}
	}
	return ctx.Err()
}

// settled reports whether there is no reason to wait for it any longer.
func (m *message) settled() bool {
	select {
	case <-m.token.Done():
		return true
	default:
		return time.Since(m.sent) > timeout
	}
}

func (p *Publisher) encode(s telemetry.Sample) message {
	fields := struct {
		telemetry.Stream
		UnitID    string  `json:"unitId,omitempty"`
		Timestamp int64   `json:"timestamp"`
		LostRate  float64 `json:"lostRate"`
		*telemetry.Packets
	}{Stream: s.Stream, UnitID: p.UnitOf(s.Stream), Timestamp: s.Timestamp, LostRate: s.LostRate}
	if s.Counts != nil {
		fields.Packets = &s.Counts.Packets
	}
	// Both hold only text and finite numbers.
	m := message{topic: p.Prefix}
	m.payload, _ = json.Marshal(fields)
	if extras := map[string]float64{}; s.Extras != nil {
		for _, extra := range s.Extras {
			extras[extra.Name] = extra.Value
		}
		more, _ := json.Marshal(extras)
		m.payload = append(append(m.payload[:len(m.payload)-1], ','), more[1:]...)
	}
	// Ids that a topic cannot hold are only in the payload.
	if ids := s.DeviceNum + s.ChannelNum; !strings.ContainsAny(ids, "/+#") && !strings.ContainsFunc(ids, func(r rune) bool { return !unicode.IsPrint(r) }) {
		m.topic += "/" + s.DeviceNum + "/" + s.ChannelNum
	}
	return m
}
