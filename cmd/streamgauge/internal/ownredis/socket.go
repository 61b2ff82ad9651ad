package ownredis

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/redis/go-redis/v9"
)

const socketName = "redis.sock"

// longestSocketPath is what every system's socket address has room for.
const longestSocketPath = 103

func folder(dataDir string) string { return filepath.Join(dataDir, "redis") }

// ClientOptions reach the server of a data folder, however long the folder's path is.
func ClientOptions(dataDir string) *redis.Options {
	path := filepath.Join(folder(dataDir), socketName)
	return &redis.Options{Network: "unix", Addr: path, Dialer: func(ctx context.Context, network, path string) (net.Conn, error) {
		if len(path) > longestSocketPath {
			dir, err := os.Open(filepath.Dir(path))
			if err != nil {
				return nil, err
			}
			defer dir.Close()
			path = fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketName)
		}
		return new(net.Dialer).DialContext(ctx, network, path)
	}}
}
