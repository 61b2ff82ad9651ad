package rig

import (
	"encoding/json"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/testenv"
)

// Gateway is a `streamgauge run` with addresses and a data folder of its own.
type Gateway struct {
	*testenv.Process
	MQTTAddr, HTTPAddr, DataDir string

	t testenv.TB
}

// NewGateway prepares a gateway. Its Start waits for /readyz.
func NewGateway(t testenv.TB, binary string, args ...string) *Gateway {
	t.Helper()
	g := &Gateway{t: t, MQTTAddr: testenv.FreeAddr(t), HTTPAddr: testenv.FreeAddr(t), DataDir: t.TempDir()}
	// As variables, so that a flag can override them.
	g.Process = testenv.NewProcess(t, g.Ready, binary, append([]string{"run"}, args...)...)
	g.Env = []string{
		"STREAMGAUGE_MQTT_LISTEN=" + g.MQTTAddr, "STREAMGAUGE_HTTP_LISTEN=" + g.HTTPAddr, "STREAMGAUGE_DATA_DIR=" + g.DataDir,
		"STREAMGAUGE_NATS_URL=nats://" + testenv.FreeAddr(t), testSite,
	}
	// A clean stop, so that its own Redis is gone before the folder is removed.
	t.Cleanup(g.Stop)
	return g
}

const testSite = "STREAMGAUGE_SITE=test"

// Unnamed leaves the site's name to the gateway, from its next start.
func (g *Gateway) Unnamed() *Gateway {
	g.Env = slices.DeleteFunc(g.Env, func(variable string) bool { return variable == testSite })
	return g
}

// Site returns the name in the gateway's status.
func (g *Gateway) Site() string {
	var status struct{ Site string }
	_, body := g.Get("/api/status")
	testenv.Must(g.t, json.Unmarshal([]byte(body), &status))
	return status.Site
}

// StartGateway starts a gateway and waits until it is ready.
func StartGateway(t testenv.TB, binary string, args ...string) *Gateway {
	t.Helper()
	g := NewGateway(t, binary, args...)
	g.Start()
	return g
}

// OwnRedis returns a client of the server in the gateway's data folder.
func (g *Gateway) OwnRedis() *redis.Client {
	client := redis.NewClient(&redis.Options{Network: "unix", Addr: filepath.Join(g.DataDir, "redis", "redis.sock")})
	g.t.Cleanup(func() { client.Close() })
	return client
}

// MQTTURL is the address of the built-in broker.
func (g *Gateway) MQTTURL() string { return "tcp://" + g.MQTTAddr }

// Ready reports whether /readyz answers 200.
func (g *Gateway) Ready() bool {
	status, _ := g.Get("/readyz")
	return status == http.StatusOK
}

var client = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// Get returns the status and body of a path, or 0 and the error.
func (g *Gateway) Get(path string) (status int, body string) {
	response, err := client.Get("http://" + g.HTTPAddr + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(content)
}

// Metric returns a series, named with its labels as /metrics prints it, or -1 if it is not there.
func (g *Gateway) Metric(series string) float64 {
	_, metrics := g.Get("/metrics")
	for line := range strings.Lines(metrics) {
		if text, found := strings.CutPrefix(strings.TrimSpace(line), series+" "); found {
			value, err := strconv.ParseFloat(text, 64)
			testenv.Must(g.t, err)
			return value
		}
	}
	return -1
}
