// Package ownredis runs the gateway's own Redis on a private socket in the data folder.
package ownredis

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/datadir"
	"github.com/streamgauge/streamgauge/delay/wake"
)

// Server is a Redis that the gateway runs. Use New.
type Server struct {
	Config
	// started fires when the server is ready.
	started wake.Signal
	disk    atomic.Pointer[Disk]
	// lowered is set while watchDisk has lowered the cap.
	lowered bool
}

// Config sets up a Server.
type Config struct {
	// Programs are from Find. The first that can read the data is used.
	Programs []string
	DataDir  string
	// MaxMemory is in bytes.
	MaxMemory uint64
	Log       zerolog.Logger
}

// New returns a server that is not running yet.
func New(cfg Config) *Server { return &Server{Config: cfg, started: wake.New()} }

// rewriteGrowth is the percentage by which the log grows before it is rewritten.
const rewriteGrowth = "400"

// Settings keep the promise: nothing is evicted, and a write is on disk before it is answered.
// deploy/redis.conf explains each.
var Settings = [][2]string{
	{"appendonly", "yes"},
	{"appendfsync", "always"},
	{"auto-aof-rewrite-min-size", "256mb"},
	{"auto-aof-rewrite-percentage", rewriteGrowth},
	{"rdbcompression", "no"},
	{"save", ""},
	{"maxmemory-policy", "noeviction"},
	{"notify-keyspace-events", "Ex"},
}

// Run keeps the server running until ctx ends. It fails only if the server cannot start at first.
func (s *Server) Run(ctx context.Context) error {
	lock, err := s.lock(ctx)
	if err != nil || lock == nil {
		return err
	}
	defer lock.Close()
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	watching.Go(func() { s.watchDisk(ctx) })

	for everReady, repaired := false, false; ; {
		s.clearDisk()
		life, err := s.runOnce(ctx, lock)
		if ctx.Err() != nil {
			return nil
		}
		everReady, repaired = everReady || life.ready, repaired && !life.ready
		if life.badSnapshot && len(s.Programs) > 1 {
			s.Programs = s.Programs[1:]
			continue
		} else if life.badSnapshot {
			err = s.unreadableSnapshot()
		} else if life.badLog && !repaired {
			if repaired, err = true, s.repair(ctx); err == nil {
				continue
			}
		}
		if !everReady {
			return fmt.Errorf("%s does not start in %s: %w", s.Programs[0], folder(s.DataDir), err)
		}
		s.Log.Error().Err(err).Msg("the gateway's Redis stopped; starting it again")
		if wake.Sleep(ctx.Done(), time.Second) {
			return nil
		}
	}
}

// lock waits until no earlier server is left. Each server inherits the lock, so one that outlives
// its gateway still holds it. The result is nil if ctx ends first.
func (s *Server) lock(ctx context.Context) (*os.File, error) {
	orphan := redis.NewClient(ClientOptions(s.DataDir))
	defer orphan.Close()
	for told := false; ctx.Err() == nil; told = true {
		lock, err := datadir.Lock(folder(s.DataDir), "redis")
		if !errors.Is(err, datadir.ErrLocked) {
			return lock, err
		}
		if !told {
			s.Log.Info().Msg("waiting for the Redis of an earlier run to stop")
		}
		// It is most likely stopping already, and then nothing answers.
		orphan.Shutdown(ctx)
		time.Sleep(100 * time.Millisecond)
	}
	return nil, nil
}

// life is what a server's log said.
type life struct {
	ready, badLog, badSnapshot bool
	lastLines                  []string
}

func (s *Server) runOnce(ctx context.Context, lock *os.File) (life, error) {
	// The signal of childAttributes comes when the thread that started the child ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	args := []string{"--port", "0", "--unixsocket", socketName, "--unixsocketperm", "600", "--maxmemory", strconv.FormatUint(s.MaxMemory, 10)}
	for _, setting := range Settings {
		args = append(args, "--"+setting[0], setting[1])
	}
	cmd := exec.CommandContext(ctx, s.Programs[0], args...)
	cmd.Dir, cmd.ExtraFiles, cmd.SysProcAttr = folder(s.DataDir), []*os.File{lock}, childAttributes()
	// Redis 8 exits if the environment names a locale that is not installed.
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	// Everything is on disk already, so a kill after the wait loses nothing.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 1500*time.Millisecond
	output, sink := io.Pipe()
	cmd.Stdout, cmd.Stderr = sink, sink
	read := make(chan life)
	go func() { read <- s.readLog(output) }()

	err := cmd.Run()
	sink.Close()
	l := <-read
	return l, fmt.Errorf("%w: %s", cmp.Or(err, errors.New("it exited")), strings.Join(l.lastLines, " | "))
}

func (s *Server) readLog(output io.Reader) (l life) {
	for lines := bufio.NewScanner(output); lines.Scan(); {
		line := lines.Text()
		s.Log.Debug().Str("from", "redis-server").Msg(line)
		l.lastLines = append(l.lastLines[max(0, len(l.lastLines)-2):], line)
		l.badLog = l.badLog || strings.Contains(line, "check-aof --fix")
		l.badSnapshot = l.badSnapshot || !l.ready && strings.Contains(line, " # ") && strings.Contains(line, ".base.rdb")
		if !l.ready && strings.Contains(strings.ToLower(line), "ready to accept connections") {
			l.ready = true
			s.started.Notify()
			s.Log.Info().Str("program", s.Programs[0]).Str("dir", folder(s.DataDir)).Str("maxMemory", humanize.IBytes(s.MaxMemory)).Msg("the gateway's Redis is running")
		}
	}
	_, _ = io.Copy(io.Discard, output) // After a line too long to scan, the server must not block.
	return l
}
