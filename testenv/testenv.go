// Package testenv runs real servers on loopback for tests, the fault run and the benchmark.
// Each can stop and come back on the same address. It does not import testing.
package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"sync"
	"time"

	"github.com/streamgauge/streamgauge/testenv/faulty"
)

// TB is the part of testing.TB that this package needs.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
	TempDir() string
}

// Patience bounds every wait for something that should happen soon. It is long so that a loaded
// machine does not fail a test.
const Patience = 60 * time.Second

// Eventually waits until done reports true, and fails with what after Patience.
func Eventually(t TB, what string, done func() bool) {
	t.Helper()
	if !Poll(Patience, 10*time.Millisecond, done) {
		t.Fatalf("gave up after %v waiting until %s", Patience, what)
	}
}

// Poll reports whether done came true within limit.
func Poll(limit, interval time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(limit); !done(); time.Sleep(interval) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// Program returns the path of a program, or fails with advice on installing it.
func Program(t TB, name string) string {
	t.Helper()
	// Debian puts mosquitto and nats-server in /usr/sbin, which is not on an ordinary user's PATH.
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	t.Fatalf("%s is not on PATH: `make test` installs the servers that the tests need, "+
		"or install them with `apt-get install redis-server mosquitto mosquitto-clients`", name)
	return ""
}

// reservations keeps a UDP socket open for each port handed out, so that no other process that uses
// this package takes the TCP port of that number while its server is stopped.
var reservations struct {
	sync.Mutex
	sockets []net.PacketConn
}

// FreeAddr reserves a loopback address.
func FreeAddr(t TB) string {
	t.Helper()
	for range 1000 {
		// Below the range from which the kernel picks ports for outgoing connections.
		addr := fmt.Sprintf("127.0.0.1:%d", 12000+rand.IntN(20000))
		socket, err := net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		listener, err := net.Listen("tcp", addr)
		if err != nil {
			socket.Close()
			continue
		}
		reservations.Lock()
		reservations.sockets = append(reservations.sockets, socket)
		reservations.Unlock()
		Must(t, listener.Close())
		return addr
	}
	t.Fatalf("no free port on loopback")
	return ""
}

// StartLink starts a link to a host:port address, which ends with the test.
func StartLink(t TB, target string) *faulty.Link {
	link, err := faulty.NewLink(target)
	Must(t, err)
	t.Cleanup(link.Close)
	return link
}

// Port returns the port of a host:port address.
func Port(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

func accepts(addr string) bool {
	conn, err := net.DialTimeout("tcp", addr, time.Second)
	if err != nil {
		return false
	}
	conn.Close()
	return true
}

// Must fails t with err, unless that is nil.
func Must(t TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
