// Package console is where commands print, and read what users have saved. Text from a device, a file or
// a server stays text: what a terminal would obey is escaped, so that it cannot steer one or fake a row.
package console

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// Console is a command's standard input, output and error. Out gets the data, and Err everything else.
type Console struct {
	In       io.Reader
	Out, Err io.Writer
}

// Linef prints a line on Out.
func (c Console) Linef(format string, args ...any) error {
	_, err := fmt.Fprintln(c.Out, Escape(fmt.Sprintf(format, args...)))
	return err
}

// Notef prints a line on Err.
func (c Console) Notef(format string, args ...any) {
	fmt.Fprintln(c.Err, Escape(fmt.Sprintf(format, args...)))
}

// Table prints rows in columns. After a row with at most one cell, the columns start afresh.
func (c Console) Table(rows [][]string) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = Escape(cell)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	table.Flush()
	_, err := io.WriteString(c.Out, text.String())
	return err
}

// JSON prints a value, on one line unless there is an indent.
func JSON[T any](c Console, value T, indent string) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", indent)
	err := encoder.Encode(value)
	if err == nil {
		_, err = io.WriteString(c.Out, EscapeJSON(text.String()))
	}
	return err
}
