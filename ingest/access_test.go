package ingest_test

import (
	"crypto/tls"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/ingest/broker"
	"github.com/streamgauge/streamgauge/ingest/credentials"
	"github.com/streamgauge/streamgauge/testenv"
)

const password = "hunter2"

func withPassword(t testing.TB, d credentials.Device) credentials.Device {
	t.Helper()
	require.NoError(t, d.SetPassword(password))
	return d
}

func deviceList(devices ...credentials.Device) map[string]credentials.Device {
	all := map[string]credentials.Device{}
	for _, d := range devices {
		all[d.Name] = d
	}
	return all
}

func twoCameras(t *testing.T) map[string]credentials.Device {
	return deviceList(withPassword(t, credentials.Device{Name: "cam1"}), withPassword(t, credentials.Device{Name: "cam2"}))
}

func as(user string, more ...string) []string {
	return append([]string{"-u", user, "-P", password}, more...)
}

func TestPasswords(t *testing.T) {
	t.Parallel()
	g := startBroker(t, newStore(t), broker.Config{Devices: twoCameras(t)})
	for _, version := range []string{"mqttv311", "mqttv5"} {
		publish(t, g.addr, "quality/cam1/1", undated, as("cam1", "-V", version)...)
		refused(t, g.addr, "-V", version, "-i", "gate", "-u", "cam1", "-P", password+"x")
		refused(t, g.addr, "-V", version, "-u", "cam1")
		refused(t, g.addr, as("cam3", "-V", version)...)
		refused(t, g.addr, "-V", version)
	}
	g.awaitReject(ingest.ReasonConnection, `wrong password for user "cam1"`)
	g.awaitReject(ingest.ReasonConnection, `"cam3" is not in the credentials file`)
	g.awaitReject(ingest.ReasonConnection, "no user name")
	g.stop()
	require.EqualValues(t, 8, g.Rejects().Counts[ingest.ReasonConnection])
	require.EqualValues(t, 2, g.Status().Stored)
	require.Contains(t, fmt.Sprint(g.Rejects()), "gate (127.0.0.1:")
	require.NotContains(t, fmt.Sprint(g.Rejects(), g.log.String()), password)
}

func TestDevicePublishesOnlyForItselfAndItsGrants(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	g := startBroker(t, s, broker.Config{Devices: deviceList(
		withPassword(t, credentials.Device{Name: "cam1"}),
		withPassword(t, credentials.Device{Name: "nvr", Grants: []string{"cam2"}}),
		withPassword(t, credentials.Device{Name: "poller", GrantAll: true}),
	)})
	const three = `[{"deviceNum":"cam3","channelNum":1,"lostRate":1},{"deviceNum":"cam1","channelNum":1,"lostRate":1},{"deviceNum":"cam2","channelNum":1,"lostRate":1}]`
	publish(t, g.addr, "quality/cam2/1", undated, as("cam1")...)
	require.Equal(t, `"cam1" has no grant to publish for deviceNum "cam2"`, g.awaitReject(ingest.ReasonForbidden, "").Cause)
	out, _ := mosquittoPub(t, g.addr, "quality/CAM1/1", undated, as("cam1", "-V", "mqttv5", "-q", "2")...)
	require.Contains(t, out, "Not authorized")
	for _, user := range []string{"cam1", "nvr", "poller"} {
		publish(t, g.addr, "quality", three, as(user)...)
	}
	_, devices := s.added()
	require.Equal(t, []string{"cam1", "cam2", "cam3", "cam1", "cam2"}, devices)
	require.EqualValues(t, 6, g.Rejects().Counts[ingest.ReasonForbidden])
}

func TestClientIDIsTakenOverOnlyByTheSameDevice(t *testing.T) {
	t.Parallel()
	g := startBroker(t, newStore(t), broker.Config{Devices: twoCameras(t)})
	first := connect(t, g.addr, login{id: "camera", user: "cam1", password: password})
	publish(t, g.addr, "quality/cam2/1", undated, as("cam2", "-i", "camera")...)
	refused(t, g.addr, "-i", "camera", "-u", "cam1", "-P", "wrong")
	first.publish("quality/cam1/1", undated)

	publish(t, g.addr, "quality/cam1/1", undated, as("cam1", "-i", "camera")...)
	first.expectClosed()
	g.awaitStored(3)
}

func TestWillIsNotASample(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	g := startBroker(t, s, broker.Config{Devices: twoCameras(t)})
	require.NoError(t, connect(t, g.addr, login{id: "a", user: "cam1", password: password, will: "quality/cam2/1"}).Close())
	g.await("it has left", func(s ingest.Status) bool { return s.Connections == 0 })
	publish(t, g.addr, "quality/cam1/1", undated, as("cam1", "--will-topic", "status/cam1", "--will-retain")...)
	_, devices := s.added()
	require.Equal(t, []string{"cam1"}, devices)
}

func TestReload(t *testing.T) {
	t.Parallel()
	entry := func(name string) credentials.Device { return withPassword(t, credentials.Device{Name: name}) }
	all := deviceList(entry("kept"), entry("removed"), entry("changed"), withPassword(t, credentials.Device{Name: "demoted", GrantAll: true}))
	g := startBroker(t, newStore(t), broker.Config{Devices: all})
	online := map[string]*device{}
	for _, name := range []string{"kept", "removed", "changed", "demoted"} {
		online[name] = connect(t, g.addr, login{id: "x", user: name, password: password})
	}
	delete(all, "removed")
	all["added"] = entry("added")
	all["demoted"] = credentials.Device{Name: "demoted", Hash: all["demoted"].Hash}
	changed := all["changed"]
	require.NoError(t, changed.SetPassword("new"))
	all["changed"] = changed
	refused(t, g.addr, as("added")...)
	g.broker.SetDevices(all)
	for _, name := range []string{"removed", "changed", "demoted"} {
		online[name].expectClosed()
	}
	g.awaitReject(ingest.ReasonConnection, "removed or changed")
	refused(t, g.addr, as("removed")...)
	refused(t, g.addr, as("changed")...)
	publish(t, g.addr, "quality/changed/1", undated, "-u", "changed", "-P", "new")

	publish(t, g.addr, "quality/added/1", undated, as("added")...)
	online["kept"].publish("quality/kept/1", undated)
	g.awaitStored(3)
}

func TestTLSWithPasswords(t *testing.T) {
	t.Parallel()
	ca := testenv.NewCA(t)
	_, cert := loadTLS(t, ca)
	g := startBroker(t, newStore(t), broker.Config{
		TLS: credentials.Hold(&tls.Config{Certificates: cert}), Devices: twoCameras(t),
	})
	refused(t, g.tlsAddr, "--cafile", ca.File)
	refused(t, g.addr)
	publish(t, g.tlsAddr, "quality/cam1/1", undated, as("cam1", "--cafile", ca.File, "-V", "mqttv5", "-q", "2")...)
	g.awaitStored(1)
}

func showing(t *testing.T, trusted, issuer *testenv.CA, name string, more ...string) []string {
	cert := issuer.Issue(t, name)
	return append([]string{"--cafile", trusted.File, "--cert", cert.CertFile, "--key", cert.KeyFile}, more...)
}

func TestClientCertificates(t *testing.T) {
	t.Parallel()
	ca, s := testenv.NewCA(t), newStore(t)
	pool, cert := loadTLS(t, ca)
	g := startBroker(t, s, broker.Config{TLS: credentials.Hold(&tls.Config{Certificates: cert, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert})})

	refused(t, g.tlsAddr, "--cafile", ca.File)
	g.awaitReject(ingest.ReasonConnection, "TLS handshake")
	refused(t, g.tlsAddr, showing(t, ca, testenv.NewCA(t), "cam1")...)
	refused(t, g.tlsAddr, showing(t, ca, ca, "")...)
	g.awaitReject(ingest.ReasonConnection, "no common name")
	refused(t, g.addr, as("cam1")...)
	g.awaitReject(ingest.ReasonConnection, "certificate is required")

	publish(t, g.tlsAddr, "quality/cam2/1", undated, showing(t, ca, ca, "cam1", as("cam2")...)...)
	g.awaitReject(ingest.ReasonForbidden, "cam2")
	publish(t, g.tlsAddr, "quality/cam1/1", undated, showing(t, ca, ca, "cam1")...)
	_, devices := s.added()
	require.Equal(t, []string{"cam1"}, devices)
}

func TestClientCertificatesWithCredentials(t *testing.T) {
	t.Parallel()
	ca := testenv.NewCA(t)
	pool, cert := loadTLS(t, ca)
	g := startBroker(t, newStore(t), broker.Config{
		TLS:     credentials.Hold(&tls.Config{Certificates: cert, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert}),
		Devices: deviceList(credentials.Device{Name: "nvr", Grants: []string{"cam2"}}, withPassword(t, credentials.Device{Name: "cam1"})),
	})
	refused(t, g.tlsAddr, showing(t, ca, ca, "retired")...)
	g.awaitReject(ingest.ReasonConnection, `"retired" is not in the credentials file`)
	refused(t, g.addr, "-u", "nvr")
	g.awaitReject(ingest.ReasonConnection, "only with a client certificate")
	publish(t, g.tlsAddr, "quality/cam2/1", undated, showing(t, ca, ca, "nvr")...)
	publish(t, g.addr, "quality/cam1/1", undated, as("cam1")...)
	g.awaitStored(2)
}

func TestListeningBeyondLoopbackNeedsAGuardOrARequest(t *testing.T) {
	t.Parallel()
	pool, cert := loadTLS(t, testenv.NewCA(t))
	for _, c := range []struct {
		cfg  broker.Config
		want error
	}{
		{broker.Config{}, broker.ErrUnguarded},
		{broker.Config{TLS: credentials.Hold(&tls.Config{Certificates: cert})}, broker.ErrUnguarded},
		{broker.Config{AllowAnonymous: true}, nil},
		{broker.Config{Devices: deviceList()}, nil},
		{broker.Config{TLS: credentials.Hold(&tls.Config{Certificates: cert, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert})}, nil},
	} {
		b := broker.New(c.cfg)
		_, err := b.Listen(":0", c.cfg.TLS != nil)
		require.Equal(t, c.want, err)
		require.NoError(t, b.Close())
	}
}
