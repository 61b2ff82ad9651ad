package settings_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
)

func TestManualListsEverySettingWithItsDefault(t *testing.T) {
	text, err := os.ReadFile("../../../../docs/configuration.md")
	require.NoError(t, err)
	documented := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| (`--[^|]*)\\|([^|]*)\\|").FindAllStringSubmatch(string(text), -1) {
		for name := range strings.SplitSeq(row[1], ",") {
			documented[strings.Trim(name, " `")] = strings.Trim(row[2], " `")
		}
	}

	parser, err := kong.New(new(settings.Gateway), append(settings.Options(), kong.NoDefaultHelp())...)
	require.NoError(t, err)
	actual := map[string]string{}
	for _, flag := range parser.Model.Flags {
		actual["--"+flag.Name] = flag.Default
	}
	// These defaults depend on the machine, and are given in words.
	for _, name := range []string{"--gateway-id", "--timezone", "--site", "--data-dir", "--redis-max-memory"} {
		require.NotEmpty(t, documented[name])
		documented[name] = actual[name]
	}
	require.Equal(t, actual, documented)
}
