package rig

import (
	"github.com/streamgauge/streamgauge/testenv"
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
