package broker

import (
	"crypto/tls"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	mochi "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/streamgauge/streamgauge/ingest"
)

// maxKeepalive is the most seconds that mochi can multiply by 1.5 without overflowing.
const maxKeepalive = math.MaxUint16 / 3 * 2

// hook makes mochi a broker for ingest only. Each method runs on the connection's own goroutine.
type hook struct{ mochi.HookBase }

func connOf(cl *mochi.Client) *conn { return cl.Net.Conn.(*conn) }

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
		// A Mosquitto bridge sets the top bit, and falls back only on a return code that mochi does not send.
		const bridge = 0x80
		if level := pk.ProtocolVersion &^ bridge; level == 3 || level == 4 {
			pk.ProtocolVersion = level
		}
		// An empty password is legal, but mochi refuses it.
		pk.Connect.PasswordFlag = len(pk.Connect.Password) > 0
		pk.Connect.Keepalive = min(pk.Connect.Keepalive, maxKeepalive)
	}
	return pk, nil
}

func (*hook) OnConnectAuthenticate(cl *mochi.Client, pk packets.Packet) bool {
	c := connOf(cl)
	id := cl.ID
	cl.ID = c.key // sessions and takeovers are ours: mochi's would ignore who the client is
	if err := c.login(id, &pk); err != nil {
		c.broker.rejectConnection(c.Name, err.Error())
		c.reported = true
		return false
	}
	return true
}

// login checks who the client is and gives it its session.
func (c *conn) login(id string, pk *packets.Packet) error {
	b := c.broker
	c.Name = fmt.Sprintf("%s (%s)", ingest.Excerpt(id), c.Name)
	var state tls.ConnectionState
	if secure, ok := c.Conn.(*tls.Conn); ok {
		state = secure.ConnectionState()
	}
	device, err := b.access.identify(c.ctx, state.VerifiedChains, string(pk.Connect.Username), pk.Connect.Password)
	if err != nil {
		return err
	}
	c.Device, c.version, c.keepAlive = device, pk.ProtocolVersion, time.Duration(pk.Connect.Keepalive)*time.Second

	key := sessionKey{clientID: strings.Clone(id)}
	if device != nil {
		key.identity = device.Name
	}
	c.session, c.resumed = b.sessions.join(key, c, pk.Connect.Clean, sessionExpiry(pk))
	c.inbox.Receipts, c.inbox.Reasons = &c.session.receipts, c.version == 5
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
		pk.SessionPresent = connOf(cl).resumed // [MQTT-3.2.2-3]
		pk.Properties.MaximumPacketSize = ingest.MaxSize
	}
	return pk
}

// OnACLCheck refuses a subscription that could match samples, which it would never get. Any other is granted,
// since some clients will not publish without one. It is asked about nothing else, as messages bypass mochi.
func (*hook) OnACLCheck(cl *mochi.Client, filter string, _ bool) bool {
	c := connOf(cl)
	if !c.broker.sink.CarriesSamples(filter) {
		return true
	}
	c.broker.sink.Reject(ingest.Reject{
		Topic: filter, Reason: ingest.ReasonSubscription, Client: c.Name,
		Cause: "the built-in broker only takes samples; results go to NATS",
	})
	return false
}
