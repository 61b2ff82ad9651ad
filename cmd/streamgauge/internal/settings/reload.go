package settings

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/ingest/credentials"
)

// Files are those that settings name and SIGHUP reads again. A command that reads them only once passes nil.
type Files struct {
	reloads []func() error

	mu    sync.Mutex
	state FileState
}

// FileState is what the status should know of the files.
type FileState struct {
	// Expiries has when the certificate in use expires, by the flag that names its file.
	Expiries map[string]time.Time
	// Unread says why the latest reload left some file's old content in force, or is nil.
	Unread error
}

// State may be called from any goroutine.
func (f *Files) State() FileState {
	f.mu.Lock()
	defer f.mu.Unlock()
	return FileState{maps.Clone(f.state.Expiries), f.state.Unread}
}

func (f *Files) noteExpiries(expiries map[string]time.Time) {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.state.Expiries == nil {
		f.state.Expiries = map[string]time.Time{}
	}
	maps.Copy(f.state.Expiries, expiries)
}

// OnReload hands on what read returns at each reload, unless that fails. Call it before Follow.
func OnReload[T any](f *Files, read func() (T, error), use func(T)) {
	if f == nil {
		return
	}
	f.reloads = append(f.reloads, func() error {
		value, err := read()
		if err == nil {
			use(value)
		}
		return err
	})
}

// hold reads a value now, and again at each reload.
func hold[T comparable](f *Files, read func() (T, error)) (*credentials.Reloadable[T], error) {
	value, err := read()
	held := credentials.Hold(value)
	if held != nil {
		OnReload(f, read, held.Set)
	}
	return held, err
}

// Hangups keeps SIGHUP from ending the process. Call it before the files are first read, so that none is missed.
func Hangups() <-chan os.Signal {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	return hangups
}

// Follow reloads on each hangup, until ctx ends. A file with a mistake holds up no other.
func (f *Files) Follow(ctx context.Context, hangups <-chan os.Signal, log zerolog.Logger) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
		}
		var errs []error
		for _, reload := range f.reloads {
			errs = append(errs, reload())
		}
		err := errors.Join(errs...)
		f.mu.Lock()
		f.state.Unread = err
		f.mu.Unlock()
		if err != nil {
			log.Error().Err(err).Msg("some files were not reloaded; the old ones stay in force")
		} else {
			log.Info().Msg("reloaded the lists, certificates and secret files")
		}
	}
}
