package device_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/commands/device"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/devicefile"
)

type file string

func newFile(t *testing.T) file { return file(filepath.Join(t.TempDir(), "devices")) }

func (f file) run(stdin string, args ...string) (stdout string, err error) {
	ctx, err := kong.Must(&device.Cmd{}).Parse(append(args, "--mqtt-credentials", string(f)))
	if err != nil {
		return "", err
	}
	var out, messages strings.Builder
	err = ctx.Run(console.Console{In: strings.NewReader(stdin), Out: &out, Err: &messages})
	return out.String(), err
}

func (f file) must(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	out, err := f.run(stdin, args...)
	require.NoError(t, err)
	return out
}

func (f file) accepts(t *testing.T, name, password string) bool {
	t.Helper()
	devices, err := devicefile.Read(string(f))
	require.NoError(t, err)
	d := devices[name]
	return d.HasPassword([]byte(password))
}

func TestAddListRemove(t *testing.T) {
	t.Parallel()
	f := newFile(t)
	require.Empty(t, f.must(t, "two words\r\n", "add", "cam1"))
	f.must(t, "x", "add", "nvr", "--grant", "cam2,cam1", "--grant", "gate \x1b[2J")
	f.must(t, "", "add", "poller", "--certificate", "--grant-all")
	require.True(t, f.accepts(t, "cam1", "two words"))
	require.Equal(t, `NAME    LOGIN        ALSO PUBLISHES FOR
cam1    password     -
nvr     password     cam1, cam2, "gate \x1b[2J"
poller  certificate  any device
`, f.must(t, "", "list"))

	f.must(t, "new", "add", "cam1", "--replace")
	require.False(t, f.accepts(t, "cam1", "two words"))
	require.True(t, f.accepts(t, "cam1", "new"))

	f.must(t, "", "remove", "cam1", "nvr")
	require.Equal(t, "NAME    LOGIN        ALSO PUBLISHES FOR\npoller  certificate  any device\n", f.must(t, "", "list"))
}

func TestGeneratedPasswordsArePrintedAndNotKept(t *testing.T) {
	t.Parallel()
	f := newFile(t)
	out := f.must(t, "\uFEFFcam1\r\n\r\n cam2 \r\n", "add", "--generate")
	text, err := os.ReadFile(string(f))
	require.NoError(t, err)
	lines := strings.Split(strings.TrimSpace(out), "\n")
	require.Len(t, lines, 2)
	for i, line := range lines {
		name, password, _ := strings.Cut(line, "\t")
		require.Equal(t, fmt.Sprint("cam", i+1), name)
		require.True(t, f.accepts(t, name, password))
		require.NotContains(t, string(text), password)
	}

	second := newFile(t)
	second.must(t, out, "add")
	name, password, _ := strings.Cut(lines[1], "\t")
	require.True(t, second.accepts(t, name, password), "the output is a list that add reads")
}

func TestThousandsInOneGo(t *testing.T) {
	t.Parallel()
	var list strings.Builder
	for i := range 5000 {
		fmt.Fprintln(&list, "cam", i)
	}
	f := newFile(t)
	f.must(t, list.String(), "add", "--certificate")
	require.Equal(t, 5001, strings.Count(f.must(t, "", "list"), "\n"))
}

func TestMistakesChangeNothing(t *testing.T) {
	t.Parallel()
	f := newFile(t)
	f.must(t, "first", "add", "cam1")
	before, err := os.ReadFile(string(f))
	require.NoError(t, err)
	for _, c := range []struct{ stdin, args, want string }{
		{"", "add cam2 hunter2", "never an argument"},
		{"", "add cam2", "no password"},
		{"cam2 hunter2\n", "add", "after a tab"},
		{"a\nhunter2\n", "add cam2", "one line"},
		{strings.Repeat("hunter2", 11), "add cam2", "1 to 72 bytes"},
		{"", "add cam2 cam1 --generate", "--replace"},
		{"", "add cam2 cam2 --generate", "twice"},
		{"cam2\thunter2", "add --generate", "has a password"},
		{"\thunter2", "add", "blank"},
		{"", "add", "name a device"},
		{"", "add cam2 --generate --grant *", "--grant-all"},
		{"", "remove cam1 cam9", `"cam9" is not in`},
	} {
		out, err := f.run(c.stdin, strings.Fields(c.args)...)
		require.ErrorContains(t, err, c.want, c.args)
		require.NotContains(t, err.Error(), "hunter2")
		require.Empty(t, out)
		after, err := os.ReadFile(string(f))
		require.NoError(t, err)
		require.Equal(t, before, after, c.args)
	}
}

func TestListsAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	for list, password := range map[string]string{
		"name\tpassword\ncam1\tsecret\n": "secret", "\"cam1\"\t\"secret\"\n": "secret", "cam1;secret\r\n": "secret", "cam1, secret": "secret",
		"cam1\tsecret\t\n\t\t\n": "secret", "# north site\ncam1\tsecret": "secret",
		"Logins;;\n\nPassword;Name;Device Num\nsecret;North gate;cam1\n;;Total\n": "secret",
		"cam1\ta,b;c\"d|e f": "a,b;c\"d|e f", "cam1,\"a,\"\"b\"": "a,\"b", "name,password\ncam1,password": "password",
	} {
		f := newFile(t)
		f.must(t, list, "add")
		require.True(t, f.accepts(t, "cam1", password), "%q", list)
		require.Equal(t, 2, strings.Count(f.must(t, "", "list"), "\n"), "%q", list)
	}
	for _, names := range []string{"# north site\ncam1\n", "Name\r\ncam1\r\n", "\"cam1\",\n", "name,deviceNum,url\nGate,cam1,\n"} {
		require.Regexp(t, `^cam1\t\w+\n$`, newFile(t).must(t, names, "add", "--generate"), "%q", names)
	}
}

func TestDoubtfulListsAreRefusedWithTheirLine(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ list, flag, want string }{
		{"cam1\thunter2\n\ncam2\n", "", "line 3: a device has no password"},
		{"cam1\thunter2\tnorth gate\n", "", "line 1: it has more than"},
		{"Camera\tPassword\ncam1\thunter2\n", "", "line 1: it may be a header"},
		{"cam1\thunter2\nuser\thunter2\ncam2\thunter2", "", "line 1: it is above the header on line 2"},
		{"cam1\thunter2\n#cam2\thunter2", "", "line 2: it may be a comment"},
		{"cam1\t\"hunter2\ncam2\thunter2", "", "line 1: a cell has"},
		{"cam1\thunter2\ncam1\thunter2", "", `line 2: "cam1" is given twice`},
		{"cam1\t" + strings.Repeat("hunter2", 11), "", "line 1: a password must"},
		{"cam1\t1.23457E+11", "", "line 1: password is a rounded"},
		{"3.402E+19\n", "--generate", "line 1: name 3.402E+19 is a rounded"},
		{"cam1\ncam2;hunter2\n", "--generate", "line 2: it may be a name and a password"},
		{"name\n", "--generate", "name a device"},
	} {
		f := newFile(t)
		_, err := f.run(c.list, strings.Fields("add "+c.flag)...)
		require.ErrorContains(t, err, c.want, "%q", c.list)
		require.NotContains(t, err.Error(), "hunter2")
		require.NoFileExists(t, string(f))
	}
}
