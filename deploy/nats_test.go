//go:build deploy

package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/fleet"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

func TestNATSConfigSyncsEachResultWhereTheServerCan(t *testing.T) {
	t.Parallel()
	options, err := server.ProcessConfigFile("nats-server.conf")
	require.NoError(t, err)
	require.True(t, options.SyncAlways)
	require.Equal(t, "/var/lib/nats", options.StoreDir)
}

// startSystemNATS runs the system's nats-server, which on Debian 12 is 2.9, with only its addresses and folder changed.
func startSystemNATS(t *testing.T, config string) (addr, webSocketAddr string) {
	addr, webSocketAddr = testenv.FreeAddr(t), testenv.FreeAddr(t)
	text, err := os.ReadFile(config)
	require.NoError(t, err)
	edit := strings.NewReplacer("127.0.0.1:8443", webSocketAddr, "0.0.0.0:8443", webSocketAddr, "/var/lib/nats", t.TempDir())
	config = filepath.Join(t.TempDir(), "nats-server.conf")
	require.NoError(t, os.WriteFile(config, []byte(edit.Replace(string(text))+"\nlisten: \""+addr+"\"\n"), 0o600))
	var p *testenv.Process
	p = testenv.NewProcess(t, func() bool { return strings.Contains(p.Output(), "Listening for client") }, testenv.Program(t, "nats-server"), "-c", config)
	p.Start()
	return addr, webSocketAddr
}

func TestNATSConfigServesEveryCommandOnTheSystemsServer(t *testing.T) {
	t.Parallel()
	binary, ca := rig.Build(t), testenv.NewCA(t)
	for name, secure := range map[string]bool{"as it is": false, "with TLS and logins": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var atCentre, atSite []string
			if secure {
				addr, webSocket := startSystemNATS(t, rig.SecureNATSConfig(t, ca))
				atCentre = []string{"--nats-url", "tls://" + rig.CentreLogin + "@" + addr, "--nats-tls-ca", ca.File}
				atSite = []string{"--nats-url", "wss://" + rig.GatewayLogin + "@" + webSocket, "--nats-tls-ca", ca.File}
			} else {
				addr, webSocket := startSystemNATS(t, "nats-server.conf")
				atCentre, atSite = []string{"--nats-url", addr}, []string{"--nats-url", "ws://" + webSocket}
			}
			run := func(where []string, args ...string) string {
				command := exec.Command(binary, append(args, where...)...)
				command.Env = append(os.Environ(), "STREAMGAUGE_MQTT_LISTEN=127.0.0.1:0", "STREAMGAUGE_DATA_DIR="+t.TempDir())
				output, err := command.CombinedOutput()
				require.NoError(t, err, "%s", output)
				return string(output)
			}
			require.Contains(t, run(atCentre, "check", "--create-stream"), "created the stream")
			require.Contains(t, run(atCentre, "check", "--create-stream", "--max-age", "30d"), "after 30 days")
			require.Regexp(t, "ok +nats +the stream QUALITY", run(atSite, "check", "--delivery", "jetstream"))

			g := rig.StartGateway(t, binary, append(atSite, "--window", "1s", "--grace", "0s")...)
			cameras := fleet.New(fleet.Config{Brokers: fleet.Brokers(g.MQTTURL()), Streams: 1, Rounds: 1, Start: time.Now().Add(-time.Minute)})
			require.NoError(t, cameras.Run(t.Context()))
			for _, flags := range [][]string{{"--durable", "results"}, {"--durable", "all", "--events"}, {"--since", "1h"}} {
				tail := testenv.NewProcess(t, nil, binary, append(append([]string{"tail"}, flags...), atCentre...)...)
				tail.Start()
				testenv.Eventually(t, "tail prints the result", func() bool {
					require.True(t, tail.Running(), tail.Output())
					return strings.Contains(tail.Output(), fleet.DeviceNum(0))
				})
			}
			require.Contains(t, run(atCentre, "report", "--since", "1h"), fleet.DeviceNum(0))
			require.EqualValues(t, 1, g.Metric(`streamgauge_delivery_mode{mode="jetstream"}`))
		})
	}
}
