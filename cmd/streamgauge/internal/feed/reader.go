package feed

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
)

// Reader is for reading many records. It shows its progress, and counts junk.
type Reader struct {
	*Junk
	Console console.Console

	messages     int
	nextProgress time.Time
}

const progressEvery = 2 * time.Second

// NewReader returns one that has read nothing.
func NewReader(con console.Console) *Reader {
	return &Reader{Junk: NewJunk(con), Console: con, nextProgress: time.Now().Add(progressEvery)}
}

// Progress counts a message. done is the share that has been read, or 0 if that is unknown.
func (r *Reader) Progress(what string, done float64) {
	r.messages++
	if now := time.Now(); now.After(r.nextProgress) {
		r.nextProgress = now.Add(progressEvery)
		share := ""
		if done > 0 {
			share = fmt.Sprintf(", %.0f%%", 100*min(done, 1))
		}
		r.Console.Notef("reading %s: %d messages%s", what, r.messages, share)
	}
}

// ReadFile visits what may be a record in a file saved by tail, or in standard input for "-". visit skips what is not.
func (r *Reader) ReadFile(ctx context.Context, path string, visit func(where string, data []byte) error) error {
	file, err := r.Console.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var size int64
	if info, err := os.Stat(path); err == nil && path != "-" {
		size = info.Size()
	}
	if err := console.Interruptible(ctx, func() error { return r.readLines(ctx, file, size, visit) }); err != nil {
		return fmt.Errorf("%q: %w", path, err)
	}
	return nil
}

// maxLine is far above any result, and above the junk that a power cut leaves in a file.
const maxLine = 64 << 20

func (r *Reader) readLines(ctx context.Context, file io.Reader, size int64, visit func(string, []byte) error) error {
	lines := bufio.NewScanner(console.Decode(file))
	lines.Buffer(make([]byte, 64<<10), maxLine)
	number, visited, read := 1, 0, 0.0
	for ; lines.Scan() && ctx.Err() == nil; number++ {
		if size > 0 {
			read += float64(len(lines.Bytes())+1) / float64(size)
		}
		r.Progress("the file", read)
		// A tail that appends after a crash continues the line that was cut off.
		for rest := lines.Bytes(); len(rest) > 0; {
			end := cmp.Or(1+bytes.Index(rest[1:], []byte(`{"id":"`)), len(rest))
			if data := bytes.TrimFunc(rest[:end], isPadding); len(data) > 0 {
				if err := visit("line "+strconv.Itoa(number), data); err != nil {
					return err
				}
				visited++
			}
			rest = rest[end:]
		}
	}
	switch err := errors.Join(lines.Err(), ctx.Err()); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d is longer than %d MiB", number, maxLine>>20)
	case err == nil && visited > 0 && r.Count == visited:
		return errors.New("no line is a result or an event; save them with 'tail --json --events'")
	default:
		return err
	}
}

// isPadding includes what an array has around its records.
func isPadding(r rune) bool { return strings.ContainsRune(" ,[]", r) || !strconv.IsPrint(r) }
