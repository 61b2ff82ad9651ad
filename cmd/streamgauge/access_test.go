package main_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/health"
	"github.com/streamgauge/streamgauge/testenv"
)

func TestNetworkListenerNeedsAGuardOrARequest(t *testing.T) {
	t.Parallel()
	streamgauge(t, "run", "--mqtt-listen", "0.0.0.0:0").failedWith(t, "--mqtt-listen", "--mqtt-credentials", "--mqtt-allow-anonymous")

	addr := testenv.FreeAddr(t)
	g := startGateway(t, "--mqtt-listen", "0.0.0.0:"+testenv.Port(addr), "--mqtt-allow-anonymous")
	publish(t, addr, "quality/cam1/1", sample(1, 0), "-V", "5", "-q", "2")
	publish(t, addr, "status/cam1", sample(1, 0))
	g.awaitSamples(health.SampleCounts{Stored: 1, Rejected: 1})
	g.awaitReject("wrong_topic", "")

	connect(t, addr, "", "").Subscribe("quality/#", 1, nil)
	g.awaitReject("subscription", "")
}

func TestPasswordsGrantsAndReload(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "devices.jsonl")
	device := func(args ...string) string {
		return invocation{in: secret + "\n"}.run(t, slices.Concat([]string{"device"}, args, []string{"--mqtt-credentials", file})...).succeeded(t)
	}
	device("add", "cam1")
	device("add", "nvr", "--grant", "cam2")
	g := startGateway(t, "--mqtt-credentials", file, "--log-level", "debug")
	as := func(user string, more ...string) []string { return append([]string{"-u", user, "-P", secret}, more...) }

	require.Error(t, tryPublish(t, g.MQTTAddr, "quality/cam1/1", sample(1, 0)))
	require.Error(t, tryPublish(t, g.MQTTAddr, "quality/cam1/1", sample(1, 0), "-u", "cam1", "-P", secret+"?", "-V", "5"))
	require.Error(t, tryPublish(t, g.MQTTAddr, "quality/cam9/1", sample(1, 0), as("cam9")...))
	g.awaitReject("connection", `wrong password for user "cam1"`)

	// The others use its client id.
	cam1 := connect(t, g.MQTTAddr, "cam1", secret)
	publish(t, g.MQTTAddr, "quality/cam2/1", sample(1, 0), as("nvr", "-i", "device", "-V", "5", "-q", "2")...)
	publish(t, g.MQTTAddr, "quality/cam1/1", sample(1, 0), as("nvr", "-i", "device", "-q", "2")...)
	await(t, cam1.Publish("quality/cam1/1", 1, false, sample(1, 1)))
	await(t, cam1.Publish("quality", 1, false, `{"deviceNum":"cam2","channelNum":1,"lostRate":1}`))
	g.awaitSamples(health.SampleCounts{Stored: 2, Rejected: 2})
	require.EqualValues(t, 2, g.rejects().Counts["forbidden"])

	device("remove", "cam1")
	_, generated, _ := strings.Cut(strings.TrimSpace(device("add", "cam9", "--generate")), "\t")
	g.Signal(syscall.SIGHUP)
	testenv.Eventually(t, "the removed device is disconnected", func() bool { return !cam1.IsConnectionOpen() })
	require.Error(t, tryPublish(t, g.MQTTAddr, "quality/cam1/1", sample(1, 0), as("cam1")...))
	publish(t, g.MQTTAddr, "quality/cam9/1", sample(1, 0), "-u", "cam9", "-P", generated)

	require.NoError(t, os.WriteFile(file, []byte("cam1:"+secret), 0o600))
	g.Signal(syscall.SIGHUP)
	awaitOutput(t, g, "the old ones stay in force")
	publish(t, g.MQTTAddr, "quality/nvr/1", sample(1, 0), as("nvr")...)
	g.awaitSamples(health.SampleCounts{Stored: 4, Rejected: 2})
	g.requireNoSecret(secret, generated)
}

func TestClientCertificates(t *testing.T) {
	t.Parallel()
	ca, addr := testenv.NewCA(t), testenv.FreeAddr(t)
	g := startGateway(t, append(tlsFlags("mqtt", ca, ca.Issue(t, "gateway")), "--mqtt-tls-listen", addr)...)
	with := func(c testenv.Cert) []string {
		return []string{"--cafile", ca.File, "--cert", c.CertFile, "--key", c.KeyFile, "-V", "5", "-q", "2"}
	}
	cam1 := ca.Issue(t, "cam1")

	// Over TLS 1.3, mosquitto_pub may exit with 0 after a refusal, so the gateway's word is taken.
	_ = tryPublish(t, addr, "quality/cam1/1", sample(1, 1), "--cafile", ca.File)
	g.awaitReject("connection", "didn't provide a certificate")
	_ = tryPublish(t, addr, "quality/cam1/1", sample(1, 2), with(testenv.NewCA(t).Issue(t, "cam1"))...)
	g.awaitReject("connection", "unknown authority")
	require.Error(t, tryPublish(t, g.MQTTAddr, "quality/cam1/1", sample(1, 3)))

	publish(t, addr, "quality/cam1/1", sample(1, 0), with(cam1)...)
	publish(t, addr, "quality/cam2/1", sample(1, 0), with(cam1)...)
	g.awaitSamples(health.SampleCounts{Stored: 1, Rejected: 1})
	g.awaitReject("forbidden", "cam2")
}
