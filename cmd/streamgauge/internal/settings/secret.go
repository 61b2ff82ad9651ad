package settings

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/ingest/credentials"
)

// ValueOrFile returns the value of --name, or the content of --name-file without its line end.
func ValueOrFile(name, value, file string) (string, error) {
	if file == "" {
		return value, nil
	}
	if value != "" {
		return "", fmt.Errorf("--%s and --%s-file are both set: keep one", name, name)
	}
	content, err := console.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("--%s-file: %w", name, err)
	}
	value = strings.TrimRight(string(content), "\r\n")
	if value == "" {
		return "", fmt.Errorf("--%s-file %s: the file is empty", name, file)
	}
	return value, nil
}

// secret is ValueOrFile for a value that a reload replaces. It is nil if neither is set.
func secret(files *Files, name, value, file string) (credentials.Secret, error) {
	return hold(files, func() (string, error) { return ValueOrFile(name, value, file) })
}

// Redact returns a URL without the parts that can hold a secret. It works on text, because a
// password with an unescaped character makes a URL parse wrongly or not at all.
func Redact(address string) string {
	scheme, rest, hasScheme := strings.Cut(address, "://")
	if !hasScheme {
		scheme, rest = "", address
	} else {
		scheme += "://"
	}
	at, query := strings.LastIndexByte(rest, '@'), strings.IndexByte(rest, '?')
	if query >= 0 && query < at {
		// Either could be inside a password.
		return scheme + "…"
	}
	rest, _, _ = strings.Cut(rest[at+1:], "?")
	return scheme + rest
}

// parseURL keeps the URL, which may hold a password, out of its errors.
func parseURL(flag, address string, schemes ...string) (*url.URL, error) {
	u, err := url.Parse(address)
	switch {
	case !slices.ContainsFunc(schemes, func(s string) bool { return strings.HasPrefix(strings.ToLower(address), s+"://") }):
		return nil, fmt.Errorf("--%s %q: must start with %s://", flag, Redact(address), strings.Join(schemes, "://, "))
	case err != nil || u.Host == "" && u.Scheme != "unix" || strings.Contains(u.Path+u.Fragment, "@") && u.Scheme != "unix" ||
		u.User == nil && strings.Contains(u.RawQuery, "@"):
		return nil, fmt.Errorf("--%s %q: is not a valid URL; in a password, percent-escape / ? # @ and %%", flag, Redact(address))
	}
	return u, nil
}
