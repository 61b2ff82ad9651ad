package ingest_test

import (
	"context"
	"crypto/tls"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/testenv"
)

func TestWrongSettingsAreNamed(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	_, cert := loadTLS(t, testenv.NewCA(t))
	secure := &tls.Config{Certificates: cert}
	type (
		broker     = ingest.BrokerConfig
		subscriber = ingest.SubscriberConfig
	)
	const local, url = "127.0.0.1:0", "tcp://127.0.0.1:1"
	for _, c := range []struct {
		broker     broker
		subscriber subscriber
		want       string
	}{
		{want: "no way in"},
		{broker: broker{Listen: "1883"}, want: `--mqtt-listen "1883"`},
		{broker: broker{Listen: taken.Addr().String()}, want: "already in use"},
		{broker: broker{Listen: ":0"}, want: "--mqtt-allow-anonymous"},
		{broker: broker{Listen: "0.0.0.0:0"}, want: "--mqtt-allow-anonymous"},
		{broker: broker{TLSListen: ":0", TLS: secure}, want: `--mqtt-tls-listen ":0" would let anyone`},
		{broker: broker{TLSListen: local}, want: "--mqtt-tls-cert"},
		{broker: broker{Listen: local, TLS: secure}, want: "need --mqtt-tls-listen"},
		{broker: broker{Listen: local, MaxConnections: -1}, want: "--mqtt-max-connections -1"},
		{broker: broker{Listen: local, CredentialsFile: "missing"}, want: "--mqtt-credentials: open missing"},
		{broker: broker{Listen: local, CredentialsFile: "x", AllowAnonymous: true}, want: "one or the other"},
		{broker: broker{Listen: local}, subscriber: subscriber{Password: password}, want: "need --mqtt-url"},
		{broker: broker{Listen: local}, subscriber: subscriber{ShareGroup: "g"}, want: "--mqtt-share needs"},
		{broker: broker{CredentialsFile: "x"}, subscriber: subscriber{URL: url}, want: "--mqtt-credentials is for"},
		{subscriber: subscriber{URL: "broker:1883"}, want: `--mqtt-url "broker:1883"`},
		{subscriber: subscriber{URL: "http://me:" + password + "@broker"}, want: `"http://…@broker"`},
		{subscriber: subscriber{URL: "me:" + password + "@broker"}, want: `"…@broker"`},
		{subscriber: subscriber{URL: "tcp://me:" + password + "%@broker"}, want: "percent-escape"},
		{subscriber: subscriber{URL: "tcp://me:12/" + password + "@broker"}, want: "percent-escape"},
		{subscriber: subscriber{URL: url, TLS: secure}, want: "not encrypted"},
		{subscriber: subscriber{URL: url, Password: password}, want: "needs --mqtt-username"},
		{subscriber: subscriber{URL: url, ShareGroup: "a/b"}, want: `--mqtt-share "a/b"`},
	} {
		c.subscriber.ClientID = "gateway"
		_, err := ingest.New(&store{}, ingest.Config{Decoder: newDecoder(t, ""), Broker: c.broker, Subscriber: c.subscriber})
		require.ErrorContains(t, err, c.want)
		require.NotContains(t, err.Error(), password)
	}
}

func TestListeningBeyondLoopbackWithAGuardOrOnRequest(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	pool, cert := loadTLS(t, testenv.NewCA(t))
	stopped, cancel := context.WithCancel(t.Context())
	cancel()
	for _, cfg := range []ingest.BrokerConfig{
		{Listen: ":0", AllowAnonymous: true},
		{Listen: ":0", CredentialsFile: credentialsFile(t)},
		{TLSListen: ":0", TLS: &tls.Config{Certificates: cert, ClientCAs: pool}},
	} {
		in, err := ingest.New(s, ingest.Config{Decoder: newDecoder(t, ""), Broker: cfg})
		require.NoError(t, err)
		require.NoError(t, in.Run(stopped))
	}
}
