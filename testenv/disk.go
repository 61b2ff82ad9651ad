package testenv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// SmallDisk is a folder with a file system of its own. It needs Linux, with user namespaces.
type SmallDisk struct {
	Dir string
	// Inside is its path for a program that Confine runs.
	Inside string
	holder int
	t      TB
}

// NewSmallDisk mounts a tmpfs where only a process of its own sees it, and reaches it through that process.
func NewSmallDisk(t TB, megabytes int) *SmallDisk {
	t.Helper()
	dir := t.TempDir()
	var holder *Process
	holder = NewProcess(t, func() bool { return strings.Contains(holder.Output(), "is mounted") }, Program(t, "unshare"), "--map-root-user", "--mount",
		"sh", "-c", fmt.Sprintf(`mount -t tmpfs -o size=%dm none "$0" && echo it is mounted && exec sleep 86400`, megabytes), dir)
	holder.Start()
	return &SmallDisk{fmt.Sprintf("/proc/%d/root%s", holder.PID(), dir), dir, holder.PID(), t}
}

// Confine returns a command that runs a program where the disk is mounted. SQLite needs that, as it resolves the links in a path.
func (d *SmallDisk) Confine(program string) string {
	d.t.Helper()
	path := filepath.Join(d.t.TempDir(), filepath.Base(program))
	script := fmt.Sprintf("#!/bin/sh\nexec %s --target %d --user --mount --preserve-credentials '%s' \"$@\"\n", Program(d.t, "nsenter"), d.holder, program)
	// While it is open for writing, no other process may be started: that would inherit it, and keep it from being run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	Must(d.t, os.WriteFile(path, []byte(script), 0o700))
	return path
}

// Fill takes all the room that is left, as another program might, until free is called.
func (d *SmallDisk) Fill() (free func()) {
	d.t.Helper()
	path := filepath.Join(d.Dir, "filler")
	file, err := os.Create(path)
	Must(d.t, err)
	defer file.Close()
	for block := make([]byte, 64<<10); err == nil; {
		_, err = file.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatalf("%v", err)
	}
	return func() { Must(d.t, os.Remove(path)) }
}
