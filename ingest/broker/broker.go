// Package broker is the built-in MQTT broker. It takes samples, and forwards nothing.
package broker

import (
	"context"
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

	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/ingest/credentials"
)

// DefaultMaxConnections is a limit that suits a small box.
const DefaultMaxConnections = 20_000

// acceptPause follows a failed Accept, which usually means that file descriptors have run out.
const acceptPause = 100 * time.Millisecond

// Config sets up a broker.
type Config struct {
	// TLS is for a secure listener. With ClientCAs set, ClientAuth must require a certificate.
	TLS credentials.TLS
	// Devices are those that may connect, by name. Nil asks for no password.
	Devices map[string]credentials.Device
	// AllowAnonymous permits a listener beyond loopback with no Devices or client certificates.
	AllowAnonymous bool
	MaxConnections int
	// MaxConnectionsName is what messages call that setting.
	MaxConnectionsName string
	Log                zerolog.Logger
}

// Broker is an ingest.Source. mochi handles every packet but those of the steady state (see interceptPacket).
// The accept loop is ours, because mochi's ends at its first error, has no deadline or limit, and lets
// a panic end the process.
type Broker struct {
	cfg       Config
	server    *mochi.Server
	listeners []listener
	access    *access
	sessions  sessions
	sink      *ingest.Sink

	sockets       *semaphore.Weighted // one each, also before CONNECT
	budgets       budgets
	serial        atomic.Uint64
	connected     atomic.Int64
	up            atomic.Bool
	acceptProblem atomic.Pointer[string]
}

type listener struct {
	*net.TCPListener
	tls credentials.TLS // nil for plain TCP
}

// New returns a broker that does not listen yet.
func New(cfg Config) *Broker {
	return &Broker{
		cfg: cfg, server: newMochi(), access: newAccess(cfg),
		sockets: semaphore.NewWeighted(int64(cfg.MaxConnections)), budgets: newBudgets(),
	}
}

// newMochi returns a server that is never told to Serve: that would only start housekeeping for
// sessions, retained messages and $SYS topics, of which it keeps none.
func newMochi() *mochi.Server {
	caps := mochi.NewDefaultServerCapabilities()
	caps.MaximumClientWritesPending = 1  // nothing is forwarded, and each slot costs every connection memory
	caps.ReceiveMaximum = math.MaxUint16 // the queue paces senders; they need not wait for each commit
	server := mochi.New(&mochi.Options{
		Capabilities:            caps,
		ClientNetReadBufferSize: 16,                            // the least; the framer has the real buffer
		Logger:                  slog.New(slog.DiscardHandler), // it logs whole packets; its errors become rejects
	})
	_ = server.AddHook(&hook{}, nil) // It fails only if the hook's Init does.
	return server
}

// ErrUnguarded refuses a listener that neither passwords nor certificates guard.
var ErrUnguarded = errors.New("would let anyone on the network publish")

// Listen binds a host:port address before Run, and returns it as bound. Run or Close releases it.
func (b *Broker) Listen(address string, secure bool) (bound string, err error) {
	addr, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return "", err
	}
	if !addr.IP.IsLoopback() && !b.access.guarded() && !b.cfg.AllowAnonymous {
		return "", ErrUnguarded
	}
	var l listener
	if l.TCPListener, err = net.ListenTCP("tcp", addr); err != nil {
		return "", err
	}
	if secure {
		l.tls = b.cfg.TLS
	}
	b.listeners = append(b.listeners, l)
	return l.Addr().String(), nil
}

// Close releases the addresses.
func (b *Broker) Close() (err error) {
	for _, l := range b.listeners {
		err = errors.Join(err, l.Close())
	}
	return err
}

// Run serves until ctx ends.
func (b *Broker) Run(ctx context.Context, sink *ingest.Sink) {
	b.sink = sink
	var wg sync.WaitGroup
	for _, l := range b.listeners {
		b.cfg.Log.Info().Stringer("address", l.Addr()).Bool("tls", l.tls != nil).Msg("built-in MQTT broker is listening")
		wg.Go(func() { b.accept(ctx, l, &wg) })
	}
	b.up.Store(true)
	sink.StateChanged()

	<-ctx.Done()
	b.up.Store(false)
	sink.StateChanged()
	b.Close()
	wg.Wait()
}

func (b *Broker) accept(ctx context.Context, l listener, wg *sync.WaitGroup) {
	for {
		tcp, err := l.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			problem := "cannot accept connections: " + err.Error()
			b.acceptProblem.Store(&problem)
			b.rejectConnection("", problem)
			wake.Sleep(ctx.Done(), acceptPause)
			continue
		}
		b.acceptProblem.Store(nil)
		if !b.sockets.TryAcquire(1) {
			b.rejectConnection(tcp.RemoteAddr().String(), b.limitReached())
			_ = tcp.Close()
			continue
		}
		wg.Add(1)
		go newConn(ctx, b, tcp, l.tls.Get()).serve(func() {
			b.sockets.Release(1)
			wg.Done()
		})
	}
}

func (b *Broker) rejectConnection(client, cause string) {
	b.sink.Reject(ingest.Reject{Reason: ingest.ReasonConnection, Cause: cause, Client: client})
}

func (b *Broker) limitReached() string {
	return fmt.Sprintf("%s %d is reached", b.cfg.MaxConnectionsName, b.cfg.MaxConnections)
}

// SetDevices replaces Config.Devices, and disconnects those that were removed or changed.
func (b *Broker) SetDevices(devices map[string]credentials.Device) {
	b.access.load(devices)
	for _, c := range b.sessions.clients() {
		if !b.access.current(c.Device) {
			c.drop(errRevoked)
		}
	}
}

// State counts the devices that are logged in.
func (b *Broker) State() ingest.State {
	s := ingest.State{Up: b.up.Load(), Connections: int(b.connected.Load())}
	switch problem := b.acceptProblem.Load(); {
	case !s.Up:
		s.Problem = "the built-in broker is not running"
	case problem != nil:
		s.Problem = *problem
	case s.Connections >= b.cfg.MaxConnections:
		s.Problem = "new devices are refused: " + b.limitReached()
	}
	return s
}
