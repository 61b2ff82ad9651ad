package cameralist_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/cameralist"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

func read(t *testing.T, text string) (cameralist.List, error) {
	path := filepath.Join(t.TempDir(), "cameras.csv")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return cameralist.Read(path)
}

const clean = "deviceNum,channelNum,name,unitId,url,user,password\n" +
	"34020000001320000001,1,东门,north,rtsp://10.0.0.1/a,admin,p#ss\n" +
	"007,2,Yard,,,,\n"

func TestListAsSpreadsheetsSaveIt(t *testing.T) {
	t.Parallel()
	want, err := read(t, clean)
	require.NoError(t, err)
	gate := telemetry.Stream{DeviceNum: "34020000001320000001", ChannelNum: "1"}
	require.Equal(t, map[telemetry.Stream]telemetry.Label{gate: {Name: "东门", UnitID: "north"}, {DeviceNum: "007", ChannelNum: "2"}: {Name: "Yard"}}, want.Labels)
	require.Len(t, want.Cameras, 1)
	require.Equal(t, "p#ss", want.Cameras[gate].Password)

	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(with(",", "\t", "\n", "\r\n"))
	require.NoError(t, err)
	for name, text := range map[string]string{
		"Unicode text": utf16, "a mark": "\ufeff" + clean, "semicolons": "sep=;\n" + with(",", ";"), "bars": with(",", "|"), "CR": with("\n", "\r"),
		"a title": "Depot \"North, 2026\n,,\n\n" + clean, "empty rows": with("\n", "\n,,,,,,\n \n"), "spaces": with(",", " , "),
		"headings": with("deviceNum", "Device Num", "unitId", "UNIT_ID", "user", "Username"), "other columns": "notes," + with("\n3", "\n\"a,\nb\",3", "\n0", "\n,0"),
		"a short row": with("Yard,,,,", "Yard"), "a last comma": with("ss\n", "ss,\n"), "no channel": with(",1,", ",,"), "the header again": with("007", "deviceNum,channelNum\n007"),
		"kept as text": with("007", `"=""007"""`, "34020000001320000001", "'34020000001320000001"), "a formula": with("007", `="007"`),
		"a total": clean + "Total,3\n", "login in the url": with("rtsp://10.0.0.1/a,admin,p#ss", "rtsp://admin:p%23ss@10.0.0.1/a,,"),
	} {
		got, err := read(t, text)
		require.NoError(t, err, name)
		require.Equal(t, want, got, name)
	}
}

func TestWrongRowIsRefusedWithItsLine(t *testing.T) {
	t.Parallel()
	for row, cause := range map[string]string{
		"3.402E+19": "rounded number", `"3,402E+19"`: "rounded number", "a,3E+19": "channelNum 3E+19 is a rounded", "007,2": "is on line 4 too",
		"a,1.0": "has decimals", ",,Roof": "deviceNum is blank", "a,,,,http://admin:hunter2@cam": "must start with rtsp://", "a,,,,rtsp://admin:hunter2#@cam": "percent-escape",
		"a,,,,hunter2": "must start with", "a,,rtsp://admin:hunter2@cam": `an address under "name"`, "a,,Gate, east,,,,hunter2": "more cells than the header",
		"a,,\xb6\xab\xc3\xc5": "save the list as CSV UTF-8", "a,,\"Gate\nb": "must be in quotes", "rtsp://admin:hunter2@cam": "holds an address",
		"a,,rtsp://admin:hunter2@cam,,rtsp://cam": `an address under "name"`,
	} {
		_, err := read(t, "Title\n"+clean+row+"\n")
		require.ErrorContains(t, err, "cameras.csv, line 5: ", row)
		require.ErrorContains(t, err, cause)
		require.NotContains(t, err.Error(), "hunter2")
	}
	for text, cause := range map[string]string{
		"": "no header names", "id,url\n1,rtsp://a": "no header names", "deviceNum,URL,url": "two columns are named url", "deviceNum,address\na,rtsp://a": "is named url",
	} {
		_, err := read(t, text)
		require.ErrorContains(t, err, cause)
	}
}
