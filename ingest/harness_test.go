package ingest_test

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/ingest/broker"
	"github.com/streamgauge/streamgauge/ingest/decode"
	"github.com/streamgauge/streamgauge/ingest/endpoint"
	"github.com/streamgauge/streamgauge/ingest/subscriber"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/window"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

func TestMain(m *testing.M) {
	logging.Disable()
	goleak.VerifyTestMain(m)
}

// undated has no timestamp, so the store counts every copy of it.
const undated = `{"lostRate":1.5}`

// dated returns the i-th sample of a stream.
func dated(i int) string {
	return fmt.Sprintf(`{"lostRate":1,"timestamp":%d}`, 1772403000000+int64(i)*1000)
}

// store is a window.Store on a Redis of its own, which notes what it is asked.
type store struct {
	*window.Store
	redis       *testenv.Redis
	up, gaveWay atomic.Bool
	// adding keeps a stopped intake's last call apart from its successor's first.
	adding sync.Mutex

	mu      sync.Mutex
	commits []int    // sizes
	devices []string // of the samples, in order
}

func newStore(t testing.TB, change ...func(*window.Config)) *store {
	t.Helper()
	cfg := window.DefaultConfig()
	cfg.Site = "test"
	for _, f := range change {
		f(&cfg)
	}
	s := &store{redis: testenv.StartRedis(t)}
	rdb := redis.NewClient(&redis.Options{Addr: s.redis.Addr, ReadTimeout: testenv.Patience, MaxRetries: -1, DialerRetries: 1})
	t.Cleanup(func() { _ = rdb.Close() })
	s.Store = window.New(rdb, cfg)
	require.NoError(t, s.Open(t.Context()))
	return s
}

func (s *store) Add(ctx context.Context, samples []telemetry.Sample) ([]window.Outcome, error) {
	s.adding.Lock()
	defer s.adding.Unlock()
	outcomes, err := s.Store.Add(ctx, samples)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.commits = append(s.commits, len(samples))
		for _, sample := range samples {
			s.devices = append(s.devices, sample.DeviceNum)
		}
	}
	return outcomes, err
}

func (s *store) RoomForBacklog() bool {
	s.adding.Lock()
	defer s.adding.Unlock()
	return s.Store.RoomForBacklog()
}

func (s *store) Undecided(samples []telemetry.Sample) time.Duration {
	s.adding.Lock()
	defer s.adding.Unlock()
	return s.Store.Undecided(samples)
}

func (s *store) SetIntake(up bool) {
	s.up.Store(up)
	s.Store.SetIntake(up)
}

func (s *store) GiveWay(d time.Duration) {
	s.gaveWay.Store(true)
	s.Store.GiveWay(d)
}

func (s *store) added() (commits []int, devices []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.commits), slices.Clone(s.devices)
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// gateway is a running Pipeline.
type gateway struct {
	*ingest.Pipeline
	t    testing.TB
	log  logBuffer
	stop func()
	// These are set with the built-in broker.
	broker        *broker.Broker
	addr, tlsAddr string
}

func newDecoder(t testing.TB, topic string) *decode.Decoder {
	t.Helper()
	d, err := decode.New(decode.Config{Topic: topic})
	require.NoError(t, err)
	return d
}

func (g *gateway) start(s ingest.Store, topic string, sources ...ingest.Source) *gateway {
	t := g.t
	g.Pipeline = ingest.New(s, newDecoder(t, topic), zerolog.New(&g.log), sources...)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- g.Run(ctx) }()
	g.stop = sync.OnceFunc(func() {
		cancel()
		select {
		case err := <-done:
			assert.NoError(t, err)
		case <-time.After(testenv.Patience / 2):
			t.Error("Run did not return")
		}
	})
	t.Cleanup(g.stop)
	return g
}

func (g *gateway) listen(cfg broker.Config) *broker.Broker {
	cfg.MaxConnections, cfg.MaxConnectionsName, cfg.Log = cmp.Or(cfg.MaxConnections, broker.DefaultMaxConnections), "the limit", zerolog.New(&g.log)
	g.broker = broker.New(cfg)
	var err error
	if g.addr, err = g.broker.Listen("127.0.0.1:0", false); err == nil && cfg.TLS != nil {
		g.tlsAddr, err = g.broker.Listen("127.0.0.1:0", true)
	}
	require.NoError(g.t, err)
	return g.broker
}

func startBroker(t testing.TB, s ingest.Store, cfg broker.Config) *gateway {
	t.Helper()
	g := &gateway{t: t}
	return g.start(s, "", g.listen(cfg)).awaitUp()
}

func subscriberAt(t testing.TB, address string) subscriber.Config {
	u, err := url.Parse(address)
	require.NoError(t, err)
	return subscriber.Config{
		Endpoint: endpoint.New(*u), ClientID: "gateway", Filter: "quality/#", LoginName: "the login", ClientIDName: "gateway id",
		SubscriptionFile: filepath.Join(t.TempDir(), "subscriptions"), SessionFile: filepath.Join(t.TempDir(), "session"),
	}
}

func (g *gateway) subscribe(cfg subscriber.Config) *subscriber.Subscriber {
	cfg.Log = zerolog.New(&g.log)
	source, err := subscriber.New(cfg)
	require.NoError(g.t, err)
	return source
}

func start(t testing.TB, s ingest.Store, cfg subscriber.Config) *gateway {
	t.Helper()
	g := &gateway{t: t}
	return g.start(s, cfg.Filter, g.subscribe(cfg))
}

// up is the state of a source that works.
func up(connections int) ingest.State { return ingest.State{Up: true, Connections: connections} }

func (g *gateway) await(what string, done func(ingest.Status) bool) {
	g.t.Helper()
	deadline := time.Now().Add(testenv.Patience)
	for !done(g.Status()) {
		if time.Now().After(deadline) {
			require.Failf(g.t, "gave up waiting until "+what, "%+v\n%s", g.Status(), g.log.String())
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func (g *gateway) awaitUp() *gateway {
	g.t.Helper()
	g.await("it is up", func(s ingest.Status) bool { return s.Up })
	return g
}

func (g *gateway) awaitProblem(text string) {
	g.t.Helper()
	g.await("its problem is "+text, func(s ingest.Status) bool { return strings.Contains(s.Problem, text) })
}

func (g *gateway) awaitHeldBack() {
	g.t.Helper()
	g.await("it holds back", func(s ingest.Status) bool { return s.HeldBack != nil })
}

func (g *gateway) awaitStored(n int) {
	g.t.Helper()
	g.await(fmt.Sprint(n, " are stored"), func(s ingest.Status) bool { return s.Stored >= uint64(n) })
	require.EqualValues(g.t, n, g.Status().Stored)
}

func (g *gateway) awaitReject(reason, cause string) (found ingest.Reject) {
	g.t.Helper()
	g.await("it rejects with "+reason+": "+cause, func(ingest.Status) bool {
		return slices.ContainsFunc(g.Rejects().Latest, func(r ingest.Reject) bool {
			found = r
			return r.Reason == reason && strings.Contains(r.Cause, cause)
		})
	})
	return found
}

// mosquittoPub runs the real client at QoS 1, unless args say otherwise, and returns what it printed.
func mosquittoPub(t *testing.T, addr, topic, payload string, args ...string) (string, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, testenv.Program(t, "mosquitto_pub"),
		append([]string{"-h", "127.0.0.1", "-p", testenv.Port(addr), "-t", topic, "-q", "1", "-s"}, args...)...)
	cmd.Stdin = strings.NewReader(payload)
	out, err := cmd.CombinedOutput()
	require.NoError(t, ctx.Err(), "mosquitto_pub got no answer")
	return string(out), err
}

func publish(t *testing.T, addr, topic, payload string, args ...string) {
	t.Helper()
	out, err := mosquittoPub(t, addr, topic, payload, args...)
	require.NoError(t, err, out)
	require.Empty(t, out)
}

func refused(t *testing.T, addr string, args ...string) {
	t.Helper()
	out, err := mosquittoPub(t, addr, "quality/cam1/1", undated, args...)
	require.Error(t, err, out)
}

func loadTLS(t *testing.T, ca *testenv.CA) (*x509.CertPool, []tls.Certificate) {
	t.Helper()
	pem, err := os.ReadFile(ca.File)
	require.NoError(t, err)
	pool := x509.NewCertPool()
	require.True(t, pool.AppendCertsFromPEM(pem))
	files := ca.Issue(t, "gateway")
	cert, err := tls.LoadX509KeyPair(files.CertFile, files.KeyFile)
	require.NoError(t, err)
	return pool, []tls.Certificate{cert}
}

// device is a client that sends exactly the packets that it is told to.
type device struct {
	net.Conn
	t       testing.TB
	in      *bufio.Reader
	version byte
	resumed bool
}

type login struct {
	id, user, password string
	v5, keep           bool
	keepAlive          uint16 // seconds
	will               string // a topic
}

func dial(t testing.TB, addr string) *device {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(testenv.Patience)))
	return &device{Conn: conn, t: t, in: bufio.NewReaderSize(conn, 256), version: 4}
}

func connect(t testing.TB, addr string, l login) *device {
	t.Helper()
	d := dial(t, addr)
	d.sendConnect(l)
	d.expectConnack()
	return d
}

func (d *device) sendConnect(l login) {
	d.t.Helper()
	pk := packets.Packet{FixedHeader: packets.FixedHeader{Type: packets.Connect}, Connect: packets.ConnectParams{
		ProtocolName: []byte("MQTT"), ClientIdentifier: l.id, Clean: !l.keep, Keepalive: l.keepAlive,
		UsernameFlag: l.user != "", Username: []byte(l.user), PasswordFlag: l.user != "", Password: []byte(l.password),
		WillFlag: l.will != "", WillTopic: l.will, WillPayload: []byte(undated),
	}}
	if l.v5 {
		d.version = 5
		pk.Properties = packets.Properties{ReceiveMaximum: 1, SessionExpiryInterval: 600, SessionExpiryIntervalFlag: l.keep}
	}
	pk.ProtocolVersion = d.version
	var buf bytes.Buffer
	require.NoError(d.t, pk.ConnectEncode(&buf))
	d.send(buf.Bytes())
}

func (d *device) expectConnack() {
	d.t.Helper()
	kind, body := d.read()
	require.Equal(d.t, []byte{packets.Connack, 0}, []byte{kind, body[1]})
	d.resumed = body[0] == 1
}

func (d *device) send(p []byte) {
	d.t.Helper()
	_, err := d.Write(p)
	require.NoError(d.t, err)
}

// packet encodes a PUBLISH.
func (d *device) packet(qos byte, id int, topic, payload string) []byte {
	body := append(binary.BigEndian.AppendUint16(nil, uint16(len(topic))), topic...)
	if qos > 0 {
		body = binary.BigEndian.AppendUint16(body, uint16(id))
	}
	if d.version == 5 {
		body = append(body, 0)
	}
	body = append(body, payload...)
	return append(binary.AppendUvarint([]byte{packets.Publish<<4 | qos<<1}, uint64(len(body))), body...)
}

// pipeline sends n messages, with ids from 1, without waiting for them or their acknowledgements.
func (d *device) pipeline(n int, qos byte, message func(i int) (topic, payload string)) {
	go func() {
		out := bufio.NewWriter(d.Conn)
		for i := range n {
			topic, payload := message(i)
			_, _ = out.Write(d.packet(qos, i+1, topic, payload)) // a failure shows as a missing acknowledgement
		}
		_ = out.Flush()
	}()
}

// publish sends one message at QoS 1 and waits for its acknowledgement.
func (d *device) publish(topic, payload string) {
	d.t.Helper()
	d.send(d.packet(1, 1, topic, payload))
	d.expect(packets.Puback, 1)
}

func (d *device) release(id int) {
	d.t.Helper()
	d.send([]byte{packets.Pubrel<<4 | 2, 2, byte(id >> 8), byte(id)})
}

func (d *device) read() (kind byte, body []byte) {
	d.t.Helper()
	first, err := d.in.ReadByte()
	require.NoError(d.t, err)
	size, err := binary.ReadUvarint(d.in)
	require.NoError(d.t, err)
	body = make([]byte, size)
	_, err = io.ReadFull(d.in, body)
	require.NoError(d.t, err)
	return first >> 4, body
}

// expect reads an acknowledgement of success.
func (d *device) expect(kind byte, id int) {
	d.t.Helper()
	got, body := d.read()
	require.Equal(d.t, []byte{kind, byte(id >> 8), byte(id)}, append([]byte{got}, body...))
}

func (d *device) expectAll(kind byte, n int) {
	d.t.Helper()
	for i := range n {
		d.expect(kind, i+1)
	}
}

// expectNothing proves that the broker has read all that was sent and has answered none of it.
func (d *device) expectNothing() {
	d.t.Helper()
	d.send([]byte{packets.Pingreq << 4, 0})
	kind, _ := d.read()
	require.Equal(d.t, packets.Pingresp, kind)
}

func (d *device) expectClosed() {
	d.t.Helper()
	_, err := io.Copy(io.Discard, d.in)
	require.NotErrorIs(d.t, err, os.ErrDeadlineExceeded)
}

// fleet is the i-th message of 50 devices that each send a dated sample in turn.
func fleet(i int) (topic, payload string) { return fmt.Sprintf("quality/cam%d/1", i%50), dated(i / 50) }
