package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
)

// Client asks a running gateway or centre.
type Client struct {
	// kind is "gateway" or "centre", shown where it is in errors, and flag what names that.
	kind, shown, flag string
	base, token       string
	timeout           time.Duration
}

// LocalClient asks the one that listens as these settings say.
func LocalClient(kind string, s settings.HTTP) (Client, error) {
	token, err := s.Token(nil)
	if err != nil {
		return Client{}, err
	}
	host, port, err := net.SplitHostPort(s.HTTPListen)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		return Client{}, fmt.Errorf("--http-listen %q: must be HOST:PORT, such as 127.0.0.1:9480", settings.Redact(s.HTTPListen))
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	address := net.JoinHostPort(host, port)
	return Client{kind, address, "--http-listen or --config", "http://" + address, token.Get(), 5 * time.Second}, nil
}

// ClientAt asks the one at the URL that a flag gives, where http:// may be left out.
func ClientAt(kind, flag, address string, access settings.HTTPAccess) (Client, error) {
	if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
		address = "http://" + address
	}
	base, err := settings.BaseURL(flag, address)
	token, badToken := access.Token(nil)
	return Client{kind, settings.Redact(base), "--" + flag, base, token.Get(), time.Minute}, errors.Join(err, badToken)
}

// maxAnswer is in bytes, and holds a report of half a million streams.
const maxAnswer = 256 << 20

// Get returns the JSON at a path, if genuine finds that it is from the right kind of server.
func Get[T any](ctx context.Context, c Client, path string, genuine func(*T) bool) (value T, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base+path, nil)
	if err != nil {
		return value, err
	}
	if c.token != "" {
		request.SetBasicAuth("", c.token)
	}
	// A transport of its own keeps the token away from any proxy that the environment names.
	client := http.Client{Timeout: c.timeout, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return value, fmt.Errorf("no %s answers at %s; start one, or give its %s: %w", c.kind, c.shown, c.flag, errors.Unwrap(err))
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	switch {
	case err != nil:
		return value, fmt.Errorf("read the answer from %s: %w", c.shown, err)
	case response.StatusCode == http.StatusUnauthorized:
		return value, fmt.Errorf("the %s at %s wants its token: give the right --http-token-file or --http-token", c.kind, c.shown)
	case response.StatusCode != http.StatusOK:
		return value, fmt.Errorf("%s answered %d: %.200q", c.shown, response.StatusCode, strings.TrimSpace(string(body)))
	case json.Unmarshal(body, &value) != nil || !genuine(&value):
		return value, fmt.Errorf("what answers at %s is not a streamgauge %s", c.shown, c.kind)
	}
	return value, nil
}
