package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/centreserver"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/commands/version"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/reporter/centre/notify"
)

// startCentre runs the real one, with a webhook, until stop is called. That is needed after an error too.
func (d *demo) startCentre(ctx context.Context, dir string) (stop func(), err error) {
	running, cancel := context.WithCancel(context.Background())
	var parts sync.WaitGroup
	stop = func() { cancel(); parts.Wait() }

	s, badDefaults := settings.Defaults[settings.Centre]()
	webhook, err := net.Listen("tcp", "127.0.0.1:0")
	if err = errors.Join(badDefaults, err); err != nil {
		return stop, err
	}
	context.AfterFunc(running, func() { webhook.Close() })
	d.notified = make(chan string, 100)
	parts.Go(func() { _ = http.Serve(webhook, http.HandlerFunc(d.takeNotification)) }) // It ends with its listener.

	s.DataDir, s.Notify = dir, append(d.Notify, "http://"+webhook.Addr().String())
	s.NATSListen, s.NATSWSListen, s.HTTPListen = "127.0.0.1:0", "127.0.0.1:0", "127.0.0.1:0"
	if d.centre, err = centreserver.New(&s, version.String(), zerolog.Nop()); err != nil {
		return stop, err
	}
	parts.Go(func() { _ = d.centre.Run(running) }) // Only HTTP can fail it, and the final count then does.
	for began := time.Now(); d.centre.State().StreamProblem != nil; {
		if wake.Sleep(ctx.Done(), 10*time.Millisecond) || time.Since(began) > time.Minute {
			return stop, fmt.Errorf("the centre did not start: %w", errors.Join(ctx.Err(), d.centre.NATS.Problem(), d.centre.State().StreamProblem))
		}
	}
	if _, err = d.centre.JetStream.Conn().Subscribe(s.NATSSubject, d.see); err == nil && d.KeepRunning {
		if err = d.loadNight(ctx); err == nil {
			parts.Go(func() { d.continueNight(running, s.NATS) })
		}
	}
	return stop, err
}

func (d *demo) see(m *nats.Msg) {
	if bytes.Contains(m.Data, []byte(probedPrefix)) {
		d.probed.Receive(m.Header.Get(jetstream.MsgIDHeader), m.Data)
	} else if bytes.Contains(m.Data, []byte(`"site":"`+site+`"`)) {
		d.seen.Receive(m.Header.Get(jetstream.MsgIDHeader), m.Data)
	}
}

func (d *demo) takeNotification(w http.ResponseWriter, r *http.Request) {
	var m notify.Message
	if json.NewDecoder(r.Body).Decode(&m) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	select {
	case d.notified <- strings.ReplaceAll(strings.TrimSuffix(m.Text, "\n"+m.Link), "\n", "\n"+strings.Repeat(" ", 23)):
	default: // The centre tries again.
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}
