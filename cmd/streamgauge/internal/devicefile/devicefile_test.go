package devicefile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/devicefile"
	"github.com/streamgauge/streamgauge/ingest/credentials"
)

func add(path, name string) error {
	return devicefile.Edit(path, func(devices map[string]credentials.Device) error {
		devices[name] = credentials.Device{Name: name}
		return nil
	})
}

func TestEditsAtOnceLoseNothing(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "devices")
	var editors errgroup.Group
	for i := range 20 {
		editors.Go(func() error { return add(path, fmt.Sprint("cam", i)) })
	}
	require.NoError(t, editors.Wait())
	devices, err := devicefile.Read(path)
	require.NoError(t, err)
	require.Len(t, devices, 20)
}

func TestNewFileIsPrivateAndAnOldOneKeepsModeOwnerAndLinks(t *testing.T) {
	t.Parallel()
	path, link := filepath.Join(t.TempDir(), "devices"), filepath.Join(t.TempDir(), "link")
	require.NoError(t, add(path, "cam1"))
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())

	owner := os.Getuid()
	if owner == 0 { // only root can give a file away
		owner = 1234
	}
	require.NoError(t, os.Chown(path, owner, -1))
	require.NoError(t, os.Chmod(path, 0o660))
	require.NoError(t, os.Symlink(path, link))
	require.NoError(t, add(link, "cam2"))

	info, err = os.Stat(path)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o660), info.Mode())
	require.EqualValues(t, owner, info.Sys().(*syscall.Stat_t).Uid)
	devices, err := devicefile.Read(path)
	require.NoError(t, err)
	require.Len(t, devices, 2)
}

func TestReadTakesAnEditedFileAndNamesABadLine(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "devices")
	const good = "\uFEFF{\"name\":\"nvr\",\"grants\":[\"c\",\"a\",\"b\"]}\r\n\r\n"
	require.NoError(t, os.WriteFile(path, []byte(good), 0o600))
	devices, err := devicefile.Read(path)
	require.NoError(t, err)
	nvr := devices["nvr"]
	for deviceNum, want := range map[string]bool{"nvr": true, "a": true, "b": true, "c": true, "A": false, "": false} {
		require.Equal(t, want, nvr.MayPublish(deviceNum), deviceNum)
	}

	for line, want := range map[string]string{
		`cam1:hunter2`:                      "not a JSON object",
		`{"name":"cam1"} {"name":"cam2"}`:   "not a JSON object",
		`{"name":"cam1","hash":"hunter2"}`:  "not a bcrypt hash",
		`{"name":"c","password":"hunter2"}`: `unknown field "password"`,
		`{"name":" "}`:                      "blank",
		`{"name":"nvr"}`:                    "twice",
	} {
		require.NoError(t, os.WriteFile(path, []byte(good+line), 0o600))
		_, err := devicefile.Read(path)
		require.ErrorContains(t, err, "line 3")
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
