package decode

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

type kind uint8

const (
	absent kind = iota
	null
	bare   // a number, or a word such as nan
	quoted // a string
	nested // an object or an array
)

// value is what an object holds for one field.
type value struct {
	// text has its escapes resolved.
	text string
	kind kind
	// exact marks a value under the very spelling of a configured path.
	exact    bool
	conflict bool
}

type values [maxFields]value

// set records one occurrence of the field.
func (v *value) set(found value) {
	switch {
	case v.kind == absent, found.exact && !v.exact:
		*v = found
	case v.exact && !found.exact:
	case v.text != found.text, (v.kind == null) != (found.kind == null):
		v.conflict = true
	}
}

// unescape resolves the escapes of a JSON string. An unknown escape or half a surrogate pair becomes
// a byte that is not UTF-8, where encoding/json would put U+FFFD and so make two ids into one.
func unescape(s string) string {
	if strings.IndexByte(s, '\\') < 0 {
		return s
	}
	out := make([]byte, 0, len(s))
	for {
		plain, rest, _ := strings.Cut(s, `\`)
		out = append(out, plain...)
		if rest == "" {
			return string(out)
		}
		if i := strings.IndexByte(`"\/'bfnrt`, rest[0]); i >= 0 {
			out, s = append(out, "\"\\/'\b\f\n\r\t"[i]), rest[1:]
		} else if r, size := codePoint(s[len(plain):]); size > 0 {
			out, s = utf8.AppendRune(out, r), s[len(plain)+size:]
		} else {
			out, s = append(out, 0xff), rest
		}
	}
}

// codePoint reads the \uXXXX, or the surrogate pair, that starts s. The size is 0 if there is none.
func codePoint(s string) (r rune, size int) {
	r = codeUnit(s)
	if r < 0 {
		return 0, 0
	}
	if !utf16.IsSurrogate(r) {
		return r, 6
	}
	if r = utf16.DecodeRune(r, codeUnit(s[6:])); r == utf8.RuneError {
		return 0, 0
	}
	return r, 12
}

func codeUnit(s string) rune {
	if len(s) >= 6 && strings.HasPrefix(s, `\u`) {
		if n, err := strconv.ParseUint(s[2:6], 16, 16); err == nil {
			return rune(n)
		}
	}
	return -1
}
