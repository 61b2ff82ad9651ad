package rig

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/streamgauge/streamgauge/deploy"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/fleet"
)

// Subject is the default subject of results.
const Subject = "quality.results"

// StartRedis starts a Redis from deploy/redis.conf.
func StartRedis(t testenv.TB, args ...string) *testenv.Redis {
	t.Helper()
	return testenv.StartRedisWithConfig(t, Root(t, "deploy/redis.conf"), args...)
}

// StartMosquitto starts a Mosquitto from deploy/mosquitto.conf.
func StartMosquitto(t testenv.TB) *testenv.Mosquitto {
	t.Helper()
	conf, err := os.ReadFile(Root(t, "deploy/mosquitto.conf"))
	testenv.Must(t, err)
	return testenv.StartMosquitto(t, string(conf))
}

// StartNATS starts a server from deploy/nats-server.conf, with the stream in deploy/nats-stream.json.
func StartNATS(t testenv.TB) *testenv.NATS {
	t.Helper()
	server := testenv.StartNATS(t, testenv.NATSOptions{ConfigFile: Root(t, "deploy/nats-server.conf")})
	_, err := JetStream(t, server.Connect(t)).CreateStream(context.Background(), deploy.JetStream())
	testenv.Must(t, err)
	return server
}

// Users gives a server the login gateway:secret, with some permissions or all. Whoever has no login may do anything.
func Users(gatewayMay *server.Permissions) func(*server.Options) {
	return func(o *server.Options) {
		o.Users = []*server.User{{Username: "gateway", Password: "secret", Permissions: gatewayMay}, {Username: "centre"}}
		o.NoAuthUser = "centre"
	}
}

// SecureNATSConfig writes deploy/nats-server.conf with its TLS and logins turned on, and returns its path.
func SecureNATSConfig(t testenv.TB, ca *testenv.CA) string {
	t.Helper()
	text, err := os.ReadFile(Root(t, "deploy/nats-server.conf"))
	testenv.Must(t, err)
	cert, path := ca.Issue(t, "centre"), filepath.Join(t.TempDir(), "nats-server.conf")
	edit := strings.NewReplacer("#> ", "", "/etc/nats/cert.pem", cert.CertFile, "/etc/nats/key.pem", cert.KeyFile)
	testenv.Must(t, os.WriteFile(path, []byte(edit.Replace(string(text))), 0o600))
	return path
}

// The logins in that file, as they go in a URL.
const GatewayLogin, CentreLogin = "gateway:CHANGE-ME", "centre:CHANGE-ME-TOO"

// JetStream returns the JetStream API of a connection.
func JetStream(t testenv.TB, conn *nats.Conn) jetstream.JetStream {
	t.Helper()
	js, err := jetstream.New(conn)
	testenv.Must(t, err)
	return js
}

// StoredResults counts the results in a stream, without its events.
func StoredResults(t testenv.TB, stream jetstream.Stream) int {
	t.Helper()
	info, err := stream.Info(context.Background(), jetstream.WithSubjectFilter(Subject))
	testenv.Must(t, err)
	return int(info.State.Subjects[Subject])
}

// Subscribe gives a centre every result that a plain subscriber gets, and answers each if asked to.
func Subscribe(t testenv.TB, conn *nats.Conn, centre *fleet.Centre, answer bool) *nats.Subscription {
	t.Helper()
	subscription, err := conn.Subscribe(Subject, func(m *nats.Msg) {
		if centre.Receive(m.Header.Get(jetstream.MsgIDHeader), m.Data); answer {
			_ = m.Respond(nil) // If the answer is lost, the result comes again.
		}
	})
	testenv.Must(t, err)
	testenv.Must(t, subscription.SetPendingLimits(-1, -1))
	testenv.Must(t, conn.FlushTimeout(testenv.Patience))
	return subscription
}

// JetStreamReader gives a centre what a stream has stored, however often its servers restart.
type JetStreamReader struct {
	JS     jetstream.JetStream
	Name   string
	Centre *fleet.Centre
	last   uint64
}

// CatchUp reads all that is new.
func (r *JetStreamReader) CatchUp() error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	consumer, err := r.JS.CreateConsumer(ctx, r.Name, jetstream.ConsumerConfig{
		FilterSubject: Subject, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: r.last + 1,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: 5 * time.Second,
	})
	if err != nil {
		return err
	}
	for left := consumer.CachedInfo().NumPending; left > 0; {
		batch, err := consumer.Fetch(int(min(left, 5000)), jetstream.FetchMaxWait(5*time.Second))
		if err != nil {
			return err
		}
		before := left
		for m := range batch.Messages() {
			meta, err := m.Metadata()
			if err != nil {
				return err
			}
			r.Centre.Receive(m.Headers().Get(jetstream.MsgIDHeader), m.Data())
			r.last, left = meta.Sequence.Stream, left-1
		}
		if left == before || batch.Error() != nil {
			return errors.Join(errors.New("the stream stopped short"), batch.Error())
		}
	}
	return nil
}
