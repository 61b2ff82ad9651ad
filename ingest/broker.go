package ingest

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	mochi "github.com/mochi-mqtt/server/v2"
	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"
)

// DefaultMaxConnections is the built-in broker's limit unless another is set.
const DefaultMaxConnections = 20_000

// acceptPause follows a failed Accept, which usually means that file descriptors have run out.
const acceptPause = 100 * time.Millisecond

// broker is the built-in broker. mochi runs each connection but for its messages (see screen). The
// accept loop is ours, because mochi's ends at its first error, has no deadline or limit, and lets
// a panic end the process.
type broker struct {
	server    *mochi.Server
	listeners []listener
	access    *access
	sessions  sessions
	queue     *queue
	rejects   *rejectLog
	log       zerolog.Logger
	setIntake func(up bool)

	maxConnections int
	sockets        *semaphore.Weighted // one each, also before CONNECT
	largePackets   *semaphore.Weighted // bytes
	serial         atomic.Uint64
	connected      atomic.Int64
	up             atomic.Bool
	acceptProblem  atomic.Pointer[string]
}

type listener struct {
	*net.TCPListener
	tls *tls.Config // nil for plain TCP
}

func newBroker(cfg Config, q *queue, rejects *rejectLog, setIntake func(bool)) (*broker, error) {
	c := cfg.Broker
	if err := c.check(); err != nil {
		return nil, err
	}
	access, err := newAccess(c)
	if err != nil {
		return nil, err
	}
	limit := cmp.Or(c.MaxConnections, DefaultMaxConnections)
	b := &broker{
		server: newMochi(), access: access, queue: q, rejects: rejects, log: cfg.Log, setIntake: setIntake,
		maxConnections: limit,
		sockets:        semaphore.NewWeighted(int64(limit)),
		largePackets:   semaphore.NewWeighted(largePacketBytes),
	}
	if err := b.server.AddHook(&hook{}, nil); err != nil {
		return nil, fmt.Errorf("set up the built-in broker: %w", err)
	}

	secure := c.TLS.Clone()
	if access.certificates {
		secure.ClientAuth = tls.RequireAndVerifyClientCert
	}
	if err := errors.Join(
		b.listen("--mqtt-listen", c.Listen, nil, c.AllowAnonymous),
		b.listen("--mqtt-tls-listen", c.TLSListen, secure, c.AllowAnonymous),
	); err != nil {
		b.closeListeners()
		return nil, err
	}
	return b, nil
}

func (c *BrokerConfig) check() error {
	switch {
	case c.Listen == "" && c.TLSListen == "":
		return errors.New("no way in for samples: set --mqtt-listen, --mqtt-tls-listen or --mqtt-url")
	case c.TLSListen != "" && (c.TLS == nil || len(c.TLS.Certificates) == 0 && c.TLS.GetCertificate == nil):
		return fmt.Errorf("--mqtt-tls-listen %q needs --mqtt-tls-cert and --mqtt-tls-key", c.TLSListen)
	case c.TLSListen == "" && c.TLS != nil:
		return errors.New("--mqtt-tls-cert, --mqtt-tls-key and --mqtt-tls-ca need --mqtt-tls-listen or --mqtt-url")
	case c.MaxConnections < 0:
		return fmt.Errorf("--mqtt-max-connections %d: must be 1 or more", c.MaxConnections)
	}
	return nil
}

// newMochi returns a server that is never told to Serve: that would only start housekeeping for
// sessions, retained messages and $SYS topics, of which it keeps none.
func newMochi() *mochi.Server {
	caps := mochi.NewDefaultServerCapabilities()
	caps.MaximumClientWritesPending = 1  // nothing is forwarded, and each slot costs every connection memory
	caps.ReceiveMaximum = math.MaxUint16 // the queue paces senders; they need not wait for each commit
	return mochi.New(&mochi.Options{
		Capabilities:            caps,
		ClientNetReadBufferSize: 16,                            // the least; the framer has the real buffer
		Logger:                  slog.New(slog.DiscardHandler), // it logs whole packets; its errors become rejects
	})
}

func (b *broker) listen(flag, address string, secure *tls.Config, allowAnonymous bool) error {
	if address == "" {
		return nil
	}
	addr, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return fmt.Errorf("%s %q: %w", flag, address, err)
	}
	if !addr.IP.IsLoopback() && !b.access.guarded() && !allowAnonymous {
		return fmt.Errorf("%s %q would let anyone on the network publish: set --mqtt-credentials, "+
			"--mqtt-tls-ca for client certificates, or --mqtt-allow-anonymous", flag, address)
	}
	l, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return fmt.Errorf("%s %q: %w", flag, address, err)
	}
	b.listeners = append(b.listeners, listener{l, secure})
	return nil
}

func (b *broker) addr(secure bool) string {
	for _, l := range b.listeners {
		if (l.tls != nil) == secure {
			return l.Addr().String()
		}
	}
	return ""
}

func (b *broker) closeListeners() {
	for _, l := range b.listeners {
		_ = l.Close()
	}
}

func (b *broker) run(ctx context.Context) {
	var wg sync.WaitGroup
	for _, l := range b.listeners {
		b.log.Info().Stringer("address", l.Addr()).Bool("tls", l.tls != nil).Msg("built-in MQTT broker is listening")
		wg.Go(func() { b.accept(ctx, l, &wg) })
	}
	b.up.Store(true)
	b.setIntake(true)

	<-ctx.Done()
	b.up.Store(false)
	b.setIntake(false)
	b.closeListeners()
	wg.Wait()
}

func (b *broker) accept(ctx context.Context, l listener, wg *sync.WaitGroup) {
	for {
		tcp, err := l.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			problem := "cannot accept connections: " + err.Error()
			b.acceptProblem.Store(&problem)
			b.rejects.connection("", problem)
			sleep(ctx, acceptPause)
			continue
		}
		b.acceptProblem.Store(nil)
		if !b.sockets.TryAcquire(1) {
			b.rejects.connection(tcp.RemoteAddr().String(), fmt.Sprintf("--mqtt-max-connections %d is reached", b.maxConnections))
			_ = tcp.Close()
			continue
		}
		wg.Go(func() {
			defer b.sockets.Release(1)
			newClient(ctx, b, tcp, l.tls).serve()
		})
	}
}

func (b *broker) reload() error {
	if b.access.file == "" {
		return nil
	}
	if err := b.access.load(); err != nil {
		return err
	}
	for _, c := range b.sessions.clients() {
		if !b.access.current(c.device) {
			c.drop(errRevoked)
		}
	}
	b.log.Info().Int("devices", len(*b.access.devices.Load())).Msg("reloaded MQTT credentials")
	return nil
}

func (b *broker) describe(s *Status) {
	s.Up, s.Connections = b.up.Load(), int(b.connected.Load())
	switch problem := b.acceptProblem.Load(); {
	case !s.Up:
		s.Problem = "the built-in broker is not running"
	case problem != nil:
		s.Problem = *problem
	case s.Connections >= b.maxConnections:
		s.Problem = fmt.Sprintf("new devices are refused: --mqtt-max-connections %d is reached", b.maxConnections)
	}
}
