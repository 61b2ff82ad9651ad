package rig

import (
	"encoding/json"
	"path/filepath"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/testenv"
)

// Gateway is a `streamgauge run` with addresses and a data folder of its own.
type Gateway struct {
	daemon
	MQTTAddr string
}

// NewGateway prepares a gateway. Its Start waits for /readyz.
func NewGateway(t testenv.TB, binary string, args ...string) *Gateway {
	t.Helper()
	g := &Gateway{MQTTAddr: testenv.FreeAddr(t)}
	g.prepare(t, binary, "run", args)
	g.Env = append(g.Env, "STREAMGAUGE_MQTT_LISTEN="+g.MQTTAddr, "STREAMGAUGE_NATS_URL=nats://"+testenv.FreeAddr(t), testSite)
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
