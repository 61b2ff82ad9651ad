// Package endpoint reaches an MQTT broker over TCP, TLS or WebSocket.
package endpoint

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"

	"github.com/streamgauge/streamgauge/ingest/credentials"
)

// Schemes are those that a broker's URL may have.
var Schemes = []string{"tcp", "ssl", "ws", "wss", "mqtt", "mqtts"}

var ports = map[string]string{"tcp": "1883", "mqtt": "1883", "ssl": "8883", "mqtts": "8883", "ws": "80", "wss": "443"}

// Endpoint is where a broker is, and how to log in to it.
type Endpoint struct {
	url      url.URL // with a port, without user and password
	Username string
	Password credentials.Secret
	TLS      credentials.TLS
}

// New takes a URL with one of Schemes, and the user and password in it.
func New(u url.URL) Endpoint {
	password, _ := u.User.Password()
	e := Endpoint{url: u, Username: u.User.Username(), Password: credentials.Hold(password)}
	e.url.User, e.url.Host = nil, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), ports[u.Scheme]))
	return e
}

// String leaves out the path and query, which may hold a token.
func (e Endpoint) String() string { return e.url.Scheme + "://" + e.url.Host }

// Encrypted reports whether the scheme uses TLS.
func (e Endpoint) Encrypted() bool {
	return slices.Contains([]string{"ssl", "mqtts", "wss"}, e.url.Scheme)
}

// Dialer makes connections to brokers.
type Dialer struct {
	Timeout time.Duration
	// WrapTCP, if set, goes around the socket, beneath any TLS. A WebSocket has a ReadBuffer of bytes in its place.
	WrapTCP    func(*net.TCPConn) net.Conn
	ReadBuffer int
}

// Dial connects, and leaves logging in to the caller.
func (d Dialer) Dial(ctx context.Context, e Endpoint) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	if strings.HasPrefix(e.url.Scheme, "ws") {
		return d.dialWebSocket(ctx, e)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", e.url.Host)
	if err == nil && d.WrapTCP != nil {
		conn = d.WrapTCP(conn.(*net.TCPConn))
	}
	if err != nil || !e.Encrypted() {
		return conn, err
	}
	config := cmp.Or(e.TLS.Get(), &tls.Config{}).Clone()
	config.ServerName = cmp.Or(config.ServerName, e.url.Hostname())
	secure := tls.Client(conn, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return secure, nil
}

// dialWebSocket does not keep a shutdown waiting for paho's dialer, which takes no context.
func (d Dialer) dialWebSocket(ctx context.Context, e Endpoint) (net.Conn, error) {
	type result struct {
		conn net.Conn
		err  error
	}
	dialed := make(chan result)
	go func() {
		conn, err := paho.NewWebsocket(e.url.String(), e.TLS.Get(), d.Timeout, nil, &paho.WebsocketOptions{ReadBufferSize: d.ReadBuffer})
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
