package ingest

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync/atomic"

	paho "github.com/eclipse/paho.mqtt.golang"
)

type transport struct {
	port           string
	tls, webSocket bool
}

var transports = map[string]transport{
	"tcp": {port: "1883"}, "mqtt": {port: "1883"},
	"ssl": {port: "8883", tls: true}, "tls": {port: "8883", tls: true}, "mqtts": {port: "8883", tls: true},
	"ws": {port: "80", webSocket: true}, "wss": {port: "443", tls: true, webSocket: true},
}

// endpoint is where an external broker is, and how to log in to it.
type endpoint struct {
	transport
	url                *url.URL // with a port, without user and password
	username, password string
	tlsConfig          *tls.Config
}

func newEndpoint(c SubscriberConfig) (*endpoint, error) {
	u, err := url.Parse(c.URL)
	// An unescaped / ? or # in a password ends the host early, and the rest would pass for a path.
	if err != nil || u.User == nil && strings.Contains(c.URL, "@") {
		return nil, fmt.Errorf("--mqtt-url %q is not a URL such as tcp://broker:1883; in a password, percent-escape signs such as / ? # %%", redact(c.URL))
	}
	t, known := transports[u.Scheme]
	switch {
	case !known || u.Hostname() == "":
		return nil, fmt.Errorf("--mqtt-url %q must be tcp://, ssl://, ws:// or wss:// and a host", redact(c.URL))
	case c.TLS != nil && !t.tls:
		return nil, fmt.Errorf("--mqtt-url %q is not encrypted: use ssl:// or wss:// with --mqtt-tls-ca and --mqtt-tls-cert", redact(c.URL))
	}
	password, _ := u.User.Password()
	e := &endpoint{
		transport: t, url: u, tlsConfig: c.TLS,
		username: cmp.Or(c.Username, u.User.Username()), password: cmp.Or(c.Password, password),
	}
	if e.username == "" && e.password != "" {
		return nil, errors.New("--mqtt-password needs --mqtt-username")
	}
	u.User, u.Host = nil, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), t.port))
	return e, nil
}

// redact hides what may be a password or token in a URL that may not parse.
func redact(raw string) string {
	if at := strings.LastIndex(raw, "@"); at >= 0 {
		scheme, _, found := strings.Cut(raw[:at], "://")
		if raw = "…" + raw[at:]; found {
			raw = scheme + "://" + raw
		}
	}
	raw, _, _ = strings.Cut(raw, "?")
	return raw
}

// String leaves out the path and query, which may hold a token.
func (e *endpoint) String() string { return e.url.Scheme + "://" + e.url.Host }

func (e *endpoint) dial(ctx context.Context, paced *atomic.Bool) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, linkTimeout)
	defer cancel()
	if e.webSocket {
		return e.dialWebSocket(ctx)
	}
	tcp, err := new(net.Dialer).DialContext(ctx, "tcp", e.url.Host)
	if err != nil {
		return nil, err
	}
	conn := &pacedConn{tcp.(*net.TCPConn), pacer{on: paced, nudge: true}}
	if !e.tls {
		return conn, nil
	}
	config := cmp.Or(e.tlsConfig, &tls.Config{}).Clone()
	config.ServerName = cmp.Or(config.ServerName, e.url.Hostname())
	secure := tls.Client(conn, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return secure, nil
}

// dialWebSocket does not keep a shutdown waiting for paho's dialer, which takes no context.
func (e *endpoint) dialWebSocket(ctx context.Context) (net.Conn, error) {
	type result struct {
		conn net.Conn
		err  error
	}
	dialed := make(chan result)
	go func() {
		conn, err := paho.NewWebsocket(e.url.String(), e.tlsConfig, linkTimeout, nil, &paho.WebsocketOptions{ReadBufferSize: linkReadBuffer})
		select {
		case dialed <- result{conn, err}:
		case <-ctx.Done():
			if err == nil {
				_ = conn.Close()
			}
		}
	}()
	select {
	case r := <-dialed:
		return r.conn, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
