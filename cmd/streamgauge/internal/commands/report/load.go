package report

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/feed"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/reporter"
	"github.com/streamgauge/streamgauge/reporter/centre/ranking"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// loader feeds a tally from NATS or a file.
type loader struct {
	*feed.Reader
	tally *ranking.Tally
	// from is the start of the period, in epoch ms.
	from         int64
	toldOfCentre bool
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
	if l.from > 0 {
		from = time.UnixMilli(l.from).Add(-earlyMargin)
	}
	if err := l.readSubject(ctx, js, server.NATSSubject, from); errors.Is(err, reporter.ErrNoJetStream) {
		return fmt.Errorf("%w; read a file saved by tail with --file, or make a stream with: streamgauge check --create-stream. %s", err, feed.LeafAdvice)
	} else if err != nil {
		return err
	}
	if err = l.readSubject(ctx, js, server.EventsSubject, time.Time{}); errors.Is(err, reporter.ErrNoJetStream) {
		l.Console.Notef("%v", err)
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
		l.Console.Notef("stream %s keeps %s only until it is read, so the report covers just what waits there", info.Config.Name, subject)
	}
	if centre := feed.CentreWithMore(stream, from); centre != "" && !l.toldOfCentre {
		l.Console.Notef("this stream keeps only what is recent; the centre has all: add --centre-url %s", centre)
		l.toldOfCentre = true
	}
	if info.State.Msgs > 0 {
		l.tally.Earliest = min(l.tally.Earliest, info.State.FirstTime.UnixMilli())
	}
	return feed.ReadStored(ctx, stream, subject, from, func(data []byte, done float64) error {
		l.Progress(subject, done)
		l.add("a message", data)
		return nil
	})
}

func (l *loader) readFile(ctx context.Context, path string) error {
	err := l.ReadFile(ctx, path, func(where string, data []byte) error { l.add(where, data); return nil })
	if err != nil {
		return fmt.Errorf("--file: %w", err)
	}
	return nil
}

func (l *loader) add(where string, data []byte) {
	if r, err := telemetry.ParseRecord(data); err != nil {
		l.Skip(where, data, err)
	} else {
		l.tally.Add(r)
	}
}
