package main_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/centreserver"
	"github.com/streamgauge/streamgauge/reporter/centre/notify"
	"github.com/streamgauge/streamgauge/reporter/centre/ranking"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/night"
	"github.com/streamgauge/streamgauge/testenv/rig"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// realCentre is a `streamgauge centre`, on SQLite or, for `make test-postgres`, on a server of its own.
type realCentre struct {
	*rig.Centre
	t        *testing.T
	postgres *testenv.Postgres
}

func newRealCentre(t *testing.T, args ...string) realCentre {
	c := realCentre{t: t}
	if testenv.OnPostgres() {
		c.postgres = testenv.StartPostgres(t)
	}
	return c.another(args...)
}

// another shares the first one's PostgreSQL, if it has any.
func (c realCentre) another(args ...string) realCentre {
	if c.Centre = rig.NewCentre(c.t, binary, args...); c.postgres != nil {
		c.Env = append(c.Env, "STREAMGAUGE_DATABASE_URL="+c.postgres.URL())
	}
	c.Env = append(c.Env, "STREAMGAUGE_NATS_URL=", "STREAMGAUGE_TIMEZONE=UTC")
	c.t.Cleanup(func() {
		if c.t.Failed() {
			c.t.Logf("the centre's log:\n%s", c.Output())
		}
	})
	return c
}

func startRealCentre(t *testing.T, args ...string) realCentre {
	c := newRealCentre(t, args...)
	c.Start()
	return c
}

// command runs a subcommand with the centre's variables.
func (c realCentre) command(args ...string) outcome {
	c.t.Helper()
	return invocation{env: c.Env}.run(c.t, append([]string{"centre"}, args...)...)
}

func ask[T any](c realCentre, path string) (v T) {
	c.t.Helper()
	code, body := c.Get(path)
	require.Equal(c.t, http.StatusOK, code, body)
	require.NoError(c.t, json.Unmarshal([]byte(body), &v))
	return v
}

// awaitSamples fails if a site has more.
func (c realCentre) awaitSamples(site string, want int64) {
	c.t.Helper()
	var total int64
	testenv.Eventually(c.t, fmt.Sprint("the centre has ", want, " samples of ", site), func() bool {
		total = 0
		for _, row := range ask[ranking.Report](c, "/api/report").Streams {
			if row.Site == site {
				total += row.SampleCount
			}
		}
		return total >= want
	})
	require.Equal(c.t, want, total)
}

func (c realCentre) awaitProblem(text string) {
	c.t.Helper()
	testenv.Eventually(c.t, "the centre's status says "+text, func() bool {
		status := ask[centreserver.Status](c, "/api/status")
		return !status.OK && strings.Contains(fmt.Sprint(status.Problems), text)
	})
}

// sender publishes as a gateway does, and waits for the stream.
type sender struct {
	t *testing.T
	jetstream.JetStream
}

func sendTo(t *testing.T, url string, options ...nats.Option) sender {
	conn, err := nats.Connect(url, append(options, nats.ReconnectWait(50*time.Millisecond), nats.MaxReconnects(-1), nats.Timeout(testenv.Patience))...)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return sender{t, rig.JetStream(t, conn)}
}

func (s sender) send(messages ...night.Message) {
	s.t.Helper()
	for _, m := range messages {
		testenv.Eventually(s.t, "the stream has it", func() bool {
			_, err := s.Publish(s.t.Context(), m.Subject(rig.Subject, "quality.events"), m.Body)
			return err == nil
		})
	}
}

// second is a result of ten samples in the second that began some seconds after a time.
func second(site, device string, base time.Time, after int, lostRate float64) night.Message {
	start := base.Truncate(time.Second).Add(time.Duration(after) * time.Second).UnixMilli()
	r := telemetry.Result{
		ID: fmt.Sprint(start), Site: site, Stream: telemetry.Stream{DeviceNum: device, ChannelNum: "1"}, WindowStart: start, WindowEnd: start + 1000,
		SampleCount: 10, ExpectedCount: 10, LostRate: lostRate, LostRateMax: lostRate,
	}
	if lostRate >= 10 {
		r.DegradedCount, r.SevereCount = 10, 10
	}
	body, _ := json.Marshal(r)
	return night.Message{Body: body}
}

func event(e telemetry.Event) night.Message {
	body, _ := json.Marshal(e)
	return night.Message{IsEvent: true, Body: body}
}

func heartbeat(site string) night.Message {
	return event(telemetry.NewHeartbeat(site, time.Now().UnixMilli(), telemetry.Heartbeat{Streams: 1}))
}

// awaitNews returns a webhook's messages once there are as many as are wanted, which must be those.
func awaitNews(t *testing.T, hook *testenv.Webhook, want ...string) (messages []notify.Message) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprint("the webhook has ", want), func() bool { return len(hook.Bodies()) >= len(want) })
	var got []string
	for _, body := range hook.Bodies() {
		var m notify.Message
		require.NoError(t, json.Unmarshal([]byte(body), &m))
		news := string(m.Event)
		if m.Incident != nil {
			news = strings.TrimSpace(fmt.Sprint(news, " ", m.Kind, " ", m.DeviceNum))
		}
		messages, got = append(messages, m), append(got, news)
	}
	require.Equal(t, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)))
	return messages
}
