// Package devicefile reads and edits the credentials file. It has one JSON object a line, and may have blank lines.
package devicefile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/ingest/credentials"
)

// Read returns the file's devices by name.
func Read(path string) (map[string]credentials.Device, error) {
	text, err := console.ReadFile(path)
	if err != nil {
		return nil, err
	}
	devices := map[string]credentials.Device{}
	for i, line := range bytes.Split(text, []byte("\n")) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		d, err := parse(line)
		if _, twice := devices[d.Name]; err == nil && twice {
			err = fmt.Errorf("%q is listed twice", d.Name)
		}
		if err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", path, i+1, err)
		}
		devices[d.Name] = d
	}
	return devices, nil
}

func parse(line []byte) (d credentials.Device, err error) {
	if !json.Valid(line) {
		return d, errors.New("not a JSON object, as `streamgauge device add` writes")
	}
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&d); err != nil {
		return d, err
	}
	err = d.Normalize()
	return d, err
}

// Edit lets change alter the devices, then replaces the file in one step, or creates it. Edits
// take turns, also across processes. If change fails, the file stays as it was.
func Edit(path string, change func(devices map[string]credentials.Device) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // replace the file, not a link to it
	}
	// The folder is locked because the file is replaced, and a lock file would need an owner too.
	lock := flock.New(filepath.Dir(path), flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("lock the folder of %s: %w", path, err)
	}
	defer lock.Close()

	devices, err := Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		devices = map[string]credentials.Device{}
	} else if err != nil {
		return err
	}
	if err := change(devices); err != nil {
		return err
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	for _, name := range slices.Sorted(maps.Keys(devices)) {
		d := devices[name]
		if err := d.Normalize(); err != nil {
			return err
		}
		if err := encoder.Encode(d); err != nil {
			return err
		}
	}
	return replace(path, text.Bytes())
}

// replace keeps an existing file's mode and owner, so that the gateway can still read it after root
// has edited it.
func replace(path string, text []byte) error {
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)),
		renameio.WithPermissions(0o600), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if info, err := os.Stat(path); err == nil {
		owner := info.Sys().(*syscall.Stat_t)
		if err := file.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
			return fmt.Errorf("keep the owner of %s: %w", path, err)
		}
	}
	if _, err := file.Write(text); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
