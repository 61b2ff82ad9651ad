// Package datadir keeps a data folder to one gateway, and keeps in it the ids of that gateway and its namespace.
package datadir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
)

// ErrLocked means that a live process holds a lock.
var ErrLocked = errors.New("it is in use")

// Lock takes the lock called name in a folder, which it creates if need be. The lock lasts until
// the file is closed here and in every process that inherits it, or they die.
func Lock(dir, name string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, name+".lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, ErrLocked
		}
		return nil, err
	}
	return file, nil
}

// GatewayID returns the id kept in a locked folder, and makes one the first time.
func GatewayID(dir string) (string, error) {
	path := filepath.Join(dir, "gateway-id")
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if id := strings.TrimSpace(string(content)); id != "" {
		return id, nil
	}
	// With "streamgauge-" before it, it fits the 23 bytes that every broker takes [MQTT-3.1.3-5].
	id := strings.ToLower(rand.Text()[:11])
	if err := renameio.WriteFile(path, []byte(id+"\n"), 0o600); err != nil {
		return "", fmt.Errorf("keep the gateway's id: %w", err)
	}
	return id, nil
}

const namespaceFile = "namespace-id"

// NamespaceID returns the id that a namespace had when it was last used from a folder. It is empty
// if the folder was last used with another namespace, or none.
func NamespaceID(dir, namespace string) (string, error) {
	content, err := os.ReadFile(filepath.Join(dir, namespaceFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if id, of, _ := strings.Cut(string(content), " "); of == namespace+"\n" {
		return id, nil
	}
	return "", nil
}

// KeepNamespaceID stores what NamespaceID returns.
func KeepNamespaceID(dir, namespace, id string) error {
	return renameio.WriteFile(filepath.Join(dir, namespaceFile), []byte(id+" "+namespace+"\n"), 0o600)
}
