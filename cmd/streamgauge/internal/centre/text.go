package centre

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
)

// printable returns s as it is if a terminal shows all of it plainly, and otherwise quoted with escapes.
func printable(s string) string {
	if s == "" || s[0] == '"' || s != strings.TrimSpace(s) || strings.ContainsFunc(s, isUnprintable) {
		return strconv.Quote(s)
	}
	return s
}

func isUnprintable(r rune) bool { return !strconv.IsPrint(r) }

// printableJSON escapes the characters that JSON lets through and a terminal obeys, such as C1
// controls and direction overrides. The value stays the same.
func printableJSON(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text {
		if r < 0x7f || strconv.IsPrint(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

func (e *Env) clock(ms int64) string {
	return time.UnixMilli(ms).In(e.Location).Format(time.DateTime)
}
