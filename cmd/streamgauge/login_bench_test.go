package main_test

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/streamgauge/streamgauge/testenv/rig"
)

// BenchmarkFleetLogsIn times 5,000 devices, each with a password of its own, that connect at once to a
// gateway that has just started, until each has had a sample acknowledged.
func BenchmarkFleetLogsIn(b *testing.B) {
	var names strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&names, "cam%d\n", i)
	}
	file := filepath.Join(b.TempDir(), "devices.jsonl")
	add := exec.CommandContext(b.Context(), binary, "device", "add", "--generate", "--mqtt-credentials", file)
	add.Stdin = strings.NewReader(names.String())
	logins, err := add.Output()
	require.NoError(b, err)
	g := rig.NewGateway(b, binary, "--mqtt-credentials", file)

	for b.Loop() {
		b.StopTimer()
		g.Stop()
		g.Start()
		b.StartTimer()
		var devices errgroup.Group
		for login := range strings.Lines(string(logins)) {
			name, password, _ := strings.Cut(strings.TrimSpace(login), "\t")
			devices.Go(func() error { return logInAndPublish(b, g.MQTTAddr, name, password) })
		}
		require.NoError(b, devices.Wait())
	}
	require.EqualValues(b, 5000, g.Metric(`streamgauge_samples_total{outcome="stored"}`))
}

// logInAndPublish tries once, and leaves the connection open.
func logInAndPublish(b *testing.B, addr, name, password string) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	b.Cleanup(func() { conn.Close() })
	if err := conn.SetDeadline(time.Now().Add(5 * time.Minute)); err != nil {
		return err
	}
	for _, packet := range []packets.ControlPacket{
		&packets.ConnectPacket{
			FixedHeader: packets.FixedHeader{MessageType: packets.Connect}, ProtocolName: "MQTT", ProtocolVersion: 4, CleanSession: true,
			Keepalive: 60, ClientIdentifier: name, UsernameFlag: true, Username: name, PasswordFlag: true, Password: []byte(password),
		},
		&packets.PublishPacket{
			FixedHeader: packets.FixedHeader{MessageType: packets.Publish, Qos: 1},
			TopicName:   "quality/" + name + "/1", MessageID: 1, Payload: []byte(`{"lostRate":1}`),
		},
	} {
		if err := packet.Write(conn); err != nil {
			return err
		}
		if _, err := packets.ReadPacket(conn); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
