package centreserver

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/datadir"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/devicefile"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/feed"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/ingest/credentials"
	"github.com/streamgauge/streamgauge/reporter/centre/ownnats"
)

func (s *Server) prepareNATS(c *settings.Centre, log zerolog.Logger) error {
	config, err := c.OwnNATS(s.Files)
	if err = errors.Join(err, c.MakeDir()); err != nil {
		return err
	}
	lock, err := datadir.Lock(c.Dir(), "centre")
	if errors.Is(err, datadir.ErrLocked) {
		err = errors.New("another centre is running on it; stop that one, or give each a folder of its own")
	}
	if err != nil {
		return fmt.Errorf("--data-dir %s: %w", c.DataDir, err)
	}
	s.held = append(s.held, lock)

	config.Log, config.Logins = log, (&loginsFile{path: c.LoginsFile(), log: log}).read
	logins, err := config.Logins()
	if err != nil {
		return err
	}
	if open := !config.Listen.IP.IsLoopback() || !config.WebSocket.IP.IsLoopback(); open && len(logins) == 0 {
		return errors.New("--nats-listen or --nats-ws-listen is not a loopback address, and no site has a login; add one with `streamgauge centre site add NAME`")
	} else if open && config.TLS == nil {
		log.Warn().Msg("sites' passwords and results cross the network in the clear; give --nats-tls-cert and --nats-tls-key, unless a VPN or a proxy covers that")
	}
	if s.NATS, err = ownnats.New(config); err != nil {
		return fmt.Errorf("--nats-listen or --nats-ws-listen: %w; stop what has that address, give another, or use that server with --nats-url", err)
	}
	// A centre must start on a full disk too, and this only spares `site add` some flags.
	config.WebSocket.Port = s.NATS.WebSocketPort()
	_ = renameio.WriteFile(siteURLFile(c), []byte(siteURL(config)), 0o600)
	return nil
}

// ownStream never drops what is not stored, whatever its age. The store deduplicates, so the stream need not hold ids in memory for long.
func ownStream(config *jetstream.StreamConfig, centreURL string) {
	config.MaxAge, config.Duplicates, config.Metadata = 0, 2*time.Second, map[string]string{feed.CentreKey: centreURL}
	// It is short, and the server would decompress a block again after each garbage collection.
	config.Compression = jetstream.NoCompression
}

func siteURLFile(c *settings.Centre) string { return filepath.Join(c.Dir(), "site-url") }

func siteURL(config ownnats.Config) string {
	scheme, host := "ws://", ""
	if config.TLS != nil {
		scheme = "wss://"
	}
	if config.WebSocket.IP != nil {
		host = config.WebSocket.IP.String()
	}
	return scheme + settings.Reachable(net.JoinHostPort(host, strconv.Itoa(config.WebSocket.Port)))
}

// SiteURL is where sites reach the centre: as these settings say or, if they say nothing of it, as it last ran.
func SiteURL(c *settings.Centre) (string, error) {
	defaults, err := settings.Defaults[settings.Centre]()
	if last, _ := os.ReadFile(siteURLFile(c)); len(last) > 0 && c.NATSWSListen == defaults.NATSWSListen && c.NATSTLS == defaults.NATSTLS {
		return string(last), err
	}
	config, err := c.OwnNATS(nil)
	return siteURL(config), err
}

// loginsFile is read again whenever it has changed.
type loginsFile struct {
	path string
	log  zerolog.Logger

	mu     sync.Mutex
	info   fs.FileInfo
	logins map[string]credentials.Device
	err    error
}

func (f *loginsFile) read() (map[string]credentials.Device, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	info, err := os.Stat(f.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case f.info != nil && os.SameFile(f.info, info) && f.info.ModTime().Equal(info.ModTime()) && f.info.Size() == info.Size() && f.err == nil:
	default:
		failed := f.err != nil
		if f.logins, f.err = devicefile.Read(f.path); f.err != nil && f.info != nil && !failed {
			f.log.Error().Err(f.err).Msg("the sites' logins cannot be read, so no site can connect anew")
		}
		f.info = info
	}
	return f.logins, f.err
}
