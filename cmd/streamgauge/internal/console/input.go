package console

import (
	"context"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Open opens a file, or In for "-".
func (c Console) Open(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(c.In), nil
	}
	return os.Open(path)
}

// Decode reads text as an editor saved it: UTF-8, or whatever a byte-order mark says.
func Decode(saved io.Reader) io.Reader {
	return transform.NewReader(saved, unicode.BOMOverride(transform.Nop))
}

// ReadFile returns a whole file, decoded.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(Decode(file))
}

// Interruptible returns when read does, or ctx ends. A read from a terminal or a pipe cannot be
// cancelled, and Ctrl-C must not wait for it.
func Interruptible(ctx context.Context, read func() error) error {
	done := make(chan error, 1)
	go func() { done <- read() }()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-done:
		return err
	}
}
