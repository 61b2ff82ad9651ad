package window

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// ErrUnusable marks a Redis on which the promise cannot be kept. Waiting will not fix it.
var ErrUnusable = errors.New("this Redis cannot be used")

// Server describes the Redis node that holds a namespace.
type Server struct {
	Version string
	// UsedMemory and MaxMemory are in bytes. MaxMemory is 0 where there is no cap.
	UsedMemory, MaxMemory int64
	// RecentPeak is the most that a running store has seen used over the last window or two.
	RecentPeak     int64
	EvictionPolicy string
	AppendOnly     bool
}

// Inspect asks with INFO, which managed servers allow even where they block CONFIG.
func Inspect(ctx context.Context, rdb redis.UniversalClient, namespace string) (Server, error) {
	node, err := Node(ctx, rdb, namespace)
	if err != nil {
		return Server{}, err
	}
	info := node.InfoMap(ctx)
	if err := info.Err(); err != nil {
		return Server{}, err
	}
	// Until its log is loaded, Redis says that it keeps none.
	if info.Item("Persistence", "loading") == "1" {
		return Server{}, errors.New("it is still loading its data")
	}
	server := Server{
		Version:        info.Item("Server", "redis_version"),
		EvictionPolicy: info.Item("Memory", "maxmemory_policy"),
		AppendOnly:     info.Item("Persistence", "aof_enabled") == "1",
	}
	// A figure that the server does not give stays 0.
	server.UsedMemory, _ = strconv.ParseInt(info.Item("Memory", "used_memory"), 10, 64)
	server.MaxMemory, _ = strconv.ParseInt(info.Item("Memory", "maxmemory"), 10, 64)
	return server, nil
}

// Node returns a client of the server that now holds a namespace. It must not be closed.
func Node(ctx context.Context, rdb redis.UniversalClient, namespace string) (*redis.Client, error) {
	switch client := rdb.(type) {
	case *redis.ClusterClient:
		return client.MasterForKey(ctx, Prefix(namespace))
	case *redis.Client:
		return client, nil
	}
	return nil, fmt.Errorf("%w: a client of type %T has no single node for a namespace", ErrUnusable, rdb)
}

// Usable returns an ErrUnusable that names what rules the server out.
func (s Server) Usable() error {
	major, _, _ := strings.Cut(s.Version, ".")
	if n, err := strconv.Atoi(major); err == nil && n < 7 {
		return fmt.Errorf("%w: it is version %s, and 7.0 or later is needed", ErrUnusable, s.Version)
	}
	if cmp.Or(s.EvictionPolicy, "noeviction") != "noeviction" {
		return fmt.Errorf("%w: its maxmemory-policy is %s, which drops samples when memory is full; set maxmemory-policy to noeviction",
			ErrUnusable, s.EvictionPolicy)
	}
	return nil
}

// PersistenceAdvice is for a server that has appendonly off.
const PersistenceAdvice = "set appendonly yes and appendfsync always; if a managed Redis has no such settings, " +
	"use the gateway's own Redis or a service that writes to a durable log before it answers"

// Caution names a setting that weakens the promise without ruling the server out, or is empty.
func (s Server) Caution() string {
	if s.AppendOnly {
		return ""
	}
	return "Redis has appendonly off, so a crash of Redis loses acknowledged samples; " + PersistenceAdvice
}
