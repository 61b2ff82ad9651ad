package decode

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The places in Decoder.fields and in values.
const (
	deviceField = iota
	channelField
	unitField
	lostRateField
	timestampField
	// Each count of lost packets is followed by that of received ones.
	lostField
	receivedField
	lostTotalField
	receivedTotalField
	sessionField
	firstExtra

	idFields  = unitField + 1
	maxExtras = 16
	maxFields = firstExtra + maxExtras
)

var standardNames = [firstExtra]string{
	"deviceNum", "channelNum", "unitId", "lostRate", "timestamp", "lostPackets", "receivedPackets", "lostPacketsTotal", "receivedPacketsTotal", "session",
}

// field is something to look for in each sample.
type field struct {
	// label names the field in causes, and an extra in results.
	label string
	path  []step
	// configured marks a path that the user wrote, whose exact spelling beats a loose match.
	configured bool
}

// step is one key of a path. A key of digits is also an array index.
type step struct {
	key   string
	index int // -1 if the key is no index
}

// A counted repeat would make this take a megabyte.
var extraName = regexp.MustCompile(`^[\pL_][\pL\pN_.-]*$`)

func newFields(c Config) ([]field, error) {
	settings := [firstExtra]string{c.Names.DevicePath, c.Names.ChannelPath, c.Names.UnitPath, c.Names.LostRatePath, c.Names.TimestampPath}
	var fields []field
	for i, text := range [firstExtra]string{c.DevicePath, c.ChannelPath, c.UnitPath, c.LostRatePath, c.TimestampPath} {
		name := standardNames[i]
		text = cmp.Or(text, name)
		path, err := parsePath(text)
		if err != nil {
			return nil, fmt.Errorf("%s %q: %w", settings[i], text, err)
		}
		f := field{label: name, path: path, configured: text != name}
		if f.configured {
			f.label = fmt.Sprintf("%s (at %s)", name, text)
		}
		fields = append(fields, f)
	}
	for _, text := range c.Extras {
		f, err := parseExtra(text, fields[firstExtra:])
		if err != nil {
			return nil, fmt.Errorf("%s %q: %w", c.Names.Extras, text, err)
		}
		fields = append(fields, f)
	}
	return fields, nil
}

func parseExtra(text string, earlier []field) (field, error) {
	name, pathText, hasPath := strings.Cut(text, "=")
	name = strings.TrimSpace(name)
	if !hasPath {
		pathText = name
	}
	switch {
	case !extraName.MatchString(name) || utf8.RuneCountInString(name) > 64:
		return field{}, errors.New("use NAME or NAME=PATH, where NAME is a letter followed by up to 63 letters, digits and _ . -")
	case slices.ContainsFunc(earlier, func(f field) bool { return f.label == name }):
		return field{}, errors.New("that name is given twice")
	case len(earlier) == maxExtras:
		return field{}, fmt.Errorf("at most %d extra fields can be kept", maxExtras)
	}
	path, err := parsePath(pathText)
	return field{label: name, path: path, configured: true}, err
}

// pathKey is a key in a path, in which a backslash protects the next character.
var (
	pathKey    = regexp.MustCompile(`(?:\\.|[^\\.\[\]])+`)
	pathEscape = regexp.MustCompile(`\\(.)`)
)

func parsePath(text string) ([]step, error) {
	text = strings.TrimSpace(text)
	keys := pathKey.FindAllString(text, -1)
	if len(keys) == 0 || keys[0] == "$" || strings.Join(keys, ".") != text {
		return nil, errors.New(`write keys and array indexes joined by dots, as in tracks.0.loss, with \. for a dot in a key`)
	}
	if len(keys) > maxDepth {
		return nil, fmt.Errorf("a path has at most %d steps", maxDepth)
	}
	path := make([]step, len(keys))
	for i, key := range keys {
		path[i] = step{key: pathEscape.ReplaceAllString(key, "$1"), index: -1}
		if n, err := strconv.ParseUint(key, 10, 31); err == nil {
			path[i].index = int(n)
		}
	}
	return path, nil
}

// SameKey compares keys without regard to ASCII letter case, underscores, hyphens and spaces.
func SameKey(a, b string) bool {
	for {
		switch {
		case a != "" && b != "" && lower(a[0]) == lower(b[0]):
			a, b = a[1:], b[1:]
		case a != "" && isKeyFiller(a[0]):
			a = a[1:]
		case b != "" && isKeyFiller(b[0]):
			b = b[1:]
		default:
			return a == "" && b == ""
		}
	}
}

func isKeyFiller(c byte) bool { return c == '_' || c == '-' || c == ' ' }

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}
