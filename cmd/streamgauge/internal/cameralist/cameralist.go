// Package cameralist reads the list of cameras, as a spreadsheet saves it.
package cameralist

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/sheet"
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

var columnNames = [columnCount][]string{{"deviceNum"}, {"channelNum"}, {"name"}, {"unitId"}, {"url"}, {"user", "username"}, {"password"}}

const mostName = 256

// Read refuses the whole list if a row is wrong. Its errors quote no url and no password.
func Read(path string) (List, error) {
	text, err := console.ReadFile(path)
	if err != nil {
		return List{}, err
	}
	list, errs := parse(sheet.New(text))
	for i, err := range errs {
		errs[i] = fmt.Errorf("%s, %w", path, err)
	}
	return list, errors.Join(errs...)
}

// header has each column's place, or -1.
type header struct {
	names  []string
	places [columnCount]int
}

func parse(table *sheet.Table) (List, []error) {
	if !table.FindHeader(columnNames[deviceColumn]...) {
		return List{}, []error{errors.New("line 1: no header names a deviceNum column; save the list as CSV, with a header such as deviceNum,name,url")}
	}
	h := header{names: table.Header}
	for column, names := range columnNames {
		var err error
		if h.places[column], err = table.Column(names...); err != nil {
			return List{}, []error{err}
		}
	}
	list, lines := List{map[telemetry.Stream]telemetry.Label{}, map[telemetry.Stream]probe.Camera{}}, map[telemetry.Stream]int{}
	errs := table.Each(func(line int, cells sheet.Row) error {
		r, err := h.row(cells)
		if err != nil || r == nil {
			return err
		} else if lines[r.Stream] != 0 {
			return fmt.Errorf("deviceNum %q, channel %q is on line %d too", r.DeviceNum, r.ChannelNum, lines[r.Stream])
		}
		if lines[r.Stream], list.Labels[r.Stream] = line, r.Label; r.camera != nil {
			list.Cameras[r.Stream] = *r.camera
		}
		return nil
	})
	if errs != nil {
		return List{}, errs
	}
	return list, nil
}

type row struct {
	telemetry.Stream
	telemetry.Label
	camera *probe.Camera
}

// row is nil if the cells are empty, the header again or a footer.
func (h *header) row(cells sheet.Row) (_ *row, err error) {
	var values [columnCount]string
	for column, place := range h.places {
		if values[column], err = cells.Text(place, columnNames[column][0]); err != nil {
			return nil, err
		}
	}
	switch device := values[deviceColumn]; {
	case values == [columnCount]string{}, sheet.Named(columnNames[deviceColumn]...)(device), values[urlColumn] == "" && sheet.IsFooter(device):
		return nil, nil
	case len(values[nameColumn]) > mostName:
		return nil, fmt.Errorf("name is longer than %d bytes", mostName)
	}
	r := &row{
		Stream: telemetry.Stream{DeviceNum: values[deviceColumn], ChannelNum: cmp.Or(values[channelColumn], "1")},
		Label:  telemetry.Label{Name: values[nameColumn], UnitID: values[unitColumn]},
	}
	err = cmp.Or(sheet.CheckKey("deviceNum", r.DeviceNum), sheet.CheckKey("channelNum", r.ChannelNum), sheet.CheckPassword(values[passwordColumn]))
	if err == nil && r.UnitID != "" {
		err = sheet.CheckID("unitId", r.UnitID)
	}
	if err = cmp.Or(err, h.checkAddresses(cells)); err != nil || values[urlColumn] == "" {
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
		if scheme, _, isURL := strings.Cut(strings.ToLower(sheet.Trim(cell)), "://"); misplaced && isURL && strings.HasPrefix(scheme, "rtsp") {
			return fmt.Errorf("it has an address under %q; a camera is probed only if that column is named url", sheet.Trim(h.names[place]))
		}
	}
	return nil
}
