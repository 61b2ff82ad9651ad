package camera

import (
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"

	"github.com/bluenviron/gortsplib/v5/pkg/base"
)

// Login is what a camera asks for. The zero value asks for nothing.
type Login struct {
	User, Password string
	// Basic replaces digest, and QOP makes digest insist on qop=auth.
	Basic, QOP bool
	// NonceUses is how many requests a nonce is good for, or 0 for all.
	NonceUses int
}

type nonce struct {
	text string
	uses int
}

var parameter = regexp.MustCompile(`(\w+)=(?:"([^"]*)"|([^, ]*))`)

// challenge returns nil if the request may pass. Digest is worked out here by RFC 2617, and not by the library that the probe uses.
func (c *client) challenge(request *base.Request) *base.Response {
	l, given := c.Login, strings.Join(request.Header["Authorization"], "")
	if given != "" {
		c.update(func() { c.stats.Logins++ })
	}
	if l.User == "" {
		return nil
	}
	p := map[string]string{}
	for _, match := range parameter.FindAllStringSubmatch(given, -1) {
		p[match[1]] = match[2] + match[3]
	}
	hash := func(parts ...string) string { return fmt.Sprintf("%x", md5.Sum([]byte(strings.Join(parts, ":")))) }
	proof := []string{hash(l.User, "camera", l.Password), p["nonce"], hash(string(request.Method), request.URL.String())}
	if l.QOP {
		proof = []string{proof[0], p["nonce"], fmt.Sprintf("%08x", c.nonce.uses+1), p["cnonce"], "auth", proof[2]}
	}
	switch right := p["response"] == hash(proof...); {
	case l.Basic && given == "Basic "+base64.StdEncoding.EncodeToString([]byte(l.User+":"+l.Password)):
		return nil
	case right && p["nonce"] == c.nonce.text && (l.NonceUses == 0 || c.nonce.uses < l.NonceUses):
		c.nonce.uses++
		return nil
	case !right && given != "":
		c.update(func() { c.stats.Refused++ })
	}
	// As on many cameras, every refusal has a new nonce, and none says that the old one is stale.
	c.nonce = nonce{text: rand.Text()}
	offer := `Digest realm="camera", nonce="` + c.nonce.text + `"`
	if l.Basic {
		offer = `Basic realm="camera"`
	} else if l.QOP {
		offer += `, qop="auth", algorithm=MD5`
	}
	response := status(base.StatusUnauthorized)
	response.Header["WWW-Authenticate"] = base.HeaderValue{offer}
	return response
}
