package centre

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// intake feeds a tally from a stream or a file, and shows its progress.
type intake struct {
	env   *Env
	tally *tally
	junk  *junkLog

	messages     int
	nextProgress time.Time
}

const progressEvery = 2 * time.Second

func newIntake(env *Env, asked period) *intake {
	return &intake{env: env, tally: newTally(asked), junk: newJunkLog(env), nextProgress: time.Now().Add(progressEvery)}
}

// progress counts a message. done is the share that has been read, or 0 if that is unknown.
func (in *intake) progress(what string, done float64) {
	in.messages++
	if now := time.Now(); now.After(in.nextProgress) {
		in.nextProgress = now.Add(progressEvery)
		share := ""
		if done > 0 {
			share = fmt.Sprintf(", %.0f%%", 100*min(done, 1))
		}
		in.env.notef("reading %s: %d messages%s", what, in.messages, share)
	}
}

// earlyMargin is how long before its window's start a result may have been stored, when the clocks of
// device, gateway and server differ.
const earlyMargin = time.Hour

// readStream reads results to the stream's end, because a backlog may arrive days after its period,
// and events from the stream's start, because a silence may have begun long before it.
func (in *intake) readStream(ctx context.Context) error {
	conn, err := in.env.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(apiTimeout))
	if err != nil {
		return err
	}
	var from time.Time
	if in.tally.asked.from > 0 {
		from = time.UnixMilli(in.tally.asked.from).Add(-earlyMargin)
	}
	if err := in.readSubject(ctx, js, in.env.Subject, from); errors.Is(err, errNoStream) {
		return fmt.Errorf("%w; read a file saved by tail with --file, or make a stream with: streamgauge check --create-stream", err)
	} else if err != nil {
		return err
	}
	if err = in.readSubject(ctx, js, in.env.EventsSubject, time.Time{}); errors.Is(err, errNoStream) {
		in.env.notef("%v", err)
		return nil
	}
	return err
}

func (in *intake) readSubject(ctx context.Context, js jetstream.JetStream, subject string, from time.Time) error {
	stream, err := findStream(ctx, js, subject)
	if err != nil {
		return err
	}
	info := stream.CachedInfo()
	if removesOnRead(stream) {
		in.env.notef("stream %s keeps %s only until it is read, so the report covers just what waits there", info.Config.Name, subject)
	}
	if info.State.Msgs > 0 {
		in.tally.earliest = min(in.tally.earliest, info.State.FirstTime.UnixMilli())
	}
	return readStored(ctx, stream, subject, from, func(data []byte, done float64) error {
		in.progress(subject, done)
		if r, err := parseRecord(data); err != nil {
			in.junk.skip("a message", data, err)
		} else {
			in.tally.add(r)
		}
		return nil
	})
}

func (in *intake) readFile(ctx context.Context, path string) error {
	source, size := in.env.In, int64(0)
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return fmt.Errorf("--file: %w", err)
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil {
			size = info.Size()
		}
		source = file
	}
	// A read from a terminal or a pipe cannot be interrupted, so Ctrl-C must not wait for it.
	done := make(chan error, 1)
	go func() { done <- in.readLines(ctx, source, size) }()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-done:
		if err != nil {
			return fmt.Errorf("--file %q: %w", path, err)
		}
		return nil
	}
}

// maxLine is far above any result: it is NATS's default limit for a message.
const maxLine = 1 << 20

func (in *intake) readLines(ctx context.Context, source io.Reader, size int64) error {
	lines := bufio.NewScanner(transform.NewReader(source, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLine)
	lines.Split(splitLines)
	var read int64
	for number := 1; lines.Scan() && ctx.Err() == nil; number++ {
		read += int64(len(lines.Bytes())) + 1
		done := 0.0
		if size > 0 {
			done = float64(read) / float64(size)
		}
		in.progress("the file", done)
		in.takeLine(number, bytes.Trim(lines.Bytes(), " \t\x00\ufeff"))
	}
	if err := errors.Join(lines.Err(), ctx.Err()); err != nil {
		return err
	}
	if in.junk.count > 0 && in.tally.latest == 0 {
		return errors.New("no line is a result or an event; save them with 'tail --json --events'")
	}
	return nil
}

// splitLines ends lines at LF, CRLF or CR, and cuts one that is too long into pieces instead of giving up.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n")
	switch {
	case end >= 0 && bytes.HasPrefix(data[end:], []byte("\r\n")):
		return end + 2, data[:end], nil
	case end >= 0 && (data[end] == '\n' || end+1 < len(data)):
		return end + 1, data[:end], nil
	case len(data) >= maxLine, atEOF && len(data) > 0:
		return len(data), bytes.TrimSuffix(data, []byte("\r")), nil
	}
	return 0, nil, nil
}

func (in *intake) takeLine(number int, line []byte) {
	if len(line) == 0 {
		return
	}
	r, err := parseRecord(line)
	if err != nil {
		in.junk.skip(fmt.Sprint("line ", number), line, err)
		// A tail that appends after a crash continues the line that was cut off.
		if start := bytes.LastIndex(line, []byte(`{"id":`)); start > 0 {
			r, err = parseRecord(line[start:])
		}
	}
	if err == nil {
		in.tally.add(r)
	}
}
