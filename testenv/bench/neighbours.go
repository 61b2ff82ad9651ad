package main

import (
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/fleet"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

// neighbours measures what some devices' worst habits do to a live recorder.
func (b *bench) neighbours(t testenv.TB) {
	buffer := func(from time.Time, n int) string {
		return lines(n, func(i int) string {
			return fmt.Sprintf(`{"unitId":"u1","lostRate":%d.5,"timestamp":%d}`, i%7, from.UnixMilli()+int64(i)*1000)
		})
	}
	b.beside(t, "100 buffers of 6 hours", 100, 0, func(device int, publish func(topic, payload string)) int {
		for i := range 36 {
			publish(fmt.Sprintf("quality/cam%d/1", device), buffer(time.Now().Truncate(24*time.Hour).Add(-7*time.Hour+time.Duration(i)*10*time.Minute), 600))
		}
		return 36 * 600
	})
	b.beside(t, "20 messages of 950 KB at 128 kbit/s", 20, 16_000, func(device int, publish func(topic, payload string)) int {
		publish(fmt.Sprintf("quality/cam%d/1", device), buffer(time.Now().Add(-7*time.Hour), 16_500))
		return 16_500
	})
	b.beside(t, "100,000 channels", 1, 0, func(_ int, publish func(topic, payload string)) int {
		for part := range 10 {
			publish("quality/greedy", lines(10_000, func(i int) string { return fmt.Sprintf(`{"channelNum":%d,"lostRate":1}`, 10_000*part+i) }))
		}
		return 10_000
	})
}

func lines(n int, line func(i int) string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(line(i) + "\n")
	}
	return text.String()
}

// beside runs some devices, each of which returns how many of its samples must count, until all of those have results.
func (b *bench) beside(t testenv.TB, name string, devices, bytesPerSecond int, send func(device int, publish func(topic, payload string)) int) {
	alone(t, func(t testenv.TB) {
		nats, centre := testenv.StartNATS(t, testenv.NATSOptions{}), new(fleet.Centre)
		rig.Subscribe(t, nats.Connect(t), centre, false)
		g := rig.StartGateway(t, b.Binary, "--nats-url", nats.URL(), "--window", b.Window.String(), "--redis-max-memory", "256MiB")
		gateway, began, counts, failures := newMeter(t, g.PID()), time.Now(), make([]int, devices), make([]error, devices)
		var sending sync.WaitGroup
		for i := range devices {
			client := connect(t, g.MQTTAddr, fmt.Sprint(i), bytesPerSecond)
			sending.Go(func() {
				var tokens []paho.Token
				counts[i] = send(i, func(topic, payload string) { tokens = append(tokens, client.Publish(topic, 1, false, payload)) })
				for _, token := range tokens {
					if token.Wait(); token.Error() != nil {
						failures[i] = token.Error()
					}
				}
			})
		}
		sent := make(chan time.Duration, 1)
		go func() { sending.Wait(); sent <- time.Since(began) }()

		// Its messages are over 16 KiB, which the broker reads as it does an upload.
		recorder, waits := connect(t, g.MQTTAddr, "recorder", 0), []time.Duration{}
		for tick, end := time.Tick(time.Second), time.Now().Add(time.Hour); time.Now().Before(end); <-tick {
			if len(sent) > 0 && time.Until(end) > b.Window+2*grace {
				end = time.Now().Add(b.Window + 2*grace)
			}
			now := time.Now()
			token := recorder.Publish("quality/nvr", 1, false, lines(64, func(i int) string {
				return fmt.Sprintf(`{"channelNum":%d,"lostRate":1,"timestamp":%d,"name":"%0220d"}`, i, now.UnixMilli(), 0)
			}))
			token.Wait()
			testenv.Must(t, token.Error())
			waits = append(waits, time.Since(now))
		}
		want := int64(64 * len(waits))
		for i, n := range counts {
			testenv.Must(t, failures[i])
			want += int64(n)
		}
		await(t, "every sample has a result", func() bool { return centre.Counted() >= want })
		b.add(name+": a live recorder's longest wait for an ack, s", slices.Max(waits).Seconds()).atMost(keepingUp)
		b.add(name+": all acknowledged after, s", (<-sent).Seconds())
		b.add(name+": samples counted twice, or past the limit", float64(centre.Counted()-want)).atMost(0)
		b.add(name+": gateway's peak memory, MiB", gateway.per(want).peak)
	})
}

// connect returns a client whose link carries so many bytes a second, or any number.
func connect(t testenv.TB, addr, id string, bytesPerSecond int) paho.Client {
	client := paho.NewClient(paho.NewClientOptions().AddBroker("tcp://" + addr).SetClientID(id).SetKeepAlive(0).SetAutoReconnect(false).
		SetCustomOpenConnectionFn(func(*url.URL, paho.ClientOptions) (net.Conn, error) {
			conn, err := net.Dial("tcp", addr)
			return thinConn{conn, bytesPerSecond}, err
		}))
	token := client.Connect()
	token.Wait()
	testenv.Must(t, token.Error())
	t.Cleanup(func() { client.Disconnect(0) })
	return client
}

type thinConn struct {
	net.Conn
	bytesPerSecond int
}

func (c thinConn) Write(p []byte) (int, error) {
	if c.bytesPerSecond == 0 {
		return c.Conn.Write(p)
	}
	for part := range slices.Chunk(p, c.bytesPerSecond/10) {
		if _, err := c.Conn.Write(part); err != nil {
			return 0, err
		}
		time.Sleep(time.Second / 10)
	}
	return len(p), nil
}
