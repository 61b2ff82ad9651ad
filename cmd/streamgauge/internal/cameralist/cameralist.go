// Package cameralist reads the list of cameras, as a spreadsheet saves it.
package cameralist

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/ingest/decode"
	"github.com/streamgauge/streamgauge/ingest/probe"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// List is the rows of a file. The zero value has none.
type List struct {
	// Labels has every row, and Cameras those with a url.
	Labels  map[telemetry.Stream]telemetry.Label
	Cameras map[telemetry.Stream]probe.Camera
}

// The columns, by their place in columnNames.
const (
	deviceColumn = iota
	channelColumn
	nameColumn
	unitColumn
	urlColumn
	userColumn
	passwordColumn
	columnCount
)

var columnNames = [columnCount]string{"deviceNum", "channelNum", "name", "unitId", "url", "user", "password"}

const (
	mostRows = 100_000
	// mostErrors are told at once, so that a list need not be fixed a line at a time.
	mostErrors = 10
	mostName   = 256
)

// Read refuses the whole list if a row is wrong. Its errors quote no url and no password.
func Read(path string) (List, error) {
	text, err := console.ReadFile(path)
	if err != nil {
		return List{}, err
	}
	list, errs := parse(formula.ReplaceAllString(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "$1$2"))
	for i, err := range errs {
		errs[i] = fmt.Errorf("%s, %w", path, err)
	}
	return list, errors.Join(errs...)
}

func parse(text string) (List, []error) {
	h, rest, err := findHeader(text)
	if err != nil {
		return List{}, []error{err}
	}
	list := List{map[telemetry.Stream]telemetry.Label{}, map[telemetry.Stream]probe.Camera{}}
	lines, rows := map[telemetry.Stream]int{}, newReader(rest, h.separator)
	var errs []error
	for len(errs) < mostErrors {
		cells, err := rows.Read()
		var broken *csv.ParseError
		if errors.Is(err, io.EOF) {
			break
		} else if errors.As(err, &broken) {
			return List{}, append(errs, fmt.Errorf(`line %d: a cell with a " in it must be in quotes, with that " doubled`, h.line+broken.StartLine))
		}
		line, _ := rows.FieldPos(0)
		line += h.line
		r, err := h.row(cells)
		switch {
		case err != nil:
		case r == nil:
			continue
		case lines[r.Stream] != 0:
			err = fmt.Errorf("deviceNum %q, channel %q is on line %d too", r.DeviceNum, r.ChannelNum, lines[r.Stream])
		case len(lines) == mostRows:
			return List{}, append(errs, fmt.Errorf("line %d: a list has at most 100,000 cameras", line))
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("line %d: %w", line, err))
			continue
		}
		if lines[r.Stream], list.Labels[r.Stream] = line, r.Label; r.camera != nil {
			list.Cameras[r.Stream] = *r.camera
		}
	}
	if errs != nil {
		return List{}, errs
	}
	return list, nil
}

func newReader(text string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = separator, -1, separator != '\t'
	return r
}

// header is the row that names the columns.
type header struct {
	line      int
	separator rune
	names     []string
	// places has each column's, or -1.
	places [columnCount]int
}

func isColumn(column int) func(string) bool {
	return func(name string) bool {
		name = trim(name)
		return decode.SameKey(name, columnNames[column]) || column == userColumn && decode.SameKey(name, "username")
	}
}

// findHeader takes the first line with a cell that says deviceNum, and returns what follows it.
func findHeader(text string) (h header, rest string, err error) {
	for line := range strings.Lines(text) {
		h.line, text = h.line+1, text[len(line):]
		for _, separator := range ",;\t|" {
			if names, _ := newReader(line, separator).Read(); len(names) > len(h.names) && slices.ContainsFunc(names, isColumn(deviceColumn)) {
				h.separator, h.names = separator, names
			}
		}
		if h.names == nil {
			continue
		}
		for column := range columnCount {
			if h.places[column] = slices.IndexFunc(h.names, isColumn(column)); slices.ContainsFunc(h.names[h.places[column]+1:], isColumn(column)) {
				return h, "", fmt.Errorf("line %d: two columns are named %s", h.line, columnNames[column])
			}
		}
		return h, text, nil
	}
	return h, "", errors.New("line 1: no header names a deviceNum column; save the list as CSV, with a header such as deviceNum,name,url")
}

type row struct {
	telemetry.Stream
	telemetry.Label
	camera *probe.Camera
}

// trim drops what a copied cell has around it.
func trim(cell string) string {
	return strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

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

// row is nil if the cells are empty, the header again or a footer.
func (h *header) row(cells []string) (*row, error) {
	var values [columnCount]string
	for column, place := range h.places {
		if place < 0 || place >= len(cells) {
			continue
		}
		if values[column] = keptAsText.ReplaceAllString(trim(cells[place]), "$1$2"); !utf8.ValidString(values[column]) {
			return nil, fmt.Errorf("%s is not UTF-8 text; save the list as CSV UTF-8", columnNames[column])
		}
	}
	switch {
	case len(cells) > len(h.names) && trim(strings.Join(cells[len(h.names):], "")) != "":
		return nil, fmt.Errorf("it has more cells than the header; put a cell that holds %q in quotes", h.separator)
	case values == [columnCount]string{}, isColumn(deviceColumn)(values[deviceColumn]), values[urlColumn] == "" && footer.MatchString(values[deviceColumn]):
		return nil, nil
	case len(values[nameColumn]) > mostName:
		return nil, fmt.Errorf("name is longer than %d bytes", mostName)
	}
	values[channelColumn] = cmp.Or(values[channelColumn], "1")
	for _, column := range []int{deviceColumn, channelColumn, unitColumn, passwordColumn} {
		switch id := values[column]; {
		case column == passwordColumn && rounded.MatchString(id):
			return nil, errors.New("password is a rounded number; make that column text, and enter it again")
		case column == passwordColumn, column == unitColumn && id == "":
		case rounded.MatchString(id):
			return nil, fmt.Errorf("%s %s is a rounded number; make that column text, and enter the id again", columnNames[column], id)
		case column != unitColumn && decimal.MatchString(id):
			return nil, fmt.Errorf("%s %s has decimals, and so is not the same id as without; make that column text", columnNames[column], id)
		case strings.Contains(id, "://"):
			return nil, fmt.Errorf("%s holds an address; are the cells under the right headings?", columnNames[column])
		case decode.IDProblem(id) != "":
			return nil, fmt.Errorf("%s %s", columnNames[column], decode.IDProblem(id))
		}
	}
	r := &row{
		Stream: telemetry.Stream{DeviceNum: values[deviceColumn], ChannelNum: values[channelColumn]},
		Label:  telemetry.Label{Name: values[nameColumn], UnitID: values[unitColumn]},
	}
	if err := h.checkAddresses(cells); err != nil || values[urlColumn] == "" {
		return r, err
	}
	camera, err := probe.Parse(values[urlColumn])
	if err != nil {
		return nil, fmt.Errorf("url %w", err)
	}
	camera.User, camera.Password, r.camera = cmp.Or(values[userColumn], camera.User), cmp.Or(values[passwordColumn], camera.Password), &camera
	return r, nil
}

// checkAddresses refuses one in another column. Its camera would go unmeasured, or its password be shown as a name.
func (h *header) checkAddresses(cells []string) error {
	for place, cell := range cells {
		misplaced := h.places[urlColumn] < 0 || place != h.places[urlColumn] && slices.Contains(h.places[:], place)
		if scheme, _, isURL := strings.Cut(strings.ToLower(trim(cell)), "://"); misplaced && isURL && strings.HasPrefix(scheme, "rtsp") {
			return fmt.Errorf("it has an address under %q; a camera is probed only if that column is named url", trim(h.names[place]))
		}
	}
	return nil
}
