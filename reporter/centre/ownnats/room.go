package ownnats

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats-server/v2/server"
)

// room is in bytes. The server sets its limit when it starts: three quarters of what is free or its own.
type room struct{ used, limit int64 }

func (in *instance) room() room {
	info, err := in.Jsz(&server.JSzOptions{})
	if err != nil {
		return room{}
	}
	return room{int64(info.Store), info.Config.MaxStore}
}

func (r room) isShort() bool { return 2*r.used >= r.limit }

// problem is nil while the stream can take a burst of results.
func (r room) problem() error {
	if r.limit-r.used > 256<<10 {
		return nil
	}
	return fmt.Errorf("it has filled the %s that its disk leaves it", humanize.IBytes(uint64(max(r.limit, 0))))
}

var errMoreRoom = errors.New("its disk has more room than when it started")

// outgrown reports whether a new start would give a server that is short of room much more.
func (r room) outgrown(dir string) bool {
	var stat syscall.Statfs_t
	if !r.isShort() || syscall.Statfs(dir, &stat) != nil {
		return false
	}
	free := int64(stat.Bavail) * int64(stat.Bsize) //nolint:unconvert // They have other types on other systems.
	return (free+r.used)/2 > r.limit+1<<20
}

// ShortOfRoom reports whether the stream has used half of what it may.
func (s *Server) ShortOfRoom() bool {
	in := s.current.Load()
	return in != nil && in.room().isShort()
}
