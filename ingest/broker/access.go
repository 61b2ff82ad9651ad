package broker

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/x509"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/ingest/credentials"
)

// access decides who may connect to the built-in broker. Its rules are the same on every listener.
type access struct {
	passwords    bool // there is a list of devices
	certificates bool // the TLS listener requires client certificates

	loading sync.Mutex
	devices atomic.Pointer[map[string]*account]
	// hashing leaves a core for samples while a whole fleet logs in, or someone guesses passwords.
	hashing *semaphore.Weighted
}

type account struct {
	credentials.Device
	// proven is a digest of the password that last matched. It spares a returning device the slow hash.
	proven atomic.Pointer[[sha256.Size]byte]
}

func newAccess(c Config) *access {
	a := &access{
		passwords: c.Devices != nil, certificates: c.TLS != nil && c.TLS.Get().ClientCAs != nil,
		hashing: semaphore.NewWeighted(int64(max(1, runtime.GOMAXPROCS(0)-1))),
	}
	a.devices.Store(&map[string]*account{})
	a.load(c.Devices)
	return a
}

func (a *access) guarded() bool { return a.passwords || a.certificates }

// load takes a new list. An unchanged device keeps its account, which is how current knows it.
func (a *access) load(devices map[string]credentials.Device) {
	a.loading.Lock()
	defer a.loading.Unlock()
	old, next := *a.devices.Load(), make(map[string]*account, len(devices))
	for name, d := range devices {
		if next[name] = old[name]; next[name] == nil || !next[name].Equal(&d) {
			next[name] = &account{Device: d}
		}
	}
	a.devices.Store(&next)
}

// current reports whether a device that identify returned is still as the list has it.
func (a *access) current(d *credentials.Device) bool {
	if !a.passwords {
		return true
	}
	entry := (*a.devices.Load())[d.Name]
	return entry != nil && &entry.Device == d
}

// identify returns the device that a client has proved to be, or nil if the broker is open to all.
func (a *access) identify(ctx context.Context, chains [][]*x509.Certificate, user string, password []byte) (*credentials.Device, error) {
	switch {
	case !a.guarded():
		return nil, nil
	case len(chains) > 0:
		return a.byCertificate(chains[0][0].Subject.CommonName)
	case !a.passwords:
		return nil, errors.New("a client certificate is required: connect to the TLS listener")
	case user == "":
		return nil, errors.New("no user name was given")
	}
	entry := (*a.devices.Load())[user]
	switch {
	case entry == nil:
		return nil, fmt.Errorf("user %q is not in the credentials file", ingest.Excerpt(user))
	case entry.Hash == "":
		return nil, fmt.Errorf("user %q may connect only with a client certificate", user)
	}
	return &entry.Device, a.checkPassword(ctx, entry, password)
}

func (a *access) byCertificate(name string) (*credentials.Device, error) {
	if name == "" {
		return nil, errors.New("the client certificate has no common name")
	}
	if !a.passwords {
		return &credentials.Device{Name: name}, nil
	}
	entry := (*a.devices.Load())[name]
	if entry == nil {
		return nil, fmt.Errorf("the certificate's common name %q is not in the credentials file", ingest.Excerpt(name))
	}
	return &entry.Device, nil
}

func (a *access) checkPassword(ctx context.Context, entry *account, password []byte) error {
	digest := sha256.Sum256(append([]byte(entry.Hash), password...))
	proven := func() bool {
		p := entry.proven.Load()
		return p != nil && subtle.ConstantTimeCompare(p[:], digest[:]) == 1
	}
	if proven() {
		return nil
	}
	if err := a.hashing.Acquire(ctx, 1); err != nil {
		return ingest.ErrStopping
	}
	defer a.hashing.Release(1)
	// A device that tired of waiting and came again finds its first attempt done.
	if !proven() && !entry.HasPassword(password) {
		return fmt.Errorf("wrong password for user %q", entry.Name)
	}
	entry.proven.Store(&digest)
	return nil
}
