// Package notify words the centre's notices, and delivers them at least once to each receiver.
package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/nicholas-fedor/shoutrrr"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Receiver is one URL to notify.
type Receiver struct {
	// Name holds no secret. Digest stands for the URL in the database.
	Name, Digest string
	send         func(context.Context, Message) error
	secrets      *strings.Replacer
}

// NewReceiver takes an http(s) URL, or one of shoutrrr's. Its errors never hold the URL.
func NewReceiver(address string) (*Receiver, error) {
	address = strings.TrimSpace(address)
	u, err := url.Parse(address)
	if err != nil || !strings.Contains(address, "://") {
		return nil, errors.New("it is not a URL, such as https://HOST/PATH or ntfy://HOST/TOPIC")
	}
	r := &Receiver{Name: u.Scheme, Digest: telemetry.Digest([]byte(address)), secrets: secretsOf(u)}
	if u.Scheme == "http" || u.Scheme == "https" {
		if u.Host == "" {
			return nil, errors.New("it names no host")
		}
		r.Name, r.send = u.Host, func(ctx context.Context, m Message) error { return post(ctx, address, m) }
		return r, nil
	}
	router, err := shoutrrr.CreateSender(address)
	if err != nil {
		return nil, errors.New(r.redact(err))
	}
	r.send = func(_ context.Context, m Message) error { return errors.Join(router.Send(m.Text, nil)...) }
	return r, nil
}

// secretsOf hides each longer word of a URL's login, path and query.
func secretsOf(u *url.URL) *strings.Replacer {
	password, _ := u.User.Password()
	var pairs []string
	for _, word := range append(strings.FieldsFunc(u.Path+"?"+u.RawQuery, func(r rune) bool { return strings.ContainsRune("/?&=", r) }), u.User.Username(), password) {
		if len(word) >= 8 || word != "" && word == password {
			pairs = append(pairs, word, "…")
		}
	}
	return strings.NewReplacer(pairs...)
}

var anyURL = regexp.MustCompile(`[\w+]+://[^\s"]+`)

// redact is needed because a service's error may repeat the URL, or one made from it.
func (r *Receiver) redact(err error) string {
	return fmt.Sprintf("%.300s", r.secrets.Replace(anyURL.ReplaceAllString(strings.ToValidUTF8(err.Error(), "?"), "…")))
}

// sendWithin is also shoutrrr's limit.
const sendWithin = 10 * time.Second

// A redirect would turn the POST into a GET, whose 200 would pass for a delivery.
var client = &http.Client{Timeout: sendWithin, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func post(ctx context.Context, address string, m Message) error {
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}
