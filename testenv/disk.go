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
	t   TB
}

// NewSmallDisk mounts a tmpfs where only a process of its own sees it, and reaches it through that process.
func NewSmallDisk(t TB, megabytes int) *SmallDisk {
	t.Helper()
	dir := t.TempDir()
	var holder *Process
	holder = NewProcess(t, func() bool { return strings.Contains(holder.Output(), "is mounted") }, Program(t, "unshare"), "--map-root-user", "--mount",
		"sh", "-c", fmt.Sprintf(`mount -t tmpfs -o size=%dm none "$0" && echo it is mounted && exec sleep 86400`, megabytes), dir)
	holder.Start()
	return &SmallDisk{fmt.Sprintf("/proc/%d/root%s", holder.PID(), dir), t}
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
