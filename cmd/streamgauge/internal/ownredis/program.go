package ownredis

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

// Find returns the paths of redis-server and valkey-server, as far as they are there.
func Find() (programs []string, err error) {
	for _, name := range []string{"redis-server", "valkey-server"} {
		if path, err := exec.LookPath(name); err == nil {
			programs = append(programs, path)
		}
	}
	if programs == nil {
		return nil, errors.New("neither redis-server nor valkey-server is on PATH: install one with `sudo apt-get install redis-server` " +
			"(or `sudo dnf install valkey`, `apk add redis`, `brew install redis`), or give --redis-url")
	}
	return programs, nil
}

// snapshotWriter is how a snapshot begins: its format, and then the version of the server.
var snapshotWriter = regexp.MustCompile(`(?s)(redis|valkey)-ver.(\d+\.\d+\.\d+)`)

// unreadableSnapshot explains why no server on PATH reads the log's base file. An older server
// takes a newer one's for damage, and the fix that it suggests would drop all the data.
func (s *Server) unreadableSnapshot() error {
	files, err := s.logFiles("b")
	if err != nil {
		return err
	}
	file, err := os.Open(files[0])
	if err != nil {
		return err
	}
	defer file.Close()
	header, err := io.ReadAll(io.LimitReader(file, 64))
	if err != nil {
		return err
	}
	writer := snapshotWriter.FindSubmatch(header)
	if writer == nil {
		return fmt.Errorf("%s is damaged; restore %s from a backup", files[0], filepath.Dir(files[0]))
	}
	return fmt.Errorf("it cannot read %s, which %s-server %s wrote: put that version or a later one on PATH. "+
		"Only if that fails too is the file damaged", files[0], writer[1], writer[2])
}
