package device

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sync/errgroup"
	"golang.org/x/term"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/ingest/credentials"
)

type addCmd struct {
	Names       []string `arg:"" optional:"" name:"name" help:"Each device's deviceNum, which is its user name. With none, a list is read from standard input: a name a line, each with an optional password, as TSV or CSV."`
	Grant       []string `placeholder:"DEVICENUM" xor:"grant" help:"Further deviceNums that it may publish for."`
	GrantAll    bool     `xor:"grant" help:"Let it publish for any deviceNum, as a recorder or polling script does."`
	Generate    bool     `xor:"login" help:"Make a password and print it once, instead of reading one from the terminal or standard input."`
	Certificate bool     `xor:"login" help:"Set no password: it shows a client certificate with its name as the common name."`
	Replace     bool     `help:"Replace the password and grants of a device that is already listed."`
}

type newcomer struct{ name, password string }

// Run adds all the devices, or none. Generated passwords go to standard output, as name, tab, password.
func (c *addCmd) Run(con console.Console, parent *Cmd) error {
	for _, g := range c.Grant {
		if g == "*" || g == "all" {
			return fmt.Errorf("--grant %q could mean one device or every device; for every device use --grant-all", g)
		}
	}
	newcomers, err := c.newcomers(con)
	if err != nil {
		return err
	}
	entries, err := c.entries(newcomers)
	if err != nil {
		return err
	}
	err = parent.edit(con, "Added", len(entries), func(devices map[string]credentials.Device) error {
		for _, d := range entries {
			if _, listed := devices[d.Name]; listed && !c.Replace {
				return fmt.Errorf("%q is already in %s, so nothing was added; --replace gives it a new password and grants", d.Name, parent.Path)
			}
			devices[d.Name] = d
		}
		return nil
	})
	if err != nil {
		return err
	}
	out := bufio.NewWriter(con.Out)
	for _, n := range newcomers {
		if c.Generate {
			fmt.Fprintf(out, "%s\t%s\n", n.name, n.password)
		}
	}
	if err := out.Flush(); err != nil {
		return fmt.Errorf("print the passwords (add the devices again with --replace): %w", err)
	}
	return nil
}

// newcomers gathers the names and passwords.
func (c *addCmd) newcomers(con console.Console) (all []newcomer, err error) {
	seen := map[string]bool{}
	add := func(n newcomer) error {
		switch {
		case strings.ContainsFunc(n.name, unicode.IsControl):
			return fmt.Errorf("the name %q has a control character", n.name)
		case n.password != "" && (c.Generate || c.Certificate):
			return fmt.Errorf("%q has a password, which --generate and --certificate do not take", n.name)
		case c.Generate:
			n.password = rand.Text()
		case n.password == "" && !c.Certificate:
			return errors.New("a device has no password: give one, after a tab in a list, or use --generate or --certificate")
		case len(n.password) > credentials.MaxPassword:
			return fmt.Errorf("a password must have 1 to %d bytes", credentials.MaxPassword)
		}
		if seen[n.name] {
			return fmt.Errorf("%q is given twice", n.name)
		}
		seen[n.name], all = true, append(all, n)
		return nil
	}
	switch _, typed := terminal(con.In); {
	case len(c.Names) == 0 && typed:
	case len(c.Names) == 0:
		var text []byte
		if text, err = readInput(con.In); err == nil {
			err = readList(text, add)
		}
	case c.Generate || c.Certificate:
		for _, name := range c.Names {
			err = cmp.Or(err, add(newcomer{name: name}))
		}
	case len(c.Names) == 1:
		var password string
		if password, err = readPassword(con, c.Names[0]); err == nil {
			err = add(newcomer{c.Names[0], password})
		}
	default:
		// This also stops `device add NAME PASSWORD` from making a device of the password.
		err = errors.New("several names need --generate or --certificate; a password is never an argument")
	}
	if err == nil && len(all) == 0 {
		err = errors.New("name a device, or pipe in a list with one name a line")
	}
	return all, err
}

// entries hashes the passwords, which takes milliseconds each, before the file is locked.
func (c *addCmd) entries(newcomers []newcomer) ([]credentials.Device, error) {
	entries := make([]credentials.Device, len(newcomers))
	var hashing errgroup.Group
	hashing.SetLimit(runtime.GOMAXPROCS(0))
	for i, n := range newcomers {
		entries[i] = credentials.Device{Name: n.name, Grants: c.Grant, GrantAll: c.GrantAll}
		if !c.Certificate {
			hashing.Go(func() error { return entries[i].SetPassword(n.password) })
		}
	}
	return entries, hashing.Wait()
}

func terminal(in io.Reader) (fd int, ok bool) {
	file, ok := in.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

func readInput(in io.Reader) ([]byte, error) {
	text, err := io.ReadAll(console.Decode(in))
	if err != nil {
		return nil, fmt.Errorf("read standard input: %w", err)
	}
	return text, nil
}

func readPassword(con console.Console, name string) (string, error) {
	fd, typed := terminal(con.In)
	if !typed {
		text, err := readInput(con.In)
		lines := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
		lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
		if len(lines) > 1 {
			err = errors.New("standard input must hold one line, the password")
		}
		return strings.Join(lines, ""), err
	}
	var answers [2]string
	for i, prompt := range []string{"Password for " + console.Name(name) + ": ", "Once more: "} {
		fmt.Fprint(con.Err, prompt)
		answer, err := term.ReadPassword(fd)
		fmt.Fprintln(con.Err)
		if err != nil {
			return "", fmt.Errorf("read the password: %w", err)
		}
		answers[i] = string(answer)
	}
	if answers[0] != answers[1] {
		return "", errors.New("the two passwords differ")
	}
	return answers[0], nil
}
