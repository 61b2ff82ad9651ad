// Package tail is `streamgauge tail`: a reference centre that prints each result once.
package tail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/feed"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/reporter"
)

// Cmd holds the flags.
type Cmd struct {
	Format   string `enum:"table,json" default:"table" help:"Print a table, or JSON Lines (${enum})."`
	JSON     bool   `name:"json" help:"Short for --format json."`
	Events   bool   `help:"Also print events. In JSON only they have a type."`
	Since    string `placeholder:"AGE" help:"Start with what the stream stored in this time, such as 30m or 2d."`
	Durable  string `placeholder:"NAME" help:"Keep the position on the server under this name, and resume from it."`
	Consume  bool   `help:"Take results for good. Needed where there is no stream; empties a work-queue or interest stream."`
	NoFollow bool   `env:"-" help:"Print what the stream holds, from its start unless --since or --durable says otherwise, and exit."`
	settings.Zone
	settings.NATS `group:"NATS"`
}

// drainTimeout bounds each wait for the server when tail stops.
const drainTimeout = 2 * time.Second

// source is some subjects and the stream that stores them, if any.
type source struct {
	stream   jetstream.Stream
	subjects []string
}

// filters is empty if the stream holds nothing else, because NATS before 2.10 takes only one filter.
func (s source) filters() []string {
	if sameSet(s.subjects, s.stream.CachedInfo().Config.Subjects) {
		return nil
	}
	return s.subjects
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// follower prints a source's messages until ctx ends. The source is already being listened to.
type follower func(ctx context.Context) error

// Run prints until ctx ends or, with --no-follow, the stream does.
func (c *Cmd) Run(ctx context.Context, con console.Console) (err error) {
	var since time.Time
	if c.Since != "" {
		if since, err = feed.ParseSince(c.Since, time.Now()); err != nil {
			return err
		}
	}
	location, err := c.Location()
	if err != nil {
		return err
	}
	conn, err := c.connect(ctx, con)
	if err == nil {
		defer conn.Close()
		err = c.follow(ctx, conn, since, newPrinter(con, location, c.JSON || c.Format == "json", c.Events))
	}
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		if c.NoFollow {
			return errors.New("interrupted before the end of the stream")
		}
		return nil
	}
	return err
}

// connect waits for a server that is not up yet, except for an export. A wrong setting, login or certificate is an error.
func (c *Cmd) connect(ctx context.Context, con console.Console) (*nats.Conn, error) {
	for waiting := false; ; waiting = true {
		conn, err := c.ConnectNATS()
		if !isAway(err) || c.NoFollow {
			return conn, err
		}
		if !waiting {
			con.Notef("waiting for NATS: %v", err)
		}
		if wake.Sleep(ctx.Done(), time.Second) {
			return nil, ctx.Err()
		}
	}
}

func isAway(err error) bool {
	// A refused certificate comes as an operation too, the "remote error".
	failed, isNetwork := errors.AsType[*net.OpError](err)
	return isNetwork && failed.Op != "remote error" || errors.Is(err, nats.ErrNoServers) || errors.Is(err, io.EOF)
}

func (c *Cmd) follow(ctx context.Context, conn *nats.Conn, since time.Time, out *printer) error {
	sources, err := c.findSources(ctx, conn)
	if err != nil {
		return err
	}
	var followers []follower
	var places []string
	for _, s := range sources {
		f, err := c.listen(ctx, conn, s, since, out)
		if err != nil {
			return err
		}
		followers, places = append(followers, f), append(places, s.String())
	}
	if !c.NoFollow {
		out.con.Notef("listening on %s", strings.Join(places, ", and "))
	} else if centre := feed.CentreWithMore(sources[0].stream, since); centre != "" && c.Durable == "" {
		out.con.Notef("this stream keeps only what is recent; the centre has all: see report --centre-url %s", centre)
	}

	group, ctx := errgroup.WithContext(ctx)
	for _, f := range followers {
		group.Go(func() error { return f(ctx) })
	}
	err = group.Wait()
	_ = conn.FlushTimeout(drainTimeout) // An acknowledgement that is lost only causes a repeat.
	return err
}

func (s source) String() string {
	subjects := strings.Join(s.subjects, " and ")
	if s.stream == nil {
		return subjects + " with no stream: what is printed here is taken for good"
	}
	return subjects + " in stream " + s.stream.CachedInfo().Config.Name
}

// findSources refuses, before anything is subscribed to, whatever would take results unasked.
func (c *Cmd) findSources(ctx context.Context, conn *nats.Conn) (sources []source, err error) {
	subjects := []string{c.NATSSubject}
	if c.Events && c.EventsSubject != c.NATSSubject {
		subjects = append(subjects, c.EventsSubject)
	}
	for _, subject := range subjects {
		stream, err := feed.Open(ctx, c.JetStream(conn), subject)
		switch {
		case errors.Is(err, reporter.ErrNoJetStream) && (c.Since != "" || c.Durable != "" || c.NoFollow):
			return nil, fmt.Errorf("%w, and --since, --durable and --no-follow need one; make it with: streamgauge check --create-stream. %s", err, feed.LeafAdvice)
		case errors.Is(err, reporter.ErrNoJetStream) && !c.Consume:
			return nil, fmt.Errorf("%w, so a subscriber that answers takes its messages for good, and the gateway forgets them. "+
				"Add --consume if that is what you want, or make a stream with: streamgauge check --create-stream. %s", err, feed.LeafAdvice)
		case errors.Is(err, reporter.ErrNoJetStream):
		case err != nil:
			return nil, err
		case feed.RemovesOnRead(stream) && c.Durable != "" && !c.Consume:
			return nil, fmt.Errorf("--durable %q would remove messages from stream %s, which keeps them only until they are read; add --consume to do that",
				c.Durable, stream.CachedInfo().Config.Name)
		case len(sources) > 0 && sources[0].stream != nil && sources[0].stream.CachedInfo().Config.Name == stream.CachedInfo().Config.Name:
			sources[0].subjects = subjects
			continue
		}
		sources = append(sources, source{stream, []string{subject}})
	}
	return sources, nil
}

func (c *Cmd) listen(ctx context.Context, conn *nats.Conn, s source, since time.Time, out *printer) (follower, error) {
	if s.stream == nil {
		return subscribe(conn, s.subjects, true, out)
	}
	switch durable := c.Durable != "" || c.Consume && feed.RemovesOnRead(s.stream); {
	case c.NoFollow && !durable:
		return func(ctx context.Context) error { return printStored(ctx, s, since, out) }, nil
	case feed.RemovesOnRead(s.stream) && !c.Consume:
		return overhear(conn, s, since, out)
	case durable:
		name := cmp.Or(c.Durable, "tail")
		consumer, err := durableConsumer(ctx, s, name, since)
		if err != nil {
			return nil, fmt.Errorf("--durable %q: %w", name, err)
		}
		follow, err := pull(consumer, true, out)
		if c.NoFollow {
			follow = untilAcknowledged(s, consumer, follow)
		}
		return follow, err
	}
	config := feed.ReaderConfig(s.filters(), since)
	if since.IsZero() {
		// "New messages" would skip those of an outage that came before the first one.
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, s.stream.CachedInfo().State.LastSeq+1
	}
	consumer, err := s.stream.OrderedConsumer(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", s, err)
	}
	return pull(consumer, false, out)
}

// durableConsumer finds or makes the consumer. It never changes one, which may be another program's.
func durableConsumer(ctx context.Context, s source, name string, since time.Time) (jetstream.Consumer, error) {
	consumer, err := s.stream.Consumer(ctx, name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		config := jetstream.ConsumerConfig{
			Durable: name, FilterSubjects: s.filters(), AckPolicy: jetstream.AckExplicitPolicy, AckWait: 10 * time.Second, MaxAckPending: 10_000,
		}
		if len(config.FilterSubjects) == 1 {
			// NATS 2.9 knows only this field.
			config.FilterSubject, config.FilterSubjects = config.FilterSubjects[0], nil
		}
		if !since.IsZero() {
			config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &since
		}
		return s.stream.CreateConsumer(ctx, config)
	} else if err != nil {
		return nil, err
	}
	config := consumer.CachedInfo().Config
	reads := config.FilterSubjects
	if config.FilterSubject != "" {
		reads = []string{config.FilterSubject}
	} else if len(reads) == 0 {
		reads = s.stream.CachedInfo().Config.Subjects
	}
	if !sameSet(reads, s.subjects) {
		return nil, fmt.Errorf("that consumer reads %s, not %s; use --events as when it was made, or another name",
			strings.Join(reads, " and "), strings.Join(s.subjects, " and "))
	}
	return consumer, nil
}
