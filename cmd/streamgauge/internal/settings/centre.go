package settings

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/feed"
	"github.com/streamgauge/streamgauge/reporter/centre/notify"
	"github.com/streamgauge/streamgauge/reporter/centre/ownnats"
	"github.com/streamgauge/streamgauge/reporter/centre/store"
)

// Centre holds every setting of `centre`.
type Centre struct {
	DataDir         string `group:"Store" default:"${dataDir}" help:"Holds its NATS, its SQLite file and the sites' logins, in centre/. Created if missing."`
	DatabaseURL     string `group:"Store" name:"database-url" placeholder:"URL" help:"Use this PostgreSQL in place of SQLite: postgres://USER:PASSWORD@HOST/DATABASE."`
	DatabaseURLFile string `group:"Store" name:"database-url-file" placeholder:"FILE" help:"A file that holds that URL."`
	KeepWindows     string `group:"Store" default:"14d" help:"How long single results are kept."`
	KeepRollups     string `group:"Store" default:"397d" help:"How long hourly and daily totals and incidents are kept. The default is 13 months."`

	Notify    []string `group:"Notifications" sep:"none" placeholder:"URL" help:"Tell this URL when an incident opens or closes. Repeatable. An http(s):// URL gets JSON; others are shoutrrr's."`
	PublicURL string   `group:"Notifications" name:"public-url" placeholder:"URL" help:"Where people reach this centre, for the links in notifications. By default it goes by --http-listen."`
	Zone      `group:"Notifications"`

	NATSListen   string `group:"NATS" name:"nats-listen" default:"127.0.0.1:4222" help:"Address of its own NATS. On loopback it needs no login."`
	NATSWSListen string `group:"NATS" name:"nats-ws-listen" default:"127.0.0.1:9482" help:"Address of its compressed WebSocket, for sites. --nats-tls-cert and --nats-tls-key give both TLS."`
	NATS         `kong:"group='NATS',set='natsURL=',set='natsURLHelp=A server of yours in place of its own'"`
	HTTP         `group:"HTTP and logs" set:"httpListen=127.0.0.1:9481"`
	Log          `group:"HTTP and logs"`
}

// Dir is the centre's part of the data folder.
func (c *Centre) Dir() string { return filepath.Join(c.DataDir, "centre") }

// SQLiteFile is used without --database-url.
func (c *Centre) SQLiteFile() string { return filepath.Join(c.Dir(), "centre.db") }

// LoginsFile holds the sites' logins, in the format of the gateway's credentials file.
func (c *Centre) LoginsFile() string { return filepath.Join(c.Dir(), "sites.jsonl") }

// OpenStore does not connect. It returns the database's name too, without secrets.
func (c *Centre) OpenStore(files *Files) (_ *store.Store, target string, err error) {
	held, err := hold(files, func() (string, error) {
		address, err := ValueOrFile("database-url", c.DatabaseURL, c.DatabaseURLFile)
		return strings.TrimSpace(address), err
	})
	if err != nil {
		return nil, "", err
	}
	address := held.Get()
	if address == "" {
		if err := c.MakeDir(); err != nil {
			return nil, "", err
		}
		s, err := store.SQLite(c.SQLiteFile())
		return s, c.SQLiteFile(), err
	}
	// One with no host, as for a socket, is good too.
	if !strings.HasPrefix(address, "postgres:///") && !strings.HasPrefix(address, "postgresql:///") {
		if _, err := parseURL("database-url", address, "postgres", "postgresql"); err != nil {
			return nil, "", err
		}
	}
	s, err := store.Postgres(held.Get)
	if err != nil {
		return nil, "", fmt.Errorf("--database-url %q: %w", Redact(address), err)
	}
	return s, Redact(address), nil
}

// MakeDir makes Dir, for its owner alone.
func (c *Centre) MakeDir() error {
	if c.DataDir == "" {
		return errors.New(`--data-dir "": must name a folder`)
	}
	if err := os.MkdirAll(c.Dir(), 0o700); err != nil {
		return fmt.Errorf("--data-dir %s: %w", c.DataDir, err)
	}
	return nil
}

// Retention reads --keep-windows and --keep-rollups.
func (c *Centre) Retention() (keep store.Retention, err error) {
	var good bool
	if keep.Windows, good = feed.ParseAge(c.KeepWindows); !good || keep.Windows.Hours() < 1 {
		return keep, fmt.Errorf("--keep-windows %q: give a length of time of an hour or more, such as 14d", c.KeepWindows)
	}
	// 13m is minutes, and so falls short too.
	if keep.Rollups, good = feed.ParseAge(c.KeepRollups); !good || keep.Rollups < keep.Windows {
		return keep, fmt.Errorf("--keep-rollups %q: give a number of days, such as 397d, and no less than --keep-windows %s", c.KeepRollups, c.KeepWindows)
	}
	return keep, nil
}

// Receivers reads --notify.
func (c *Centre) Receivers() (all []*notify.Receiver, err error) {
	given := map[string]bool{}
	for i, address := range c.Notify {
		if strings.TrimSpace(address) == "" {
			continue
		}
		receiver, err := notify.NewReceiver(address)
		if err != nil {
			return nil, fmt.Errorf("--notify, number %d: %w", i+1, err)
		}
		if !given[receiver.Digest] {
			all, given[receiver.Digest] = append(all, receiver), true
		}
	}
	return all, nil
}

// Wording is for a centre whose HTTP server has an address.
func (c *Centre) Wording(httpAddr string) (w notify.Wording, err error) {
	if w.Location, err = c.Location(); err != nil {
		return w, err
	}
	if w.BaseURL = "http://" + Reachable(httpAddr); c.PublicURL != "" {
		w.BaseURL, err = BaseURL("public-url", c.PublicURL)
		w.BaseURL = Redact(w.BaseURL)
	}
	return w, err
}

// Reachable puts this machine's name in an address that stands for all its interfaces.
func Reachable(address string) string {
	host, port, _ := net.SplitHostPort(address)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host, _ = os.Hostname()
	}
	return net.JoinHostPort(host, port)
}

// OwnNATS returns the settings of the centre's own server, without its logins and its logger.
func (c *Centre) OwnNATS(files *Files) (config ownnats.Config, err error) {
	listen := func(flag, address string) (net.TCPAddr, error) {
		resolved, err := net.ResolveTCPAddr("tcp", address)
		if err != nil || address == "" {
			return net.TCPAddr{}, fmt.Errorf("--%s %q: must be HOST:PORT, such as 0.0.0.0:9482", flag, Redact(address))
		}
		return *resolved, nil
	}
	var errs [5]error
	config.Dir, config.Subjects = filepath.Join(c.Dir(), "nats"), []string{c.NATSSubject, c.EventsSubject}
	config.Listen, errs[0] = listen("nats-listen", c.NATSListen)
	config.WebSocket, errs[1] = listen("nats-ws-listen", c.NATSWSListen)
	config.TLS, errs[2] = c.NATSTLS.config("nats", files)
	errs[3] = checkSubjects(c.NATSSubject, c.EventsSubject)
	if c.NATSUsername+c.NATSPassword+c.NATSPasswordFile+c.NATSToken+c.NATSTokenFile+c.NATSNKeyFile+c.NATSCredsFile+c.NATSDomain+c.NATSTLS.CA != "" {
		errs[4] = errors.New("a NATS login, --nats-domain and --nats-tls-ca need --nats-url; the logins of the centre's own NATS come from `streamgauge centre site add`")
	}
	return config, errors.Join(errs[:]...)
}
