// Package probe measures a camera's loss by playing its video over RTSP. It reads RTP headers, and decodes nothing.
package probe

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strings"
)

// Camera is where a stream is, and how to log in. It can be compared.
type Camera struct {
	// address has no user or password, but its path and query may hold them.
	address        url.URL
	User, Password string
}

var ports = map[string]string{"rtsp": "554", "rtsps": "322"}

// Parse reads an rtsp:// or rtsps:// URL. Its errors do not quote it, since it may hold a password anywhere.
func Parse(address string) (Camera, error) {
	scheme, _, _ := strings.Cut(strings.ToLower(address), "://")
	u, err := url.Parse(address)
	switch {
	case ports[scheme] == "":
		return Camera{}, errors.New("must start with rtsp:// or rtsps://")
	// An @ further on is the end of a password that has cut the host short.
	case err != nil || u.Hostname() == "" || strings.Contains(address, "#") || u.User == nil && strings.Contains(address, "@"):
		return Camera{}, errors.New("is not a valid URL; in a password, percent-escape / ? # @ % and spaces")
	case strings.Contains(u.Path+u.RawQuery, "@"):
		return Camera{}, errors.New("has an @ after its host; in a password, percent-escape / ? # and @")
	}
	if _, err := net.LookupPort("tcp", cmp.Or(u.Port(), "1")); err != nil {
		return Camera{}, errors.New("has a port above 65535")
	}
	c := Camera{User: u.User.Username()}
	c.Password, _ = u.User.Password()
	u.User = nil
	c.address = *u
	return c, nil
}

// host has a port.
func (c Camera) host() string {
	return net.JoinHostPort(strings.ToLower(c.address.Hostname()), cmp.Or(c.address.Port(), ports[c.address.Scheme]))
}

// String leaves out the path and query, in which some cameras take their password.
func (c Camera) String() string { return c.address.Scheme + "://" + c.host() }
