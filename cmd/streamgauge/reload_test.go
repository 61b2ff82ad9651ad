package main_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/health"
	"github.com/streamgauge/streamgauge/testenv"
)

func overwrite(t *testing.T, path, content string) {
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
}

// renew puts another certificate and key in a pair of files.
func renew(t *testing.T, files, with testenv.Cert) {
	require.NoError(t, os.Rename(with.CertFile, files.CertFile))
	require.NoError(t, os.Rename(with.KeyFile, files.KeyFile))
}

func copyOf(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return writeFile(t, string(content))
}

func says(findings []health.Finding, text string) bool {
	return slices.ContainsFunc(findings, func(f health.Finding) bool { return strings.Contains(f.What+f.Do, text) })
}

func TestListenerCertificateIsWatchedAndReloadedWithoutDroppingADevice(t *testing.T) {
	t.Parallel()
	ca, addr := testenv.NewCA(t), testenv.FreeAddr(t)
	files := ca.IssueUntil(t, "gateway", time.Now().AddDate(0, 0, 29))
	flags := []string{"--mqtt-tls-listen", addr, "--mqtt-tls-cert", files.CertFile, "--mqtt-tls-key", files.KeyFile}
	g := startGateway(t, flags...)
	require.True(t, says(g.status().Notes, "--mqtt-tls-cert expires at"))
	trusted, err := os.ReadFile(ca.File)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(trusted)
	dial := func(id string) (paho.Client, error) {
		device := paho.NewClient(paho.NewClientOptions().AddBroker("ssl://" + addr).SetClientID(id).SetTLSConfig(&tls.Config{RootCAs: roots}).SetAutoReconnect(false))
		t.Cleanup(func() { device.Disconnect(0) })
		token := device.Connect()
		token.Wait()
		return device, token.Error()
	}
	first, err := dial("first")
	require.NoError(t, err)

	expiry := time.Now().Add(-time.Minute)
	renew(t, files, ca.IssueUntil(t, "gateway", expiry))
	g.Signal(syscall.SIGHUP)
	g.awaitProblem("--mqtt-tls-cert expired at")
	require.EqualValues(t, 1, g.Metric(`streamgauge_problems{check="certificates"}`))
	require.EqualValues(t, expiry.Unix(), g.Metric(`streamgauge_certificate_expiry_timestamp_seconds{setting="mqtt-tls-cert"}`))
	streamgauge(t, append([]string{"check"}, flags...)...).failedWith(t, "FAIL  tls     The certificate in --mqtt-tls-cert expired")
	_, err = dial("second")
	require.ErrorContains(t, err, "expired")

	renew(t, files, ca.IssueUntil(t, "gateway", time.Now().AddDate(0, 0, 31)))
	g.Signal(syscall.SIGHUP)
	testenv.Eventually(t, "the status has nothing on it", func() bool { s := g.status(); return !says(append(s.Problems, s.Notes...), "certificate") })

	overwrite(t, files.KeyFile, "half written")
	g.Signal(syscall.SIGHUP)
	testenv.Eventually(t, "the failed reload is a note", func() bool { return says(g.status().Notes, "--mqtt-tls-key") })
	_, err = dial("third")
	require.NoError(t, err)
	await(t, first.Publish("quality/cam1/1", 1, false, sample(1, 0)))
}

func TestPasswordsAndCAsOfEveryLinkAreReloaded(t *testing.T) {
	t.Parallel()
	ca, stale := testenv.NewCA(t), testenv.NewCA(t)
	theirs, ours := ca.Issue(t, "server"), stale.Issue(t, "gateway")
	passwords, mqttAddr, redisAddr := writeFile(t, ""), testenv.FreeAddr(t), testenv.FreeAddr(t)
	require.NoError(t, exec.CommandContext(t.Context(), testenv.Program(t, "mosquitto_passwd"), "-b", passwords, "edge", secret).Run())
	broker := testenv.StartMosquitto(t, "allow_anonymous false", "password_file "+passwords, "listener "+testenv.Port(mqttAddr)+" 127.0.0.1",
		"require_certificate true", "cafile "+ca.File, "certfile "+theirs.CertFile, "keyfile "+theirs.KeyFile)
	store := testenv.StartRedisWithConfig(t, writeFile(t, fmt.Sprintf("tls-port %s\ntls-ca-cert-file %s\ntls-cert-file %s\ntls-key-file %s\nuser edge on >old ~* &* +@all\n",
		testenv.Port(redisAddr), ca.File, theirs.CertFile, theirs.KeyFile)))
	c := startCentre(t, testenv.NATSOptions{Configure: func(o *server.Options) {
		var err error
		o.TLSConfig, err = server.GenTLSConfig(&server.TLSConfigOpts{CertFile: theirs.CertFile, KeyFile: theirs.KeyFile, CaFile: ca.File, Verify: true})
		require.NoError(t, err)
		o.Username, o.Password, o.TLSTimeout, o.AuthTimeout = "edge", secret, testenv.Patience.Seconds(), testenv.Patience.Seconds()
	}}, nats.RootCAs(ca.File), nats.ClientCert(theirs.CertFile, theirs.KeyFile), nats.UserInfo("edge", secret))

	password, trusted := writeFile(t, "old"), &testenv.CA{File: copyOf(t, stale.File)}
	var flags []string
	for link, url := range map[string]string{"mqtt": "ssl://" + mqttAddr, "redis": "rediss://" + redisAddr, "nats": "tls://" + c.Addr} {
		flags = slices.Concat(flags, tlsFlags(link, trusted, ours), []string{"--" + link + "-url", url, "--" + link + "-username", "edge", "--" + link + "-password-file", password})
	}
	g := newGateway(t, flags...)
	g.Launch()
	awaitOutput(t, g, "unknown authority")
	require.NoError(t, os.Rename(copyOf(t, ca.File), trusted.File))
	renew(t, ours, ca.Issue(t, "gateway"))
	g.Signal(syscall.SIGHUP)
	g.awaitProblem("refuses this login")
	g.awaitProblem("check --mqtt-username")

	rdb := store.Client(t)
	require.NoError(t, rdb.ACLSetUser(t.Context(), "edge", "resetpass", ">"+secret).Err())
	require.NoError(t, rdb.ClientKillByFilter(t.Context(), "USER", "edge").Err())
	overwrite(t, password, secret)
	g.Signal(syscall.SIGHUP)
	testenv.Eventually(t, "it is ready", g.Ready)
	publish(t, broker.Addr, "quality/cam1/1", sample(1, 0), "-u", "edge", "-P", secret)
	c.await(1)
	g.requireNoSecret(secret)
}

func TestCentreReloadsItsCertificateAndTokenAndASiteItsPassword(t *testing.T) {
	t.Parallel()
	ca, token := testenv.NewCA(t), writeFile(t, "first")
	files := ca.IssueUntil(t, "centre", time.Now().Add(-time.Minute))
	c := startRealCentre(t, "--nats-tls-cert", files.CertFile, "--nats-tls-key", files.KeyFile, "--http-token-file", token)
	status := func(token string) outcome { return c.command("status", "--http-token", token) }
	status("first").failedWith(t, "--nats-tls-cert expired at")
	password := writeFile(t, c.AddSite("north"))
	g := startGateway(t, "--nats-url", "wss://"+c.WebSocketAddr, "--nats-tls-ca", ca.File, "--nats-username", "north", "--nats-password-file", password)
	g.awaitProblem("Renew it there")

	renew(t, files, ca.IssueUntil(t, "centre", time.Now().AddDate(0, 0, 7)))
	overwrite(t, token, "second")
	c.Signal(syscall.SIGHUP)
	testenv.Eventually(t, "the site is in", func() bool { return g.Metric(`streamgauge_link_up{link="nats"}`) == 1 })
	status("first").failedWith(t, "wants its token")
	require.Regexp(t, `Note +The certificate in --nats-tls-cert expires at`, status("second").out)

	_, renewed, _ := strings.Cut(c.command("site", "add", "north", "--new-password").succeeded(t), "nats-password: ")
	publish(t, g.MQTTAddr, "quality/cam1/1", `{"lostRate":1}`)
	g.awaitProblem("refuses this login")
	overwrite(t, password, renewed)
	g.Signal(syscall.SIGHUP)
	testenv.Eventually(t, "its result is delivered", func() bool { return g.status().Delivered == 1 })
}

func TestMediaServerPasswordIsReloaded(t *testing.T) {
	t.Parallel()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != secret {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, `{"pageCount":0,"items":[]}`)
	}))
	t.Cleanup(api.Close)
	password := writeFile(t, "old")
	g := startGateway(t, "--mediamtx-url", api.URL, "--mediamtx-username", "edge", "--mediamtx-password-file", password)
	g.awaitProblem("login refused")
	overwrite(t, password, secret)
	g.Signal(syscall.SIGHUP)
	testenv.Eventually(t, "it is polled", func() bool { return g.Metric(`streamgauge_media_server_up{server="mediamtx"}`) == 1 })
}
