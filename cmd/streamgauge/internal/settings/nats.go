package settings

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// NATS is the link to the centre.
type NATS struct {
	NATSURL       string `name:"nats-url" default:"${natsURL=nats://127.0.0.1:4222}" help:"${natsURLHelp=The central server}, or several joined by commas: nats://, tls://, ws:// or wss://."`
	NATSSubject   string `name:"nats-subject" default:"quality.results" help:"The subject of results."`
	EventsSubject string `default:"quality.events" help:"The subject of events and heartbeats."`
	NATSDomain    string `name:"nats-domain" placeholder:"NAME" help:"The JetStream domain in which tail, report and check look for the stream. The gateway needs none."`

	NATSUsername     string `name:"nats-username" placeholder:"NAME" help:"User at --nats-url."`
	NATSPassword     string `name:"nats-password" placeholder:"TEXT" help:"Its password."`
	NATSPasswordFile string `name:"nats-password-file" placeholder:"FILE" help:"A file that holds the password."`
	NATSToken        string `name:"nats-token" placeholder:"TEXT" help:"A token to log in with."`
	NATSTokenFile    string `name:"nats-token-file" placeholder:"FILE" help:"A file that holds the token."`
	NATSNKeyFile     string `name:"nats-nkey-file" placeholder:"FILE" help:"A file that holds a user's nkey seed."`
	NATSCredsFile    string `name:"nats-creds-file" placeholder:"FILE" help:"A .creds file."`
	NATSTLS          TLS    `embed:"" prefix:"nats-tls-"`
}

// NATSTarget names the servers, without secrets.
func (n NATS) NATSTarget() string {
	servers := n.servers()
	for i, server := range servers {
		servers[i] = Redact(server)
	}
	return strings.Join(servers, ",")
}

func (n NATS) servers() (servers []string) {
	for server := range strings.SplitSeq(n.NATSURL, ",") {
		if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		servers = append(servers, server)
	}
	return servers
}

// NATSOptions returns the servers and the way to log in.
func (n NATS) NATSOptions(files *Files) (nats.Options, error) {
	o := nats.GetDefaultOptions()
	// Only a WebSocket can be compressed, and only if its server agrees.
	o.Servers, o.Name, o.Compression = n.servers(), "streamgauge", true
	for _, server := range o.Servers {
		if _, err := parseURL("nats-url", server, "nats", "tls", "ws", "wss"); err != nil {
			if len(o.Servers) > 1 && strings.Contains(n.NATSURL, "@") {
				// The part may be half of a password with a comma in it.
				return o, fmt.Errorf("--nats-url %q: is not a list of valid URLs; in a password, percent-escape , / ? # @ and %%", Redact(n.NATSURL))
			}
			return o, err
		}
	}
	if n.NATSDomain != "" && (!publishable(n.NATSDomain) || strings.ContainsAny(n.NATSDomain, ".*>")) {
		return o, fmt.Errorf("--nats-domain %q: must be one word, with no dots, spaces or wildcards", n.NATSDomain)
	}
	err := errors.Join(n.usePasswords(files, &o), n.useTLS(files, &o), n.useKeys(&o), checkSubjects(n.NATSSubject, n.EventsSubject))
	return o, err
}

// usePasswords and useTLS set callbacks, which the library asks at each connection.
func (n NATS) usePasswords(files *Files, o *nats.Options) error {
	password, badPassword := secret(files, "nats-password", n.NATSPassword, n.NATSPasswordFile)
	token, badToken := secret(files, "nats-token", n.NATSToken, n.NATSTokenFile)
	o.UserInfo = func() (string, string) { return n.NATSUsername, password.Get() }
	// A login in the URL wins, and the library refuses a handler beside it.
	if !strings.Contains(n.NATSURL, "@") {
		o.TokenHandler = token.Get
	}
	return errors.Join(badPassword, badToken)
}

func (n NATS) useTLS(files *Files, o *nats.Options) error {
	config, err := n.NATSTLS.config("nats", files)
	if o.TLSConfig, o.Secure = config.Get(), config != nil; o.Secure {
		o.RootCAsCB = func() (*x509.CertPool, error) { return config.Get().RootCAs, nil }
		if n.NATSTLS.Cert != "" {
			o.TLSCertCB = func() (tls.Certificate, error) { return config.Get().Certificates[0], nil }
		}
	}
	return err
}

func (n NATS) useKeys(o *nats.Options) error {
	switch {
	case n.NATSNKeyFile != "" && n.NATSCredsFile != "":
		return errors.New("--nats-nkey-file and --nats-creds-file are both set: keep one")
	case n.NATSNKeyFile != "":
		use, err := nats.NkeyOptionFromSeed(n.NATSNKeyFile)
		if err != nil {
			return fmt.Errorf("--nats-nkey-file %s: %w", n.NATSNKeyFile, err)
		}
		return use(o)
	case n.NATSCredsFile != "":
		if err := nats.UserCredentials(n.NATSCredsFile)(o); err != nil {
			return fmt.Errorf("--nats-creds-file %s: %w", n.NATSCredsFile, err)
		}
	}
	return nil
}

// ConnectNATS connects once, and then reconnects for ever.
func (n NATS) ConnectNATS() (*nats.Conn, error) {
	o, err := n.NATSOptions(nil)
	if err != nil {
		return nil, err
	}
	o.MaxReconnect, o.ReconnectWait, o.Timeout, o.PingInterval = -1, time.Second, 5*time.Second, 10*time.Second
	conn, err := o.Connect()
	if err != nil {
		return nil, fmt.Errorf("connect to --nats-url %s: %w", n.NATSTarget(), err)
	}
	return conn, nil
}

// JetStream returns the API of the domain's JetStream, or else of the server's own.
func (n NATS) JetStream(conn *nats.Conn) jetstream.JetStream {
	timeout := jetstream.WithDefaultTimeout(5 * time.Second)
	// Only a bad option fails these.
	js, _ := jetstream.New(conn, timeout)
	if n.NATSDomain != "" {
		js, _ = jetstream.NewWithDomain(conn, n.NATSDomain, timeout)
	}
	return js
}

// checkSubjects refuses what cannot be published on.
func checkSubjects(results, events string) error {
	const rule = "must be words joined by dots, with no spaces or wildcards, in at most 255 bytes"
	switch {
	case !publishable(results):
		return fmt.Errorf("--nats-subject %q: %s", results, rule)
	case !publishable(events):
		return fmt.Errorf("--events-subject %q: %s", events, rule)
	case results == events:
		return fmt.Errorf("--events-subject %q: must differ from --nats-subject", events)
	}
	return nil
}

func publishable(subject string) bool {
	return len(subject) <= 255 && !slices.ContainsFunc(strings.Split(subject, "."), func(word string) bool {
		return word == "" || word == "*" || word == ">" ||
			strings.ContainsFunc(word, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	})
}
