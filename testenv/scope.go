package testenv

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
)

// Run gives a program that is not a test a TB. It returns what Fatalf reported, after cleaning up.
// As in a test, only the goroutine that runs f may call Fatalf.
func Run(f func(TB)) error {
	s := new(scope)
	s.call(func() { f(s) })
	for _, cleanup := range slices.Backward(s.cleanups) {
		s.call(cleanup)
	}
	return s.err
}

type scope struct {
	cleanups []func()
	err      error
}

func (s *scope) call(f func()) {
	var done sync.WaitGroup
	done.Go(f)
	done.Wait()
}

func (s *scope) Helper() {}

func (s *scope) Fatalf(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf(format, args...)
	}
	runtime.Goexit()
}

func (s *scope) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

func (s *scope) TempDir() string {
	dir, err := os.MkdirTemp("", "streamgauge")
	Must(s, err)
	s.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}
