package rig

import (
	"iter"
	"path/filepath"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/streamgauge/streamgauge/deploy"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/night"
)

// Centre is a `streamgauge centre` with addresses and a data folder of its own.
type Centre struct {
	daemon
	NATSAddr, WebSocketAddr string
}

// NewCentre prepares a centre. Its Start waits for /readyz.
func NewCentre(t testenv.TB, binary string, args ...string) *Centre {
	t.Helper()
	c := &Centre{NATSAddr: testenv.FreeAddr(t), WebSocketAddr: testenv.FreeAddr(t)}
	c.prepare(t, binary, "centre", args)
	c.Env = append(c.Env, "STREAMGAUGE_NATS_LISTEN="+c.NATSAddr, "STREAMGAUGE_NATS_WS_LISTEN="+c.WebSocketAddr)
	return c
}

// URL is that of its API.
func (c *Centre) URL() string { return "http://" + c.HTTPAddr }

// NATSURL is that of its own NATS.
func (c *Centre) NATSURL() string { return "nats://" + c.NATSAddr }

// FillStream puts messages in the stream of a centre that has stopped, through a server that does not sync each.
// That server must be stopped before the centre starts.
func FillStream(t testenv.TB, c *Centre, messages iter.Seq[night.Message]) *testenv.NATS {
	t.Helper()
	nats := testenv.StartNATS(t, testenv.NATSOptions{JetStream: true, Configure: func(o *server.Options) { o.StoreDir = filepath.Join(c.DataDir, "centre", "nats") }})
	conn := nats.Connect(t)
	defer conn.Close()
	js, subjects, sent := JetStream(t, conn), deploy.JetStream().Subjects, 0
	for m := range messages {
		_, err := js.PublishAsync(m.Subject(subjects[0], subjects[1]), m.Body)
		testenv.Must(t, err)
		if sent++; sent%3000 == 0 {
			<-js.PublishAsyncComplete()
		}
	}
	<-js.PublishAsyncComplete()
	return nats
}
