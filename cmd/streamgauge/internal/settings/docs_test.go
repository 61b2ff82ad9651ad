package settings_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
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
	// These defaults depend on the machine or on other settings, and are given in words.
	for _, name := range []string{"--mqtt-topic", "--gateway-id", "--timezone", "--site", "--data-dir", "--redis-max-memory"} {
		require.NotEmpty(t, documented[name])
		documented[name] = actual[name]
	}
	require.Equal(t, actual, documented)
}

func TestManualDescribesEachSettingInOnePlace(t *testing.T) {
	parser, err := kong.New(new(settings.Gateway), settings.Options()...)
	require.NoError(t, err)
	pages, err := filepath.Glob("../../../../docs/*.md")
	require.NoError(t, err)
	// Those two pages have the centre's and the readers' own flags, some of which have the same name as one of the gateway's.
	pages = slices.DeleteFunc(pages, regexp.MustCompile(`/(configuration|centre|report)\.md$`).MatchString)
	require.NotEmpty(t, pages)
	for _, page := range pages {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, table := range regexp.MustCompile(`(?m)^\| flag \|.*\n(?:\|.*\n)+`).FindAllString(string(text), -1) {
			for _, flag := range parser.Model.Flags {
				require.NotRegexp(t, "(?m)^\\| [^|]*`--"+flag.Name+"[ `]", table, page)
			}
		}
	}
}
