package report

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
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/feed"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/reporter"
)

// loader feeds a tally from NATS or a file, and shows its progress.
type loader struct {
	con   console.Console
	tally *tally
	junk  *feed.Junk

	messages     int
	nextProgress time.Time
}

const progressEvery = 2 * time.Second

func newLoader(con console.Console, asked period) *loader {
	return &loader{con: con, tally: newTally(asked), junk: feed.NewJunk(con), nextProgress: time.Now().Add(progressEvery)}
}

// progress counts a message. done is the share that has been read, or 0 if that is unknown.
func (l *loader) progress(what string, done float64) {
	l.messages++
	if now := time.Now(); now.After(l.nextProgress) {
		l.nextProgress = now.Add(progressEvery)
		share := ""
		if done > 0 {
			share = fmt.Sprintf(", %.0f%%", 100*min(done, 1))
		}
		l.con.Notef("reading %s: %d messages%s", what, l.messages, share)
	}
}

// earlyMargin is how long before its window's start a result may have been stored, when the clocks of
// device, gateway and server differ.
const earlyMargin = time.Hour

// readNATS reads results to the stream's end, because a backlog may arrive days after its period,
// and events from the stream's start, because a silence may have begun long before it.
func (l *loader) readNATS(ctx context.Context, server settings.NATS) error {
	conn, err := server.ConnectNATS()
	if err != nil {
		return err
	}
	defer conn.Close()
	js := server.JetStream(conn)
	var from time.Time
	if l.tally.asked.from > 0 {
		from = time.UnixMilli(l.tally.asked.from).Add(-earlyMargin)
	}
	if err := l.readSubject(ctx, js, server.NATSSubject, from); errors.Is(err, reporter.ErrNoJetStream) {
		return fmt.Errorf("%w; read a file saved by tail with --file, or make a stream with: streamgauge check --create-stream. %s", err, feed.LeafAdvice)
	} else if err != nil {
		return err
	}
	if err = l.readSubject(ctx, js, server.EventsSubject, time.Time{}); errors.Is(err, reporter.ErrNoJetStream) {
		l.con.Notef("%v", err)
		return nil
	}
	return err
}

func (l *loader) readSubject(ctx context.Context, js jetstream.JetStream, subject string, from time.Time) error {
	stream, err := feed.Open(ctx, js, subject)
	if err != nil {
		return err
	}
	info := stream.CachedInfo()
	if feed.RemovesOnRead(stream) {
		l.con.Notef("stream %s keeps %s only until it is read, so the report covers just what waits there", info.Config.Name, subject)
	}
	if info.State.Msgs > 0 {
		l.tally.earliest = min(l.tally.earliest, info.State.FirstTime.UnixMilli())
	}
	return feed.ReadStored(ctx, stream, subject, from, func(data []byte, done float64) error {
		l.progress(subject, done)
		l.add("a message", data)
		return nil
	})
}

func (l *loader) readFile(ctx context.Context, path string) error {
	file, err := l.con.Open(path)
	if err != nil {
		return fmt.Errorf("--file: %w", err)
	}
	defer file.Close()
	var size int64
	if info, err := os.Stat(path); err == nil && path != "-" {
		size = info.Size()
	}
	if err := console.Interruptible(ctx, func() error { return l.readLines(ctx, file, size) }); err != nil {
		return fmt.Errorf("--file %q: %w", path, err)
	}
	return nil
}

// maxLine is far above any result, and above the junk that a power cut leaves in a file.
const maxLine = 64 << 20

func (l *loader) readLines(ctx context.Context, file io.Reader, size int64) error {
	lines := bufio.NewScanner(console.Decode(file))
	lines.Buffer(make([]byte, 64<<10), maxLine)
	number, read := 1, 0.0
	for ; lines.Scan() && ctx.Err() == nil; number++ {
		if size > 0 {
			read += float64(len(lines.Bytes())+1) / float64(size)
		}
		l.progress("the file", read)
		// A tail that appends after a crash continues the line that was cut off.
		for rest := lines.Bytes(); len(rest) > 0; {
			end := cmp.Or(1+bytes.Index(rest[1:], []byte(`{"id":"`)), len(rest))
			if data := bytes.TrimFunc(rest[:end], isPadding); len(data) > 0 {
				l.add("line "+strconv.Itoa(number), data)
			}
			rest = rest[end:]
		}
	}
	switch err := errors.Join(lines.Err(), ctx.Err()); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d is longer than %d MiB", number, maxLine>>20)
	case err == nil && l.junk.Count > 0 && l.tally.latest == 0:
		return errors.New("no line is a result or an event; save them with 'tail --json --events'")
	default:
		return err
	}
}

func isPadding(r rune) bool { return r == ' ' || !strconv.IsPrint(r) }

func (l *loader) add(where string, data []byte) {
	if r, err := feed.Parse(data); err != nil {
		l.junk.Skip(where, data, err)
	} else {
		l.tally.add(r)
	}
}
