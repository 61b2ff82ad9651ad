package testenv

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"
)

// Redis is a real redis-server whose data survives a kill and a restart.
type Redis struct {
	*Process
	Addr string
	Dir  string
}

// StartRedis starts a server with an append-only file. Later arguments override earlier ones.
func StartRedis(t TB, args ...string) *Redis {
	t.Helper()
	return StartRedisWithConfig(t, "", append([]string{"--save", "", "--appendonly", "yes"}, args...)...)
}

// StartRedisWithConfig starts a server from a config file, on an address and in a folder of its own.
func StartRedisWithConfig(t TB, file string, args ...string) *Redis {
	t.Helper()
	r := &Redis{Addr: FreeAddr(t), Dir: t.TempDir()}
	args = append([]string{"--bind", "127.0.0.1", "--port", Port(r.Addr), "--dir", r.Dir}, args...)
	if file != "" {
		args = append([]string{file}, args...)
	}
	r.Process = NewProcess(t, r.loaded, Program(t, "redis-server"), args...)
	r.Start()
	return r
}

// loaded reports whether the server answers with anything but "still loading". A demand for a
// password counts as an answer.
func (r *Redis) loaded() bool {
	if !accepts(r.Addr) {
		return false
	}
	client := redis.NewClient(&redis.Options{Addr: r.Addr, MaxRetries: -1})
	defer client.Close()
	err := client.Ping(context.Background()).Err()
	_, answered := errors.AsType[redis.Error](err)
	return err == nil || answered && !redis.IsLoadingError(err)
}

// URL is the server's address as --redis-url takes it.
func (r *Redis) URL() string { return "redis://" + r.Addr }

// Client returns a client that is closed with the test.
func (r *Redis) Client(t TB) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: r.Addr, ContextTimeoutEnabled: true})
	t.Cleanup(func() { client.Close() })
	return client
}
