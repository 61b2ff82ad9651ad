package ownredis

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

func (s *Server) manifest() string {
	return filepath.Join(folder(s.DataDir), "appendonlydir", "appendonly.aof.manifest")
}

// logFiles returns the paths of the log's one or more parts of a type: b for its base, or i for what has been added, in order.
func (s *Server) logFiles(kind string) (paths []string, err error) {
	text, err := os.ReadFile(s.manifest())
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(text)) {
		// file NAME seq N type KIND
		if words := strings.Fields(line); len(words) >= 6 && words[5] == kind {
			paths = append(paths, filepath.Join(filepath.Dir(s.manifest()), filepath.Base(words[1])))
		}
	}
	if paths == nil {
		return nil, fmt.Errorf("%s names no file of type %s", s.manifest(), kind)
	}
	return paths, nil
}

func fileSize(path string) int64 {
	if info, err := os.Stat(path); err == nil {
		return info.Size()
	}
	return 0
}

func (s *Server) unfinishedRewrites() (paths []string) {
	names, _ := fs.Glob(os.DirFS(folder(s.DataDir)), "temp-rewriteaof-*") // The pattern is sound.
	for _, name := range names {
		paths = append(paths, filepath.Join(folder(s.DataDir), name))
	}
	return paths
}

// clearDisk runs before each start of Redis.
func (s *Server) clearDisk() {
	for _, path := range s.unfinishedRewrites() {
		s.Log.Info().Str("file", path).AnErr("error", os.Remove(path)).Msg("removing what a killed rewrite of Redis's log has left")
	}
	if free, err := s.free(); err == nil && free < fileSize(s.reservePath()) {
		s.releaseReserve()
	}
}

func (s *Server) reservePath() string { return filepath.Join(folder(s.DataDir), "reserve") }

func (s *Server) releaseReserve() {
	s.Log.Warn().AnErr("error", os.Remove(s.reservePath())).Msg("the disk is full; using its reserve to deliver what Redis has")
	if latest := s.disk.Load(); latest != nil {
		d := *latest
		d.reserve = 0
		s.disk.Store(&d)
	}
}

func (s *Server) growReserve(bytes int64) error {
	file, err := os.OpenFile(s.reservePath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	// Zeros would take no room where the file system compresses.
	_, err = io.CopyN(file, rand.Reader, bytes)
	return errors.Join(err, file.Close())
}
