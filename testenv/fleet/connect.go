package fleet

import (
	"context"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/streamgauge/streamgauge/ingest/endpoint"
)

// connect logs in to a broker. A device speaks MQTT itself, because a full client would take the
// CPU that a benchmark wants to measure.
func (d *device) connect(ctx context.Context, broker endpoint.Endpoint) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, ackTimeout)
	defer cancel()
	conn, err := endpoint.Dialer{Timeout: ackTimeout}.Dial(ctx, broker)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := d.logIn(conn, broker); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (d *device) logIn(conn net.Conn, broker endpoint.Endpoint) error {
	hello := packets.ConnectPacket{
		FixedHeader:  packets.FixedHeader{MessageType: packets.Connect},
		ProtocolName: "MQTT", ProtocolVersion: 4, CleanSession: true,
		Keepalive:        uint16(min(2*d.cfg.Interval+time.Minute, time.Hour).Seconds()),
		ClientIdentifier: fmt.Sprintf("sim-%d-%d-%d", os.Getpid(), d.cfg.Seed, d.index),
		UsernameFlag:     broker.Username != "", Username: broker.Username,
		PasswordFlag: broker.Password != nil, Password: []byte(broker.Password.Get()),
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
