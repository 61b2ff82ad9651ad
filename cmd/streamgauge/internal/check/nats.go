package check

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/deploy"
	"github.com/streamgauge/streamgauge/reporter"
)

func (f *findings) nats(ctx context.Context, s *settings.Gateway, options Options) {
	conn, err := s.ConnectNATS()
	if err != nil {
		f.fail("%v", err)
		return
	}
	defer conn.Close()
	conn.SetErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}) // LastError tells.
	f.ok("NATS %s answers at %s", conn.ConnectedServerVersion(), conn.ConnectedAddr())

	if _, err := conn.SubscribeSync(conn.NewInbox() + ".*"); errors.Join(err, conn.FlushWithContext(ctx), conn.LastError()) != nil {
		f.fail("this user may not subscribe to _INBOX.>, where confirmations arrive: %v", conn.LastError())
		return
	}
	js, err := jetstream.New(conn)
	if err != nil {
		f.fail("%v", err)
		return
	}
	name, err := findStream(ctx, conn, s.NATSSubject)
	if errors.Is(err, reporter.ErrNoStream) && options.CreateStream {
		config := deploy.Stream(s.NATSSubject, s.EventsSubject)
		name, config.Replicas = config.Name, options.Replicas
		if _, err = js.CreateStream(ctx, config); err != nil {
			f.fail("cannot create the stream %s (the server needs JetStream: nats-server -js): %v", name, err)
			return
		}
		f.ok("created the stream %s", name)
	}

	switch mode := reporter.Mode(s.Delivery); {
	case mode == reporter.Reply && !options.CreateStream:
		f.ok("a result is confirmed by a subscriber's answer")
	case errors.Is(err, reporter.ErrNoStream) && mode == reporter.JetStream:
		f.fail("no stream covers %s; `streamgauge check --create-stream` makes one", s.NATSSubject)
	case errors.Is(err, reporter.ErrNoStream):
		f.warn("no stream covers %s, so any subscriber takes a result for good; `streamgauge check --create-stream` makes one", s.NATSSubject)
	case err != nil && options.CreateStream:
		f.fail("cannot ask for streams: %v", cmp.Or(conn.LastError(), err))
	case err != nil:
		f.warn("cannot ask whether a stream covers %s: %v", s.NATSSubject, cmp.Or(conn.LastError(), err))
	default:
		f.stream(ctx, js, name, s)
	}
}

func findStream(ctx context.Context, conn *nats.Conn, subject string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return reporter.FindStream(ctx, conn, subject)
}

func (f *findings) stream(ctx context.Context, js jetstream.JetStream, name string, s *settings.Gateway) {
	f.ok("the stream %s covers %s", name, s.NATSSubject)
	if _, err := findStream(ctx, js.Conn(), s.EventsSubject); errors.Is(err, reporter.ErrNoStream) {
		f.warn("no stream covers %s, so `report` cannot list silent streams", s.EventsSubject)
	}
	stream, err := js.Stream(ctx, name)
	if err != nil {
		f.warn("cannot read the settings of %s: %v", name, cmp.Or(js.Conn().LastError(), err))
		return
	}
	config := stream.CachedInfo().Config
	if config.Storage != jetstream.FileStorage {
		f.fail("%s has storage: memory, so a restart of NATS loses confirmed results", name)
	}
	if config.NoAck {
		f.fail("%s has no_ack set, so it confirms nothing", name)
	}
	if config.Sealed {
		f.fail("%s is sealed, so it takes nothing", name)
	}
	if config.MaxMsgsPerSubject > 0 && !config.DiscardNewPerSubject {
		f.fail("%s has max_msgs_per_subject: %d, so each result past that pushes out an older one", name, config.MaxMsgsPerSubject)
	}
	if config.Retention == jetstream.InterestPolicy {
		f.warn("%s has retention: interest, so it drops results while it has no consumer", name)
	}
	if config.Discard == jetstream.DiscardOld && (config.MaxMsgs > 0 || config.MaxBytes > 0) {
		f.warn("%s has discard: old with a size limit, so a backlog can push out results that nobody has read", name)
	}
	if config.Duplicates < deploy.Stream().Duplicates {
		f.warn("%s has duplicate_window: %v, so after a longer outage it may store a result twice; readers must go by id", name, config.Duplicates)
	}
	if config.Replicas == 1 && js.Conn().ConnectedClusterName() != "" {
		f.warn("%s has num_replicas: 1 in a cluster, so it is lost with its server", name)
	}
}
