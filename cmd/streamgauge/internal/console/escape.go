package console

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
)

var keepQuotes = strings.NewReplacer(`\\`, `\`, `\"`, `"`)

// Escape writes all that strconv.IsPrint refuses as in a Go string. Doing so twice changes nothing more.
func Escape(text string) string {
	quoted := strconv.Quote(text)
	return keepQuotes.Replace(quoted[1 : len(quoted)-1])
}

// EscapeJSON does the same for encoded JSON, which lets C1 controls and direction overrides through.
// The value stays the same.
func EscapeJSON(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text {
		if r == '\n' || strconv.IsPrint(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// Name quotes an id that needs escapes, or whose ends could be misread in a table or a list.
func Name(id string) string {
	if id == "" || id[0] == '"' || id != strings.TrimSpace(id) || strings.Contains(id, ", ") || Escape(id) != id {
		return strconv.Quote(id)
	}
	return id
}
