package rig

import (
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/streamgauge/streamgauge/deploy"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/night"
)

// Centre is a `streamgauge centre` with addresses and a data folder of its own.
type Centre struct {
	daemon
	NATSAddr, WebSocketAddr string

	binary string
}

// NewCentre prepares a centre. Its Start waits for /readyz.
func NewCentre(t testenv.TB, binary string, args ...string) *Centre {
	t.Helper()
	c := &Centre{binary: binary, NATSAddr: testenv.FreeAddr(t), WebSocketAddr: testenv.FreeAddr(t)}
	c.prepare(t, binary, "centre", args)
	c.Env = append(c.Env, "STREAMGAUGE_NATS_LISTEN="+c.NATSAddr, "STREAMGAUGE_NATS_WS_LISTEN="+c.WebSocketAddr)
	return c
}

// URL is that of its API.
func (c *Centre) URL() string { return "http://" + c.HTTPAddr }

// NATSURL is that of its own NATS.
func (c *Centre) NATSURL() string { return "nats://" + c.NATSAddr }

// Command runs the binary with the centre's variables, and returns its output.
func (c *Centre) Command(args ...string) []byte {
	c.t.Helper()
	command := exec.Command(c.binary, args...)
	command.Env = append(os.Environ(), c.Env...)
	out, err := command.Output()
	testenv.Must(c.t, err)
	return out
}

// AddSite returns a new site's password.
func (c *Centre) AddSite(name string) string {
	c.t.Helper()
	_, password, _ := strings.Cut(string(c.Command(append(slices.Clone(c.Args), "site", "add", name)...)), "nats-password: ")
	return strings.TrimSpace(password)
}

// FillStream puts messages in the stream of a centre that has stopped, through a server that does not sync each.
// That server must be stopped before the centre starts.
func FillStream(t testenv.TB, c *Centre, messages iter.Seq[night.Message]) *testenv.NATS {
	t.Helper()
	nats := testenv.StartNATS(t, testenv.NATSOptions{JetStream: true, Configure: func(o *server.Options) { o.StoreDir = filepath.Join(c.DataDir, "centre", "nats") }})
	conn := nats.Connect(t)
	defer conn.Close()
	Publish(t, conn, messages)
	return nats
}

// Publish sends messages to a stream, a few thousand ahead of its answers.
func Publish(t testenv.TB, conn *nats.Conn, messages iter.Seq[night.Message]) {
	t.Helper()
	js, subjects, sent := JetStream(t, conn), deploy.JetStream().Subjects, 0
	for m := range messages {
		_, err := js.PublishAsync(m.Subject(subjects[0], subjects[1]), m.Body)
		testenv.Must(t, err)
		if sent++; sent%3000 == 0 {
			<-js.PublishAsyncComplete()
		}
	}
	<-js.PublishAsyncComplete()
}
