package centre

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/centreserver"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/devicefile"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/feed"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/ingest/credentials"
	"github.com/streamgauge/streamgauge/reporter/centre/store"
)

type siteCmd struct {
	Add    addCmd    `cmd:"" help:"Give a site a login, and print the settings for its gateway."`
	Remove removeCmd `cmd:"" help:"End a site's access and its alerts. Its history stays."`
	Rename renameCmd `cmd:"" help:"Give a site another name. Its history and its login go with it."`
	List   listCmd   `cmd:"" help:"Show each site's state."`
}

type addCmd struct {
	Name        string `arg:"" help:"The site's name, which goes on its results."`
	SiteURL     string `name:"site-url" placeholder:"URL" help:"How the site reaches the centre, such as wss://centre.example:9482. By default it goes by --nats-ws-listen."`
	NewPassword bool   `env:"-" help:"Replace the password of a site that has one."`
}

// gatewaySettings are keys of a gateway's config file.
type gatewaySettings struct {
	Site          string `yaml:"site"`
	URL           string `yaml:"nats-url"`
	Username      string `yaml:"nats-username"`
	Password      string `yaml:"nats-password"`
	Subject       string `yaml:"nats-subject,omitempty"`
	EventsSubject string `yaml:"events-subject,omitempty"`
}

const maxSiteName = 200

func newName(given string) (string, error) {
	name := strings.TrimSpace(given)
	if name == "" || len(name) > maxSiteName || console.Escape(name) != name {
		return "", fmt.Errorf("the site %.60q: its name must be printable, and of 1 to %d bytes", given, maxSiteName)
	}
	return name, nil
}

// dropLogins deletes those of some names, and reports whether there was any. A renamed site's login keeps its old name.
func dropLogins(logins map[string]credentials.Device, names []string) bool {
	before := len(logins)
	for _, name := range names {
		delete(logins, name)
	}
	return len(logins) < before
}

func (cmd *addCmd) Run(ctx context.Context, con console.Console, c *Cmd) error {
	name, err := newName(cmd.Name)
	if err != nil {
		return err
	} else if c.NATSURL != "" {
		return errors.New("with --nats-url, logins are that server's own: make one there. A site is known from its first message")
	}
	given, err := cmd.settings(con, c, name)
	if err != nil {
		return err
	}
	login := credentials.Device{Name: name}
	if err := errors.Join(c.MakeDir(), login.SetPassword(given.Password)); err != nil {
		return err
	}
	err = devicefile.Edit(c.LoginsFile(), func(logins map[string]credentials.Device) error {
		return c.withStore(func(s *store.Store) error {
			names, err := s.Names(ctx, name)
			if err != nil {
				return err
			} else if dropLogins(logins, names) && !cmd.NewPassword {
				return fmt.Errorf("the site %q has a login, whose password is not kept; --new-password replaces it", name)
			}
			logins[name] = login
			return s.AddSite(ctx, time.Now(), name)
		})
	})
	if err != nil {
		return err
	}
	con.Notef("Put these lines in the config file of that site's gateway (streamgauge run --config FILE). The password is not shown again.")
	return yaml.NewEncoder(con.Out).Encode(given)
}

func (cmd *addCmd) settings(con console.Console, c *Cmd, name string) (gatewaySettings, error) {
	given := gatewaySettings{Site: name, URL: strings.TrimSpace(cmd.SiteURL), Username: name, Password: rand.Text()}
	defaults, err := settings.Defaults[settings.Gateway]()
	if c.NATSSubject != defaults.NATSSubject || c.EventsSubject != defaults.EventsSubject {
		given.Subject, given.EventsSubject = c.NATSSubject, c.EventsSubject
	}
	if err == nil && given.URL == "" {
		given.URL, err = centreserver.SiteURL(&c.Centre)
	}
	if err != nil {
		return given, err
	}
	u, err := url.Parse(given.URL)
	if err != nil || u.Host == "" || u.Scheme != "ws" && u.Scheme != "wss" {
		return given, fmt.Errorf("--site-url %q: must be ws:// or wss://, a host and a port", settings.Redact(given.URL))
	}
	if cmd.SiteURL == "" && net.ParseIP(u.Hostname()).IsLoopback() {
		con.Notef("This nats-url works only on this machine. For another, start the centre with --nats-ws-listen 0.0.0.0:%s, and put in this machine's name.", u.Port())
	}
	return given, nil
}

type removeCmd struct {
	Name string `arg:"" help:"The site's name."`
}

// Run ends the access even if the database is away, unless the login has a former name.
func (cmd *removeCmd) Run(ctx context.Context, con console.Console, c *Cmd) error {
	names, hadLogin := []string{cmd.Name}, false
	err := c.withExistingStore(func(s *store.Store) error {
		all, err := s.Names(ctx, cmd.Name)
		if err != nil {
			return err
		}
		names = all
		return s.RemoveSite(ctx, time.Now(), cmd.Name)
	})
	if _, absent := os.Stat(c.LoginsFile()); !errors.Is(absent, fs.ErrNotExist) && !errors.Is(err, store.ErrFormerName) {
		if err := devicefile.Edit(c.LoginsFile(), func(logins map[string]credentials.Device) error { hadLogin = dropLogins(logins, names); return nil }); err != nil {
			return err
		}
	}
	switch {
	case err != nil && hadLogin:
		return fmt.Errorf("the login of %q is gone, but not its alerts; run this again: %w", cmd.Name, err)
	case err != nil:
		return fmt.Errorf("the site %q: %w", cmd.Name, err)
	case hadLogin:
		con.Notef("Removed %s: its login and its alerts have ended, and its history stays.", console.Name(cmd.Name))
	default:
		con.Notef("Removed %s: its alerts have ended, and its history stays. It has no login here, so stop its gateway, or its next heartbeat brings it back.", console.Name(cmd.Name))
	}
	return nil
}

type renameCmd struct {
	From string `arg:"" name:"old" help:"The site's name."`
	To   string `arg:"" name:"new" help:"A name that no other site has had."`
}

func (cmd *renameCmd) Run(ctx context.Context, con console.Console, c *Cmd) error {
	name, err := newName(cmd.To)
	if err != nil {
		return err
	}
	if err := c.withExistingStore(func(s *store.Store) error { return s.RenameSite(ctx, time.Now(), cmd.From, name) }); err != nil {
		return fmt.Errorf("the site %q: %w", cmd.From, err)
	}
	con.Notef("Renamed %s to %s. Its gateway needs no change: what comes under the old name is stored under the new.", console.Name(cmd.From), console.Name(name))
	return nil
}

type listCmd struct{}

func (listCmd) Run(ctx context.Context, con console.Console, c *Cmd) error {
	location, err := c.Location()
	if err != nil {
		return err
	}
	return c.withExistingStore(func(s *store.Store) error {
		sites, err := s.Sites(ctx, time.Now())
		if err != nil {
			return err
		}
		rows := [][]string{strings.Fields("STATE HEARD STREAMS SILENT BACKLOG INCIDENTS SITE PROBLEMS")}
		for _, site := range sites {
			heard := "never"
			if site.LastHeartbeat != nil {
				heard = feed.Clock(*site.LastHeartbeat, location)
			}
			rows = append(rows, []string{
				string(site.State), heard, fmt.Sprint(site.Streams), fmt.Sprint(site.SilentStreams), fmt.Sprint(site.Backlog), fmt.Sprint(site.Open()),
				console.Name(site.Site), strings.Join(site.Problems, " "),
			})
		}
		return con.Table(rows)
	})
}
