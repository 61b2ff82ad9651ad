package fleet

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"os"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"
)

// connect logs in to a broker. A device speaks MQTT itself, because a full client would take the
// CPU that a benchmark wants to measure.
func (d *device) connect(ctx context.Context, broker *url.URL) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, ackTimeout)
	defer cancel()
	conn, err := d.dial(ctx, broker)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := d.logIn(conn); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (d *device) dial(ctx context.Context, broker *url.URL) (net.Conn, error) {
	switch broker.Scheme {
	case "tcp", "mqtt":
		return new(net.Dialer).DialContext(ctx, "tcp", broker.Host)
	case "ssl", "mqtts":
		return (&tls.Dialer{Config: d.cfg.TLS}).DialContext(ctx, "tcp", broker.Host)
	case "ws", "wss":
		return paho.NewWebsocket(broker.String(), d.cfg.TLS, ackTimeout, nil, nil)
	}
	return nil, fmt.Errorf("%w: the scheme %q is not tcp, ssl, ws or wss", errRefused, broker.Scheme)
}

func (d *device) logIn(conn net.Conn) error {
	hello := packets.ConnectPacket{
		FixedHeader:  packets.FixedHeader{MessageType: packets.Connect},
		ProtocolName: "MQTT", ProtocolVersion: 4, CleanSession: true,
		Keepalive:        uint16(min(2*d.cfg.Interval+time.Minute, time.Hour).Seconds()),
		ClientIdentifier: fmt.Sprintf("sim-%d-%d-%d", os.Getpid(), d.cfg.Seed, d.index),
		UsernameFlag:     d.cfg.Username != "", Username: d.cfg.Username,
		PasswordFlag: d.cfg.Password != "", Password: []byte(d.cfg.Password),
	}
	if err := hello.Write(conn); err != nil {
		return err
	}
	packet, err := packets.ReadPacket(conn)
	if err != nil {
		return err
	}
	switch ack, ok := packet.(*packets.ConnackPacket); {
	case !ok || ack.ReturnCode == packets.ErrRefusedServerUnavailable:
		return fmt.Errorf("the broker is not ready: %v", packet)
	case ack.ReturnCode != packets.Accepted:
		return fmt.Errorf("%w: %w", errRefused, packets.ConnErrors[ack.ReturnCode])
	}
	return nil
}
