package poll

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/streamgauge/streamgauge/ingest/credentials"
)

// API is where a media server answers, and how to log in.
type API struct {
	// URL has no user, password or query.
	URL      url.URL
	User     string
	Password credentials.Secret
	// TLS is for https. Nil trusts the system's CAs.
	TLS credentials.TLS
}

// String leaves out the path, which may hold a token.
func (a API) String() string { return a.URL.Scheme + "://" + a.URL.Host }

const (
	// inParallel is how many requests are in flight at most.
	inParallel = 8
	// mostBytes bounds an answer.
	mostBytes = 128 << 20
)

var (
	errNotFound = errors.New("the server has no such API (404); is that the address of its API?")
	errLogin    = errors.New("login refused")
)

// client keeps the login from any proxy that the environment names, and from where a redirect leads.
type client struct {
	API
	http http.Client
}

func newClient(api API) *client {
	dialTLS := func(ctx context.Context, network, address string) (net.Conn, error) {
		return (&tls.Dialer{Config: api.TLS.Get()}).DialContext(ctx, network, address)
	}
	return &client{api, http.Client{
		Transport:     &http.Transport{DialTLSContext: dialTLS, MaxIdleConnsPerHost: inParallel, IdleConnTimeout: 2 * pollTimeout},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// get gives read the answer. Its errors hold neither the query nor anything that the server said.
func (c *client) get(ctx context.Context, path string, query url.Values, read func(*json.Decoder) error) error {
	u := c.URL.JoinPath(path)
	u.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return errors.Unwrap(err)
	}
	if c.User != "" {
		request.SetBasicAuth(c.User, c.Password.Get())
	}
	response, err := c.http.Do(request)
	if err != nil {
		return fmt.Errorf("unreachable: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	body := io.LimitReader(response.Body, mostBytes)
	defer io.Copy(io.Discard, body) //nolint:errcheck // It only lets the connection be used again.
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusNotFound:
		return errNotFound
	case http.StatusUnauthorized, http.StatusForbidden:
		return errLogin
	default:
		return fmt.Errorf("the server answers with status %d", response.StatusCode)
	}
	if err := read(json.NewDecoder(body)); err != nil {
		return fmt.Errorf("its answer to %s cannot be read: %w", path, err)
	}
	return nil
}

// eachItem reads an object. It gives the elements of one array to visit as they come, so that a list of
// thousands is never in memory whole, and returns the number that another member holds.
func eachItem[T any](d *json.Decoder, array, member string, visit func(*T)) (number int, err error) {
	if token, err := d.Token(); err != nil || token != json.Delim('{') {
		return 0, errors.Join(errors.New("it is not a JSON object"), err)
	}
	for err == nil && d.More() {
		var key json.Token
		if key, err = d.Token(); err != nil {
			return 0, err
		}
		switch key {
		case member:
			err = d.Decode(&number)
		case array:
			var opening json.Token
			if opening, err = d.Token(); opening != json.Delim('[') {
				continue
			}
			for err == nil && d.More() {
				var item T
				if err = d.Decode(&item); err == nil {
					visit(&item)
				}
			}
			if err == nil {
				_, err = d.Token()
			}
		default:
			err = d.Decode(new(json.RawMessage))
		}
	}
	if err == nil {
		_, err = d.Token()
	}
	return number, err
}
