// These tests run the real binary between real servers and clients. This file holds what they share.
package main_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/nats-io/nats.go"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/health"
	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/rig"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

var binary string

func TestMain(m *testing.M) {
	logging.Disable()
	err := testenv.Run(func(t testenv.TB) {
		binary = rig.Build(t)
		m.Run()
	})
	if err != nil {
		log.Fatal(err)
	}
}

// outcome is how a command ended.
type outcome struct {
	code     int
	out, err string
}

// invocation is a command's variables and standard input.
type invocation struct {
	env []string
	in  string
}

// run runs a command to its end. Unless told otherwise it has addresses and a folder of its own.
func (i invocation) run(t *testing.T, args ...string) outcome {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = slices.Concat(os.Environ(), []string{
		"STREAMGAUGE_MQTT_LISTEN=127.0.0.1:0", "STREAMGAUGE_HTTP_LISTEN=127.0.0.1:0",
		"STREAMGAUGE_NATS_URL=nats://" + testenv.FreeAddr(t), "STREAMGAUGE_DATA_DIR=" + t.TempDir(),
	}, i.env)
	var out, errOut strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(i.in), &out, &errOut
	err := cmd.Run()
	require.NotNil(t, cmd.ProcessState, "%v", err)
	require.NoError(t, ctx.Err(), "%v did not end:\n%s", args, &errOut)
	return outcome{cmd.ProcessState.ExitCode(), out.String(), errOut.String()}
}

func streamgauge(t *testing.T, args ...string) outcome {
	t.Helper()
	return invocation{}.run(t, args...)
}

// succeeded returns the standard output.
func (o outcome) succeeded(t *testing.T) string {
	t.Helper()
	require.Zero(t, o.code, "%s%s", o.out, o.err)
	return o.out
}

func (o outcome) failedWith(t *testing.T, texts ...string) {
	t.Helper()
	assert.Positive(t, o.code, "%s%s", o.out, o.err)
	for _, text := range texts {
		assert.Contains(t, o.out+o.err, text)
	}
}

// gateway is a `streamgauge run` with short windows.
type gateway struct {
	*rig.Gateway
	t *testing.T
}

func newGateway(t *testing.T, args ...string) gateway {
	g := gateway{rig.NewGateway(t, binary, args...), t}
	g.Env = append(g.Env, "STREAMGAUGE_WINDOW=1s", "STREAMGAUGE_GRACE=0s")
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the gateway's log:\n%s", g.Output())
		}
	})
	return g
}

func startGateway(t *testing.T, args ...string) gateway {
	t.Helper()
	g := newGateway(t, args...)
	g.Start()
	return g
}

// bothWaysIn runs a test on the built-in broker and behind Mosquitto. The start that it is given
// returns a gateway and the address that devices publish to.
func bothWaysIn(t *testing.T, test func(t *testing.T, start func(args ...string) (gateway, string))) {
	t.Run("built-in broker", func(t *testing.T) {
		t.Parallel()
		test(t, func(args ...string) (gateway, string) {
			g := startGateway(t, args...)
			return g, g.MQTTAddr
		})
	})
	t.Run("Mosquitto", func(t *testing.T) {
		t.Parallel()
		broker := rig.StartMosquitto(t)
		test(t, func(args ...string) (gateway, string) {
			return startGateway(t, append(args, "--mqtt-url", broker.URL())...), broker.Addr
		})
	})
}

func fetch[T any](g gateway, path string) (v T) {
	g.t.Helper()
	code, body := g.Get(path)
	require.Equal(g.t, http.StatusOK, code, body)
	require.NoError(g.t, json.Unmarshal([]byte(body), &v))
	return v
}

func (g gateway) status() health.Status   { return fetch[health.Status](g, "/api/status") }
func (g gateway) rejects() ingest.Rejects { return fetch[ingest.Rejects](g, "/api/rejects") }

func (g gateway) awaitSamples(want health.SampleCounts) {
	g.t.Helper()
	total := func(c health.SampleCounts) uint64 { return c.Stored + c.Duplicate + c.Unmeasured + c.Rejected }
	testenv.Eventually(g.t, fmt.Sprintf("the samples are %+v", want), func() bool { return total(g.status().Samples) >= total(want) })
	require.Equal(g.t, want, g.status().Samples)
}

func (g gateway) awaitReject(reason, cause string) {
	g.t.Helper()
	testenv.Eventually(g.t, "a reject says "+reason+": "+cause, func() bool {
		return slices.ContainsFunc(g.rejects().Latest, func(r ingest.Reject) bool { return r.Reason == reason && strings.Contains(r.Cause, cause) })
	})
}

func awaitOutput(t *testing.T, p interface{ Output() string }, text string) {
	t.Helper()
	testenv.Eventually(t, "the output has "+text, func() bool { return strings.Contains(p.Output(), text) })
}

// epoch is the start of a window of every length that the tests use, in ms.
const epoch = 1772403000000

func sample(lostRate float64, afterEpoch int) string {
	return fmt.Sprintf(`{"lostRate":%v,"timestamp":%d}`, lostRate, epoch+int64(afterEpoch))
}

// tryPublish runs mosquitto_pub, at QoS 1 unless args say otherwise.
func tryPublish(t *testing.T, addr, topic, payload string, args ...string) error {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	args = append([]string{"-h", "127.0.0.1", "-p", testenv.Port(addr), "-q", "1", "-t", topic, "-m", payload}, args...)
	if output, err := exec.CommandContext(ctx, testenv.Program(t, "mosquitto_pub"), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

func publish(t *testing.T, addr, topic, payload string, args ...string) {
	t.Helper()
	require.NoError(t, tryPublish(t, addr, topic, payload, args...))
}

// connect returns a client that stays connected, for what mosquitto_pub cannot send.
func connect(t *testing.T, addr, user, password string) paho.Client {
	t.Helper()
	client := paho.NewClient(paho.NewClientOptions().AddBroker("tcp://" + addr).SetClientID("device").
		SetUsername(user).SetPassword(password).SetProtocolVersion(4).SetAutoReconnect(false))
	await(t, client.Connect())
	t.Cleanup(func() { client.Disconnect(0) })
	return client
}

func await(t *testing.T, token paho.Token) {
	t.Helper()
	require.True(t, token.WaitTimeout(testenv.Patience), "the broker did not answer")
	require.NoError(t, token.Error())
}

// centre is a NATS server with a plain subscriber.
type centre struct {
	*testenv.NATS
	t       *testing.T
	mu      sync.Mutex
	results map[string]telemetry.Result // by id
}

func startCentre(t *testing.T, options testenv.NATSOptions, login ...nats.Option) *centre {
	c := &centre{NATS: testenv.StartNATS(t, options), t: t, results: map[string]telemetry.Result{}}
	conn := c.Connect(t, login...)
	_, err := conn.Subscribe(rig.Subject, func(m *nats.Msg) {
		var r telemetry.Result
		assert.NoError(t, json.Unmarshal(m.Data, &r))
		c.mu.Lock()
		defer c.mu.Unlock()
		c.results[r.ID] = r
	})
	require.NoError(t, err)
	require.NoError(t, conn.FlushTimeout(testenv.Patience))
	return c
}

// await returns the results once they hold that many samples, and fails if they hold more.
func (c *centre) await(samples int) (results []telemetry.Result) {
	c.t.Helper()
	var counted int
	testenv.Eventually(c.t, fmt.Sprint("the centre has counted ", samples), func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		counted, results = 0, nil
		for _, r := range c.results {
			counted, results = counted+r.SampleCount, append(results, r)
		}
		return counted >= samples
	})
	require.Equal(c.t, samples, counted)
	return results
}

// mean weighs results by their samples, as a centre must.
func mean(results []telemetry.Result) float64 {
	var sum, count float64
	for _, r := range results {
		sum, count = sum+r.LostRate*float64(r.SampleCount), count+float64(r.SampleCount)
	}
	return sum / count
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
