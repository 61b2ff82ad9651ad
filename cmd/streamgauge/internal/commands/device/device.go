// Package device is `streamgauge device`, which edits the built-in broker's credentials file.
package device

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/devicefile"
	"github.com/streamgauge/streamgauge/ingest/credentials"
)

// Cmd holds the subcommands, and the flag that they share.
type Cmd struct {
	Path string `name:"mqtt-credentials" required:"" placeholder:"FILE" help:"The credentials file."`

	Add    addCmd    `cmd:"" help:"Let devices connect to the built-in broker."`
	Remove removeCmd `cmd:"" help:"Stop devices from connecting."`
	List   listCmd   `cmd:"" help:"Show the devices and what each may publish."`
}

func (c *Cmd) edit(con console.Console, done string, n int, change func(map[string]credentials.Device) error) error {
	if err := devicefile.Edit(c.Path, change); err != nil {
		return err
	}
	con.Notef("%s %s. A running gateway reads %s again on SIGHUP.", done, english.Plural(n, "device", ""), c.Path)
	return nil
}

type removeCmd struct {
	Names []string `arg:"" name:"name" help:"The devices to remove."`
}

// Run removes all the devices, or none if one is unknown.
func (c *removeCmd) Run(con console.Console, parent *Cmd) error {
	names := slices.Compact(slices.Sorted(slices.Values(c.Names)))
	return parent.edit(con, "Removed", len(names), func(devices map[string]credentials.Device) error {
		for _, name := range names {
			if _, ok := devices[name]; !ok {
				return fmt.Errorf("%q is not in %s; nothing was removed", name, parent.Path)
			}
			delete(devices, name)
		}
		return nil
	})
}

type listCmd struct{}

// Run prints a table of the devices, without their hashes.
func (c *listCmd) Run(con console.Console, parent *Cmd) error {
	devices, err := devicefile.Read(parent.Path)
	if err != nil {
		return fmt.Errorf("--mqtt-credentials: %w", err)
	}
	rows := [][]string{{"NAME", "LOGIN", "ALSO PUBLISHES FOR"}}
	for _, name := range slices.Sorted(maps.Keys(devices)) {
		d := devices[name]
		login := "password"
		if d.Hash == "" {
			login = "certificate"
		}
		var grants []string
		for _, g := range d.Grants {
			grants = append(grants, console.Name(g))
		}
		if d.GrantAll {
			grants = []string{"any device"}
		}
		rows = append(rows, []string{console.Name(name), login, cmp.Or(strings.Join(grants, ", "), "-")})
	}
	return con.Table(rows)
}
