package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/streamgauge/streamgauge/ingest/credentials"
)

const needsToken = "--http-listen is not a loopback address and no token is set, so only /healthz and /readyz are served; " +
	"set --http-token-file or --http-token"

// access decides who may look. It goes by the address that is bound and not by the caller's,
// since a proxy or a forwarded port makes any caller seem local.
type access struct {
	token    credentials.Secret
	loopback bool
	// name is the host in --http-listen.
	name string
}

type refusal struct {
	status int
	advice string
}

// refusal is nil for a request that may be answered.
func (a access) refusal(r *http.Request) *refusal {
	switch {
	case a.token != nil && !a.hasToken(r):
		return &refusal{http.StatusUnauthorized, "give the server's --http-token as a bearer token, or as the password with any user name"}
	case a.token == nil && !a.loopback:
		return &refusal{http.StatusForbidden, needsToken}
	case a.token == nil && !a.isLocalName(r.Host):
		// A web page elsewhere can point its own name at 127.0.0.1, and so read us through a local browser.
		return &refusal{http.StatusForbidden, "with no token set, only localhost and loopback addresses are answered; " +
			"for another name, set --http-token-file or --http-token"}
	}
	return nil
}

func (a access) hasToken(r *http.Request) bool {
	_, given, _ := r.BasicAuth()
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		given = token
	}
	// Hashing hides the token's length too.
	want, got := sha256.Sum256([]byte(a.token.Get())), sha256.Sum256([]byte(strings.TrimSpace(given)))
	return subtle.ConstantTimeCompare(want[:], got[:]) == 1
}

func (a access) isLocalName(host string) bool {
	name := strings.TrimSuffix((&url.URL{Host: host}).Hostname(), ".")
	// Only HTTP/1.0 can leave the name out, and no browser speaks it.
	return name == "" || strings.EqualFold(name, "localhost") || strings.EqualFold(name, a.name) || net.ParseIP(name).IsLoopback()
}

func (a access) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		refused := a.refusal(r)
		if refused == nil {
			next.ServeHTTP(w, r)
			return
		}
		if refused.status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", `Basic realm="streamgauge", charset="UTF-8"`)
		}
		http.Error(w, refused.advice, refused.status)
	})
}
