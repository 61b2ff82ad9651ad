package probe_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bluenviron/gortsplib/v5/pkg/base"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/streamgauge/streamgauge/ingest/credentials"
	"github.com/streamgauge/streamgauge/ingest/probe"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/camera"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type streams = map[string]camera.Stream

func parse(t *testing.T, url string, login ...string) probe.Camera {
	c, err := probe.Parse(url)
	require.NoError(t, err)
	if login != nil {
		c.User, c.Password = login[0], login[1]
	}
	return c
}

func try(t *testing.T, c probe.Camera) probe.State {
	return probe.New(probe.Config{Transport: probe.Auto}).Try(t.Context(), c)
}

// running is a prober at work. Its streams are named by their place in its list.
type running struct {
	*probe.Prober
	t       *testing.T
	stop    func()
	log     bytes.Buffer
	mu      sync.Mutex
	samples []telemetry.Sample
}

func nth(i int) telemetry.Stream { return telemetry.Stream{DeviceNum: fmt.Sprint(i), ChannelNum: "1"} }

func run(t *testing.T, transport probe.Transport, cameras ...probe.Camera) *running {
	r := &running{t: t}
	r.Prober = probe.New(probe.Config{Transport: transport, Log: zerolog.New(zerolog.SyncWriter(&r.log)), Emit: func(samples ...telemetry.Sample) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.samples = append(r.samples, samples...)
	}})
	r.set(cameras...)
	ctx, cancel := context.WithCancel(t.Context())
	var done sync.WaitGroup
	done.Go(func() { r.Run(ctx) })
	r.stop = func() { cancel(); done.Wait() }
	t.Cleanup(r.stop)
	return r
}

func (r *running) set(cameras ...probe.Camera) {
	all := map[telemetry.Stream]probe.Camera{}
	for i, c := range cameras {
		all[nth(i)] = c
	}
	r.Set(all)
}

func (r *running) of(i int) (samples []telemetry.Sample, count camera.Count) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.samples {
		if s.Stream == nth(i) {
			if samples = append(samples, s); s.Counts != nil {
				count.Lost, count.Received = count.Lost+s.Counts.Lost, count.Received+s.Counts.Received
			}
		}
	}
	return samples, count
}

func (r *running) await(i, n int) (samples []telemetry.Sample) {
	testenv.Eventually(r.t, fmt.Sprint(n, " samples have come"), func() bool {
		samples, _ = r.of(i)
		return len(samples) >= n
	})
	return samples
}

func TestCountsEqualTheTruthOverEachTransport(t *testing.T) {
	t.Parallel()
	for _, transport := range []probe.Transport{probe.UDP, probe.TCP} {
		t.Run(string(transport), func(t *testing.T) {
			t.Parallel()
			// Its packets are larger than gortsplib reads from UDP.
			script := camera.Script{Loss: 0.05, Reorder: 0.02, Duplicate: 0.02, RestartEvery: 600 * time.Millisecond, Frames: 75, PacketSize: 1500}
			server := testenv.StartCamera(t, camera.Config{Streams: streams{"a": {Script: script}}})
			r := run(t, transport, parse(t, server.URL("a")))
			testenv.Eventually(t, "every packet is counted", func() bool {
				_, count := r.of(0)
				return count.Lost+count.Received >= 75*16
			})
			samples, count := r.of(0)
			require.Equal(t, server.Count("a"), count)
			require.Equal(t, probe.State{Transport: transport}, r.States()[nth(0)])
			var kbits float64
			for _, s := range samples {
				kbits += s.Extras[0].Value
			}
			require.InDelta(t, float64(count.Received)*1488*8/1000, kbits, 3)
		})
	}
}

func TestTCPIsTriedWhenUDPIsRefusedOrBlocked(t *testing.T) {
	t.Parallel()
	server := testenv.StartCamera(t, camera.Config{Streams: streams{"plain": {}, "refused": {NoUDP: true}, "blocked": {BlockUDP: true}}})
	for path, want := range map[string]probe.Transport{"plain": probe.UDP, "refused": probe.TCP, "blocked": probe.TCP} {
		require.Equal(t, probe.State{Transport: want}, try(t, parse(t, server.URL(path))), path)
	}
	fixed := probe.New(probe.Config{Transport: probe.UDP}).Try(t.Context(), parse(t, server.URL("refused")))
	require.Equal(t, probe.NoVideo, fixed.Failure.Reason)
}

func TestStallOverTCPIsLoss(t *testing.T) {
	t.Parallel()
	server := testenv.StartCamera(t, camera.Config{Streams: streams{"a": {StallAt: time.Second, StallFor: 4 * time.Second}}})
	samples := run(t, probe.TCP, parse(t, server.URL("a"))).await(0, 6)
	require.Equal(t, []float64{100, 100}, []float64{samples[2].LostRate, samples[3].LostRate})
}

func TestLogins(t *testing.T) {
	t.Parallel()
	const password = `p@ss:/#"ü`
	for name, login := range map[string]camera.Login{"basic": {Basic: true}, "digest": {}, "qop": {QOP: true}, "a nonce a request": {QOP: true, NonceUses: 1}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			login.User, login.Password = "admin", password
			server := testenv.StartCamera(t, camera.Config{Streams: streams{"a": {}}, Login: login, Timeout: 4})
			run(t, probe.Auto, parse(t, server.URL("a"), "admin", password)).await(0, 6)
			require.Equal(t, []int{1, 0}, []int{server.Stats().Plays, server.Stats().Refused}, "its keep-alives are accepted too")

			require.Equal(t, probe.LoginRefused, try(t, parse(t, server.URL("a"), "admin", "wrong")).Failure.Reason)
			require.Equal(t, 1, server.Stats().Refused, "a wrong password is tried once")
			require.Contains(t, try(t, parse(t, server.URL("a"))).Failure.Detail, "wants a user and a password")
		})
	}
}

func TestRecordersChannelsDoNotLockItsAccount(t *testing.T) {
	t.Parallel()
	server := testenv.StartCamera(t, camera.Config{Streams: streams{"a": {}}, Login: camera.Login{User: "admin", Password: "right"}})
	channels := func(password string) []probe.Camera {
		return slices.Repeat([]probe.Camera{parse(t, server.URL("a"), "admin", password)}, 16)
	}
	r := run(t, probe.Auto, channels("wrong")...)
	testenv.Eventually(t, "all are refused", func() bool {
		for _, state := range r.States() {
			if state.Failure == nil || state.Failure.Reason != probe.LoginRefused {
				return false
			}
		}
		return true
	})
	// Meanwhile, another failure would have been retried.
	run(t, probe.Auto, channels("right")[0]).await(0, 2)
	require.Equal(t, 3, server.Stats().Refused)
	r.set(channels("right")...)
	r.await(15, 1)
}

func redirect(to string) camera.Stream {
	return camera.Stream{Answer: &base.Response{StatusCode: base.StatusFound, Header: base.Header{"Location": {to}}}}
}

func TestLoginFollowsARedirectOnlyOnItsOwnHost(t *testing.T) {
	t.Parallel()
	login, address := camera.Login{User: "admin", Password: "secret", Basic: true}, testenv.FreeAddr(t)
	guarded, open := testenv.StartCamera(t, camera.Config{Streams: streams{"a": {}}, Login: login}), testenv.StartCamera(t, camera.Config{Streams: streams{"a": {}}})
	server := testenv.StartCamera(t, camera.Config{Addr: address, Login: login, Streams: streams{
		"a": {}, "here": redirect("rtsp://" + address + "/a"), "loop": redirect("rtsp://" + address + "/loop"),
		"guarded": redirect(guarded.URL("a")), "open": redirect(open.URL("a")),
	}})
	at := func(path string) probe.State { return try(t, parse(t, server.URL(path), "admin", "secret")) }
	require.Nil(t, at("here").Failure)
	require.Nil(t, at("open").Failure)
	require.Equal(t, probe.LoginRefused, at("guarded").Failure.Reason)
	require.Zero(t, guarded.Stats().Logins+open.Stats().Logins)
	require.ErrorContains(t, at("loop").Failure, "keeps redirecting")
}

func TestRTSPSWithAPrivateCA(t *testing.T) {
	t.Parallel()
	ca := testenv.NewCA(t)
	issued := ca.Issue(t, "camera")
	pair, err := tls.LoadX509KeyPair(issued.CertFile, issued.KeyFile)
	require.NoError(t, err)
	plain := testenv.StartCamera(t, camera.Config{Streams: streams{"a": {}}})
	server := testenv.StartCamera(t, camera.Config{Streams: streams{"a": {}, "down": redirect(plain.URL("a"))}, TLS: &tls.Config{Certificates: []tls.Certificate{pair}}})
	require.ErrorContains(t, try(t, parse(t, server.URL("a"))).Failure, "not trusted")

	pem, err := os.ReadFile(ca.File)
	require.NoError(t, err)
	trusted := &tls.Config{RootCAs: x509.NewCertPool()}
	require.True(t, trusted.RootCAs.AppendCertsFromPEM(pem))
	prober := probe.New(probe.Config{Transport: probe.Auto, TLS: credentials.Hold(trusted)})
	require.Equal(t, probe.State{Transport: probe.TCP}, prober.Try(t.Context(), parse(t, server.URL("a"))))
	require.ErrorContains(t, prober.Try(t.Context(), parse(t, server.URL("down"))).Failure, "not encrypted")
}

// rawServer answers each connection with some bytes, and keeps it open.
func rawServer(t *testing.T, answer string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			defer conn.Close()
			_, _ = conn.Write([]byte(answer)) // The probe may have gone.
		}
	}()
	return "rtsp://" + listener.Addr().String() + "/a"
}

func TestEachBadCameraHasItsReasonAndHarmsOnlyItself(t *testing.T) {
	t.Parallel()
	const secret = "hunter2"
	sdp := base.Header{"Content-Type": {"application/sdp"}}
	server := testenv.StartCamera(t, camera.Config{Streams: streams{
		"good": {}, "audio": {AudioOnly: true}, "sdp": {Answer: &base.Response{StatusCode: 200, Header: sdp, Body: []byte(secret)}},
		"echo": {Answer: &base.Response{StatusCode: 500, StatusMessage: secret}},
		"type": {Answer: &base.Response{StatusCode: 200, Header: base.Header{"Content-Type": {secret}}}},
	}})
	cases := []struct {
		url  string
		want probe.Reason
	}{
		{server.URL("good"), ""}, {rawServer(t, ""), ""}, {"rtsp://" + testenv.FreeAddr(t) + "/a", probe.Unreachable},
		{server.URL("password=" + secret), probe.NoSuchStream}, {server.URL("audio"), probe.NoVideo}, {server.URL("sdp"), probe.NoVideo},
		{server.URL("echo"), probe.Misbehaves}, {server.URL("type"), probe.Misbehaves},
		{rawServer(t, "RTSP/1.0 200 OK\r\nContent-Length: 999999999\r\n\r\n"), probe.Misbehaves}, {rawServer(t, "RTSP/"+secret+" 200 OK\r\n\r\n"), probe.Misbehaves},
	}
	var cameras []probe.Camera
	for _, c := range cases {
		cameras = append(cameras, parse(t, c.url+"?key="+secret, "admin", secret))
	}
	r := run(t, probe.Auto, cameras...)
	for i, c := range cases[2:] {
		testenv.Eventually(t, c.url+" fails", func() bool { return r.States()[nth(i+2)].Failure != nil })
		require.Equal(t, c.want, r.States()[nth(i+2)].Failure.Reason, c.url)
	}
	r.await(0, 2)
	r.stop()
	_, count := r.of(0)
	require.Zero(t, count.Lost)
	require.Equal(t, len(cases)-2, strings.Count(r.log.String(), "not measured"), "each is logged once")
	require.NotContains(t, r.log.String(), secret)
}

func TestCameraThatComesBackIsMeasuredAgain(t *testing.T) {
	t.Parallel()
	cfg := camera.Config{Streams: streams{"a": {}}, Addr: testenv.FreeAddr(t)}
	server := testenv.StartCamera(t, cfg)
	c := parse(t, server.URL("a"))
	r := run(t, probe.Auto, c)
	r.await(0, 1)
	r.set(c, c)
	r.await(1, 1)
	require.Equal(t, 2, server.Stats().Plays, "a new list leaves a camera's session alone")

	server.Close()
	testenv.Eventually(t, "it is unreachable", func() bool { return r.States()[nth(0)].Failure != nil })
	before, _ := r.of(0)
	testenv.StartCamera(t, cfg)
	for _, s := range r.await(0, len(before)+1) {
		require.Zero(t, s.LostRate)
	}
}

func TestBadURLIsNotQuoted(t *testing.T) {
	t.Parallel()
	for _, url := range []string{
		"http://admin:hunter2@cam/a", "admin:hunter2@cam", "rtsp://admin:hunter2#1@cam/a", "rtsp://admin:12/hunter2@cam/a", "rtsp://admin:a@b/hunter2@cam/a",
		"rtsp://admin:hunter2%@cam/a", "rtsp:///hunter2", "rtsp://cam:99999/hunter2",
	} {
		_, err := probe.Parse(url)
		require.Error(t, err, url)
		require.NotContains(t, err.Error(), "hunter2")
	}
	c := parse(t, "RTSP://admin:p@ss%23@Cam/user=a&password=b")
	require.Equal(t, []string{"rtsp://cam:554", "admin", "p@ss#"}, []string{c.String(), c.User, c.Password})
}
