package ingest

import (
	"crypto/tls"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	mochi "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/packets"
)

// maxKeepalive is the most seconds that mochi can multiply by 1.5 without overflowing.
const maxKeepalive = math.MaxUint16 / 3 * 2

// hook makes mochi a broker for ingest only. Each method runs on the connection's own goroutine.
type hook struct{ mochi.HookBase }

func clientOf(cl *mochi.Client) *client { return cl.Net.Conn.(*client) }

func (*hook) ID() string { return "ingest" }

func (*hook) Provides(event byte) bool {
	return slices.Contains([]byte{
		mochi.OnPacketRead, mochi.OnConnectAuthenticate, mochi.OnPacketEncode, mochi.OnACLCheck,
	}, event)
}

func (*hook) OnPacketRead(_ *mochi.Client, pk packets.Packet) (packets.Packet, error) {
	if pk.FixedHeader.Type == packets.Connect {
		// A will is not a reading, and mochi would publish it past every check.
		pk.Connect.WillFlag, pk.Connect.WillRetain = false, false
		// An empty password is legal, but mochi refuses it.
		pk.Connect.PasswordFlag = len(pk.Connect.Password) > 0
		pk.Connect.Keepalive = min(pk.Connect.Keepalive, maxKeepalive)
	}
	return pk, nil
}

func (*hook) OnConnectAuthenticate(cl *mochi.Client, pk packets.Packet) bool {
	c := clientOf(cl)
	id := cl.ID
	cl.ID = c.key // sessions and takeovers are ours: mochi's would ignore who the client is
	if err := c.login(id, &pk); err != nil {
		c.broker.rejects.connection(c.name, err.Error())
		c.reported = true
		return false
	}
	return true
}

// login checks who the client is and gives it its session.
func (c *client) login(id string, pk *packets.Packet) error {
	b := c.broker
	c.name = fmt.Sprintf("%s (%s)", excerpt(id), c.name)
	var state tls.ConnectionState
	if secure, ok := c.Conn.(*tls.Conn); ok {
		state = secure.ConnectionState()
	}
	device, err := b.access.identify(c.ctx, state.VerifiedChains, string(pk.Connect.Username), pk.Connect.Password)
	if err != nil {
		return err
	}
	c.device, c.version, c.keepAlive = device, pk.ProtocolVersion, time.Duration(pk.Connect.Keepalive)*time.Second

	key := sessionKey{clientID: strings.Clone(id)}
	if device != nil {
		key.identity = device.Name
	}
	c.session, c.resumed = b.sessions.join(key, c, pk.Connect.Clean, sessionExpiry(pk))
	b.connected.Add(1)
	if !b.access.current(device) { // a reload since identify could not see this client yet
		return errRevoked
	}
	return nil
}

// sessionExpiry is how long the client asks its session to outlive the connection.
func sessionExpiry(connect *packets.Packet) time.Duration {
	switch {
	case connect.ProtocolVersion == 5:
		return time.Duration(connect.Properties.SessionExpiryInterval) * time.Second
	case connect.Connect.Clean:
		return 0
	}
	return math.MaxUint32 * time.Second
}

func (*hook) OnPacketEncode(cl *mochi.Client, pk packets.Packet) packets.Packet {
	if pk.FixedHeader.Type == packets.Connack && pk.ReasonCode == packets.CodeSuccess.Code {
		pk.SessionPresent = clientOf(cl).resumed // [MQTT-3.2.2-3]
	}
	return pk
}

// OnACLCheck refuses a subscription. It is asked about nothing else, as messages bypass mochi.
func (*hook) OnACLCheck(cl *mochi.Client, filter string, _ bool) bool {
	c := clientOf(cl)
	c.broker.rejects.add(Reject{
		Topic: filter, Reason: ReasonSubscription, Client: c.name,
		Cause: "the built-in broker only takes samples; results go to NATS",
	}, 1)
	return false
}
