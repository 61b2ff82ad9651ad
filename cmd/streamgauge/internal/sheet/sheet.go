// Package sheet reads a table as a spreadsheet saves it, or a person types it. Its errors quote no password.
package sheet

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/streamgauge/streamgauge/ingest/decode"
)

// Separators are those that may part a row's cells.
const Separators = "\t,;|"

var (
	// rounded is how a spreadsheet shows a long number. A code such as 12E45 is not.
	rounded = regexp.MustCompile(`^\d(?:[.,]\d+[eE]\+?|[eE]\+)\d+$`)
	// decimal is a whole number that has been through a float.
	decimal = regexp.MustCompile(`^\d+[.,]0+$`)
	footer  = regexp.MustCompile("(?i)^(?:(?:grand )?total|合计|总计|```):?$")
	// keptAsText is how an export keeps a spreadsheet from reading digits as a number.
	keptAsText = regexp.MustCompile(`^(?:="(.*)"|'(\d+))$`)
	// formula is the first of those without quotes around it, which CSV does not allow.
	formula = regexp.MustCompile(`(?m)(^|[,;\t|])=("[^"\n]+")`)
)

// Table is the rows below a header, if there is one.
type Table struct {
	// Header has the names of the columns, and is nil until FindHeader has found them.
	Header    []string
	Separator rune
	// HeaderLine counts from 1, and Body is the text after it.
	HeaderLine int
	Body       string
	// BareQuotes allows a quote within a cell that has none around it. A cell whose quote is never closed then takes in the following lines.
	BareQuotes bool
}

// New takes decoded text, with any line ends.
func New(text []byte) *Table {
	return &Table{Body: formula.ReplaceAllString(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "$1$2") + "\n"}
}

func (t *Table) reader(text string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace, r.LazyQuotes = separator, -1, separator != '\t', t.BareQuotes
	return r
}

// FindHeader takes the first line that has a cell with one of some names, and reports whether there is any.
func (t *Table) FindHeader(names ...string) bool {
	rest, number := t.Body, 0
	for line := range strings.Lines(rest) {
		number, rest = number+1, rest[len(line):]
		for _, separator := range Separators {
			if cells, _ := t.reader(line, separator).Read(); len(cells) > len(t.Header) && slices.ContainsFunc(cells, Named(names...)) {
				t.Separator, t.Header = separator, cells
			}
		}
		if t.Header != nil {
			t.HeaderLine, t.Body = number, rest
			return true
		}
	}
	return false
}

// Named matches headings in any letter case, with or without _, - and spaces.
func Named(names ...string) func(heading string) bool {
	return func(heading string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return decode.SameKey(Trim(heading), name) })
	}
}

// Column returns the place of the one with any of some names, or -1.
func (t *Table) Column(names ...string) (int, error) {
	place := slices.IndexFunc(t.Header, Named(names...))
	if slices.ContainsFunc(t.Header[place+1:], Named(names...)) {
		return 0, fmt.Errorf("line %d: two columns are named %s", t.HeaderLine, names[0])
	}
	return place, nil
}

const (
	mostRows = 100_000
	// mostErrors are told at once, so that a list need not be fixed a line at a time.
	mostErrors = 10
)

// Each visits the rows that are not empty, and returns their errors, each with its line.
func (t *Table) Each(visit func(line int, cells Row) error) (errs []error) {
	rows := t.reader(t.Body, t.Separator)
	for taken := 0; len(errs) < mostErrors; {
		cells, err := rows.Read()
		if broken, is := errors.AsType[*csv.ParseError](err); is {
			return append(errs, fmt.Errorf(`line %d: a cell with a " in it must be in quotes, with that " doubled`, t.HeaderLine+broken.StartLine))
		} else if errors.Is(err, io.EOF) {
			break
		}
		for len(cells) > 0 && Trim(cells[len(cells)-1]) == "" {
			cells = cells[:len(cells)-1]
		}
		if len(cells) == 0 {
			continue
		}
		line, _ := rows.FieldPos(0)
		if line, taken = line+t.HeaderLine, taken+1; taken > mostRows {
			return append(errs, fmt.Errorf("line %d: a list has at most 100,000 rows", line))
		}
		if t.Header != nil && len(cells) > len(t.Header) {
			err = fmt.Errorf("it has more cells than the header; put a cell that holds %q in quotes", t.Separator)
		} else {
			err = visit(line, cells)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("line %d: %w", line, err))
		}
	}
	return errs
}

// Row has no empty cells at its end.
type Row []string

// Text returns what a cell holds, which is nothing if the row has no such place.
func (r Row) Text(place int, column string) (string, error) {
	if place < 0 || place >= len(r) {
		return "", nil
	}
	text := keptAsText.ReplaceAllString(Trim(r[place]), "$1$2")
	if !utf8.ValidString(text) {
		return "", fmt.Errorf("%s is not UTF-8 text; save the list as CSV UTF-8", column)
	}
	return text, nil
}

// Trim drops what a copied cell has around it.
func Trim(cell string) string {
	return strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

// IsFooter reports whether a first cell is that of a row of totals.
func IsFooter(cell string) bool { return footer.MatchString(cell) }

// CheckID refuses what is no id, or has lost digits in a spreadsheet.
func CheckID(column, id string) error {
	switch {
	case rounded.MatchString(id):
		return fmt.Errorf("%s %s is a rounded number; make that column text, and enter the id again", column, id)
	case strings.Contains(id, "://"):
		return fmt.Errorf("%s holds an address; are the cells under the right headings?", column)
	case decode.IDProblem(id) != "":
		return fmt.Errorf("%s %s", column, decode.IDProblem(id))
	}
	return nil
}

// CheckKey is CheckID for an id that must equal what a device sends.
func CheckKey(column, id string) error {
	if decimal.MatchString(id) {
		return fmt.Errorf("%s %s has decimals, and so is not the same id as without; make that column text", column, id)
	}
	return CheckID(column, id)
}

// CheckPassword refuses one that has lost digits in a spreadsheet.
func CheckPassword(password string) error {
	if rounded.MatchString(password) {
		return errors.New("password is a rounded number; make that column text, and enter it again")
	}
	return nil
}
