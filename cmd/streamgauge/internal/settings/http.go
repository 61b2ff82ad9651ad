package settings

import (
	"errors"
	"strings"

	"github.com/streamgauge/streamgauge/ingest/credentials"
)

// HTTP is the status page, the API and the metrics.
type HTTP struct {
	HTTPListen string `name:"http-listen" default:"${httpListen=127.0.0.1:9480}" help:"Address of the status page, the API and /metrics."`
	HTTPAccess
}

// HTTPAccess is the token that guards them.
type HTTPAccess struct {
	HTTPToken     string `name:"http-token" placeholder:"TEXT" help:"Asked for on all but /healthz and /readyz, as a bearer token or a password. Needed off loopback."`
	HTTPTokenFile string `name:"http-token-file" placeholder:"FILE" help:"A file that holds the token."`
}

// Token is nil if none is set.
func (h HTTPAccess) Token(files *Files) (credentials.Secret, error) { return hold(files, h.readToken) }

// readToken drops spaces around it, since they would not survive a header.
func (h HTTPAccess) readToken() (string, error) {
	given, err := ValueOrFile("http-token", h.HTTPToken, h.HTTPTokenFile)
	token := strings.TrimSpace(given)
	if given != "" && (token == "" || strings.ContainsAny(token, "\r\n")) {
		return "", errors.New("--http-token or --http-token-file: the token must be one line, and not blank")
	}
	return token, err
}

// BaseURL returns a flag's http(s) URL, ready for a path to be added.
func BaseURL(flag, address string) (string, error) {
	u, err := parseURL(flag, address, "http", "https")
	if err != nil {
		return "", err
	}
	u.RawQuery, u.Fragment = "", ""
	return strings.TrimRight(u.String(), "/"), nil
}
