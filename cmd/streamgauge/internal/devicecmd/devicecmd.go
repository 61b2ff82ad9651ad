// Package devicecmd is `streamgauge device`, which edits the built-in broker's credentials file.
package devicecmd

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/devicefile"
	"github.com/streamgauge/streamgauge/ingest/credentials"
)

// Env is the command's standard input, output and error.
type Env struct {
	In       io.Reader
	Out, Err io.Writer
}

// Cmd holds the subcommands.
type Cmd struct {
	Add    AddCmd    `cmd:"" help:"Let devices connect to the built-in broker."`
	Remove RemoveCmd `cmd:"" help:"Stop devices from connecting."`
	List   ListCmd   `cmd:"" help:"Show the devices and what each may publish."`
}

// File is the flag that all subcommands have.
type File struct {
	Path string `name:"mqtt-credentials" required:"" placeholder:"FILE" help:"The credentials file."`
}

func (f File) edit(env *Env, done string, n int, change func(map[string]credentials.Device) error) error {
	if err := devicefile.Edit(f.Path, change); err != nil {
		return err
	}
	noun := "devices"
	if n == 1 {
		noun = "device"
	}
	fmt.Fprintf(env.Err, "%s %d %s. A running gateway reads %s again on SIGHUP.\n", done, n, noun, f.Path)
	return nil
}

// RemoveCmd is `device remove`.
type RemoveCmd struct {
	File  `embed:""`
	Names []string `arg:"" name:"name" help:"The devices to remove."`
}

// Run removes all the devices, or none if one is unknown.
func (c *RemoveCmd) Run(env *Env) error {
	names := slices.Compact(slices.Sorted(slices.Values(c.Names)))
	return c.edit(env, "Removed", len(names), func(devices map[string]credentials.Device) error {
		for _, name := range names {
			if _, ok := devices[name]; !ok {
				return fmt.Errorf("%q is not in %s; nothing was removed", name, c.Path)
			}
			delete(devices, name)
		}
		return nil
	})
}

// ListCmd is `device list`.
type ListCmd struct {
	File `embed:""`
}

// Run prints a table of the devices, without their hashes.
func (c *ListCmd) Run(env *Env) error {
	devices, err := devicefile.Read(c.Path)
	if err != nil {
		return fmt.Errorf("--mqtt-credentials: %w", err)
	}
	table := tabwriter.NewWriter(env.Out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tLOGIN\tALSO PUBLISHES FOR")
	for _, name := range slices.Sorted(maps.Keys(devices)) {
		d := devices[name]
		login := "password"
		if d.Hash == "" {
			login = "certificate"
		}
		var grants []string
		for _, g := range d.Grants {
			grants = append(grants, printable(g))
		}
		if d.GrantAll {
			grants = []string{"any device"}
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", printable(name), login, cmp.Or(strings.Join(grants, ", "), "-"))
	}
	return table.Flush()
}

// printable quotes an id that could be misread in a table, or could steer a terminal.
func printable(id string) string {
	if strings.ContainsFunc(id, func(r rune) bool { return !unicode.IsPrint(r) || strings.ContainsRune(` ,"`, r) }) {
		return strconv.Quote(id)
	}
	return id
}
