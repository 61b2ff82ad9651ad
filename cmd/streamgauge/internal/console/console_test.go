package console_test

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
)

func TestEveryWayToPrintKeepsTextOffTheTerminal(t *testing.T) {
	const text, escaped = "a\x1b[2J\r\n\t\x7f\u009b\u202e\xff \"相机\" C:\\new", `a\x1b[2J\r\n\t\x7f\u009b\u202e\xff "相机" C:\new`
	var out strings.Builder
	con := console.Console{Out: &out, Err: &out}
	con.Notef("%s", text)
	require.NoError(t, con.Linef("%s", escaped))
	require.NoError(t, con.Table([][]string{{"1", text}}))
	require.Equal(t, escaped+"\n"+escaped+"\n1  "+escaped+"\n", out.String())
}

func TestJSONIsEscapedAndKeepsItsValue(t *testing.T) {
	const text = "a\x1b\n\x7f\u009b\u202e\U000e0001相机"
	var out strings.Builder
	require.NoError(t, console.JSON(console.Console{Out: &out}, text, ""))
	require.Equal(t, `"a\u001b\n\u007f\u009b\u202e\udb40\udc01相机"`+"\n", out.String())
	var back string
	require.NoError(t, json.Unmarshal([]byte(out.String()), &back))
	require.Equal(t, text, back)
}

func TestNamesAreQuotedOnlyWhereTheyCouldBeMisread(t *testing.T) {
	for id, want := range map[string]string{
		"cam1": "cam1", "front gate": "front gate", "东门": "东门", `a\b`: `a\b`,
		"": `""`, " a": `" a"`, "a, b": `"a, b"`, `"a"`: `"\"a\""`, "a\n": `"a\n"`, "\xff": `"\xff"`,
	} {
		require.Equal(t, want, console.Name(id))
	}
}

func TestTextIsReadAsEditorsSaveIt(t *testing.T) {
	for _, saved := range []string{"é1", "\ufeffé1", "\xff\xfe\xe9\x001\x00", "\xfe\xff\x00\xe9\x001"} {
		text, err := io.ReadAll(console.Decode(strings.NewReader(saved)))
		require.NoError(t, err)
		require.Equal(t, "é1", string(text))
	}
}
