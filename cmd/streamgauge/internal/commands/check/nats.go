package check

import (
	"cmp"
	"context"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/feed"
	"github.com/streamgauge/streamgauge/deploy"
	"github.com/streamgauge/streamgauge/reporter"
)

func (list *checklist) nats(ctx context.Context, c *Cmd) {
	conn, err := c.ConnectNATS()
	if err != nil {
		list.fail("%v", err)
		return
	}
	defer conn.Close()
	conn.SetErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}) // LastError tells.
	list.ok("NATS %s answers at %s", conn.ConnectedServerVersion(), conn.ConnectedAddr())

	if _, err := conn.SubscribeSync(conn.NewInbox() + ".*"); errors.Join(err, conn.FlushWithContext(ctx), conn.LastError()) != nil {
		list.fail("this user may not subscribe to _INBOX.>, where confirmations arrive: %v", conn.LastError())
		return
	}
	js, _ := jetstream.New(conn) // Only a bad option fails it.
	name, err := reporter.FindJetStream(ctx, conn, c.NATSSubject, feed.APITimeout)
	if errors.Is(err, reporter.ErrNoJetStream) && c.CreateStream {
		config := deploy.JetStream(c.NATSSubject, c.EventsSubject)
		name, config.Replicas = config.Name, c.Replicas
		if _, err = js.CreateStream(ctx, config); err != nil {
			list.fail("cannot create the stream %s (the server needs JetStream: nats-server -js): %v", name, err)
			return
		}
		list.ok("created the stream %s", name)
	}

	switch mode := reporter.Mode(c.Delivery); {
	case mode == reporter.Reply && !c.CreateStream:
		list.ok("a result is confirmed by a subscriber's answer")
	case errors.Is(err, reporter.ErrNoJetStream) && mode == reporter.JetStream:
		list.fail("no stream covers %s; `streamgauge check --create-stream` makes one", c.NATSSubject)
	case errors.Is(err, reporter.ErrNoJetStream):
		list.warn("no stream covers %s, so any subscriber takes a result for good; `streamgauge check --create-stream` makes one", c.NATSSubject)
	case err != nil && c.CreateStream:
		list.fail("cannot ask for streams: %v", cmp.Or(conn.LastError(), err))
	case err != nil:
		list.warn("cannot ask whether a stream covers %s: %v", c.NATSSubject, cmp.Or(conn.LastError(), err))
	default:
		list.jetStream(ctx, js, name, c)
	}
}

func (list *checklist) jetStream(ctx context.Context, js jetstream.JetStream, name string, c *Cmd) {
	list.ok("the stream %s covers %s", name, c.NATSSubject)
	if _, err := reporter.FindJetStream(ctx, js.Conn(), c.EventsSubject, feed.APITimeout); errors.Is(err, reporter.ErrNoJetStream) {
		list.warn("no stream covers %s, so `report` cannot list silent streams", c.EventsSubject)
	}
	stream, err := js.Stream(ctx, name)
	if err != nil {
		list.warn("cannot read the settings of %s: %v", name, cmp.Or(js.Conn().LastError(), err))
		return
	}
	config := stream.CachedInfo().Config
	if config.Storage != jetstream.FileStorage {
		list.fail("%s has storage: memory, so a restart of NATS loses confirmed results", name)
	}
	if config.NoAck {
		list.fail("%s has no_ack set, so it confirms nothing", name)
	}
	if config.Sealed {
		list.fail("%s is sealed, so it takes nothing", name)
	}
	if config.MaxMsgsPerSubject > 0 && !config.DiscardNewPerSubject {
		list.fail("%s has max_msgs_per_subject: %d, so each result past that pushes out an older one", name, config.MaxMsgsPerSubject)
	}
	if config.Retention == jetstream.InterestPolicy {
		list.warn("%s has retention: interest, so it drops results while it has no consumer", name)
	}
	if config.Discard == jetstream.DiscardOld && (config.MaxMsgs > 0 || config.MaxBytes > 0) {
		list.warn("%s has discard: old with a size limit, so a backlog can push out results that nobody has read", name)
	}
	if config.Duplicates < deploy.JetStream().Duplicates {
		list.warn("%s has duplicate_window: %v, so after a longer outage it may store a result twice; readers must go by id", name, config.Duplicates)
	}
	if config.Replicas == 1 && js.Conn().ConnectedClusterName() != "" {
		list.warn("%s has num_replicas: 1 in a cluster, so it is lost with its server", name)
	}
}
