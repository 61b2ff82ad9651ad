package settings_test

import (
	"os"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
)

func TestDeployedConfigsHaveEverySettingAtItsDefault(t *testing.T) {
	requireDefaults[settings.Gateway](t, "../../../../deploy/streamgauge.yaml")
	requireDefaults[settings.Centre](t, "../../../../deploy/centre.yaml")
}

func requireDefaults[T settings.Gateway | settings.Centre](t *testing.T, path string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "STREAMGAUGE_") {
			t.Setenv(name, "") // So that it comes back afterwards.
			require.NoError(t, os.Unsetenv(name))
		}
	}
	var read struct {
		settings.File
		Settings T `embed:""`
	}
	parser, err := kong.New(&read, settings.Options()...)
	require.NoError(t, err)
	_, err = parser.Parse([]string{"--config", path})
	require.NoError(t, err)
	defaults, err := settings.Defaults[T]()
	require.NoError(t, err)
	require.Equal(t, defaults, read.Settings)

	text, err := os.ReadFile(path)
	require.NoError(t, err)
	var keys map[string]yaml.Node
	require.NoError(t, yaml.Unmarshal(text, &keys))
	for _, flag := range parser.Model.Flags {
		if flag.Name == "help" || flag.Name == "config" {
			continue
		}
		value, listed := keys[flag.Name]
		require.True(t, listed, "%s lacks %s", path, flag.Name)
		// The default of this one depends on the machine.
		if flag.HasDefault && flag.Name != "data-dir" {
			require.Equal(t, flag.Default, value.Value, "%s must show the default of %s", path, flag.Name)
		}
	}
}
