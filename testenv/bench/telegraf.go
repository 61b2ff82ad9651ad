package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

// peer runs a load through Mosquitto and Telegraf. Telegraf puts a sample that comes in the grace
// period into the next window, so it is held only to the total: that it has counted every sample
// within maxLag of the last.
func (b *bench) peer(t testenv.TB, l load) (o outcome) {
	alone(t, func(t testenv.TB) {
		server, broker := testenv.StartNATS(t, testenv.NATSOptions{}), rig.StartMosquitto(t)
		var counted atomic.Int64
		conn := server.Connect(t)
		subscription, err := conn.Subscribe(rig.Subject, func(m *nats.Msg) {
			var result struct {
				Fields struct {
					Count int64 `json:"lostRate_count"`
				}
			}
			if json.Unmarshal(m.Data, &result) == nil {
				counted.Add(result.Fields.Count)
			}
		})
		testenv.Must(t, err)
		testenv.Must(t, subscription.SetPendingLimits(-1, -1))

		var telegraf *testenv.Process
		connected := func() bool { return strings.Contains(telegraf.Output(), "[inputs.mqtt_consumer] Connected") }
		telegraf = testenv.NewProcess(t, connected, b.telegraf, "--config", rig.Root(t, "testenv/bench/telegraf.conf"))
		telegraf.Env = []string{"MQTT_URL=" + broker.URL(), "NATS_URL=" + server.URL(), "WINDOW=" + l.window.String()}
		telegraf.Start()
		time.Sleep(time.Second) // It does not say when it has subscribed.

		p := startPacing(t, l, broker.URL(), false)
		if o = p.measure(telegraf.PID(), 0, broker.PID(), func() {}); o.problem != nil {
			return
		}
		p.finish()
		time.Sleep(maxLag)
		telegraf.Stop() // It flushes its open windows.
		closed := subscription.StatusChanged(nats.SubscriptionClosed)
		testenv.Must(t, subscription.Drain())
		<-closed
		if o.lost = p.Acknowledged() - counted.Load(); o.lost != 0 {
			o.problem = fmt.Errorf("%d of %d samples were not counted by Telegraf", o.lost, p.Acknowledged())
		}
	})
	return o
}
