package device

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/sheet"
)

var (
	// nameHeadings may head the names. Of several, the first wins, since a camera list's name is only a label.
	nameHeadings = []string{"deviceNum", "user", "username", "device", "name"}
	// isPasswordHeading also knows a header whose other heading is unknown.
	passwordHeadings  = []string{"password", "passwd", "pass", "pwd", "passwort", "密码"}
	isPasswordHeading = sheet.Named(passwordHeadings...)
)

// list is names, or names and passwords: in that order, or as a header says.
type list struct {
	*sheet.Table
	namePlace, passwordPlace int
}

// readList gives each device to add, and refuses the whole list with the lines that are wrong.
func readList(text []byte, add func(newcomer) error) error {
	l, err := newList(text)
	if err != nil {
		return err
	}
	return errors.Join(l.Each(func(_ int, cells sheet.Row) error {
		n, err := l.row(cells)
		if err != nil || n == nil {
			return err
		}
		return add(*n)
	})...)
}

func newList(text []byte) (l list, err error) {
	l = list{sheet.New(text), 0, 1}
	l.BareQuotes = true // A password may have one.
	var firstRow string
	lines := strings.SplitAfter(l.Body, "\n")
	for i, line := range lines {
		if line = sheet.Trim(line); line == "#" || strings.HasPrefix(line, "# ") {
			lines[i] = "\n"
		} else if firstRow == "" {
			firstRow = line
		}
	}
	l.Body = strings.Join(lines, "")
	if !l.FindHeader(nameHeadings...) {
		// A tab wins, since a password may hold any of the others.
		l.Separator = '\t'
		if i := strings.IndexAny(firstRow, sheet.Separators); i >= 0 && !strings.Contains(l.Body, "\t") {
			l.Separator = rune(firstRow[i])
		}
		return l, nil
	}
	// A title above the header has fewer cells than that. A row like those below it may be a device.
	for i, line := range lines[:l.HeaderLine-1] {
		if cells := strings.FieldsFunc(sheet.Trim(line), func(r rune) bool { return r == l.Separator }); len(cells) >= len(l.Header) {
			return l, fmt.Errorf("line %d: it is above the header on line %d; put the header first, and give a device of such a name as an argument", i+1, l.HeaderLine)
		}
	}
	heading := nameHeadings[slices.IndexFunc(nameHeadings, func(name string) bool { return slices.ContainsFunc(l.Header, sheet.Named(name)) })]
	var twice error
	l.namePlace, twice = l.Column(heading)
	l.passwordPlace, err = l.Column(passwordHeadings...)
	return l, cmp.Or(twice, err)
}

// row is nil if the cells are the header again or a footer.
func (l list) row(cells sheet.Row) (*newcomer, error) {
	name, badName := cells.Text(l.namePlace, "name")
	password, badPassword := cells.Text(l.passwordPlace, "password")
	switch {
	case badName != nil || badPassword != nil:
		return nil, cmp.Or(badName, badPassword)
	case l.Header != nil && (sheet.Named(l.Header[l.namePlace])(name) || sheet.IsFooter(name)):
		return nil, nil
	case l.Header == nil && len(cells) > 2:
		return nil, errors.New("it has more than a name and a password; add a header such as name,password,note, and other columns are ignored")
	case l.Header == nil && isPasswordHeading(password):
		return nil, errors.New("it may be a header; head the columns name and password")
	case strings.HasPrefix(name, "#"):
		return nil, errors.New("it may be a comment; put a space after the #, or give such a name as an argument")
	case strings.ContainsFunc(name+password, unicode.IsControl):
		return nil, errors.New(`a cell has a control character, or a " that is not closed; put one with a " in quotes, with that " doubled`)
	case l.Header == nil && len(cells) == 1 && strings.ContainsAny(name, sheet.Separators):
		return nil, errors.New("it may be a name and a password; part them as on the other lines, or give such a name as an argument")
	}
	return &newcomer{name, password}, cmp.Or(sheet.CheckKey("name", name), sheet.CheckPassword(password))
}
