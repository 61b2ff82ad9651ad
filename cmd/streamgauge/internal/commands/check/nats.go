package check

import (
	"cmp"
	"context"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/feed"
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
	mode := reporter.Mode(c.Delivery)
	if mode == reporter.Reply && !c.CreateStream {
		list.ok("a result is confirmed by a subscriber's answer")
		return
	}
	js := c.JetStream(conn)
	name, err := feed.Find(ctx, js, c.NATSSubject)
	complaint := conn.LastError()
	if err != nil && list.distantStream(ctx, conn, c) {
		return
	}
	if errors.Is(err, reporter.ErrNoJetStream) && c.CreateStream {
		var created bool
		if name, created = list.createStream(ctx, js, c); !created {
			return
		}
		err = nil
	}

	switch {
	case errors.Is(err, reporter.ErrNoJetStream) && mode == reporter.JetStream:
		list.fail("no stream covers %s; `streamgauge check --create-stream` makes one", c.NATSSubject)
	case errors.Is(err, reporter.ErrNoJetStream):
		list.warn("no stream covers %s, so only a subscriber's answer can confirm a result; `streamgauge check --create-stream` makes one", c.NATSSubject)
	case err != nil && c.CreateStream:
		list.fail("cannot ask for streams: %v", cmp.Or(complaint, err))
	case err != nil:
		list.warn("cannot ask whether a stream covers %s: %v", c.NATSSubject, cmp.Or(complaint, err))
	default:
		list.ok("the stream %s covers %s", name, c.NATSSubject)
		if _, err := feed.Find(ctx, js, c.EventsSubject); errors.Is(err, reporter.ErrNoJetStream) {
			list.warn(noEventStream, c.EventsSubject)
		}
		list.streamSettings(ctx, js, name, c)
	}
}

const noEventStream = "no stream covers %s, so `report` cannot list silent streams"

// distantStream reports whether results reach a stream that this server cannot be asked about. A plain
// subscriber of results would not know the probe, so they are tried only where a stream is likely.
func (list *checklist) distantStream(ctx context.Context, conn *nats.Conn, c *Cmd) bool {
	ofEvents := answeringStream(ctx, conn, c.EventsSubject, list.site)
	if ofEvents == "" && reporter.Mode(c.Delivery) != reporter.JetStream {
		return false
	}
	name := answeringStream(ctx, conn, c.NATSSubject, list.site)
	if name == "" {
		return false
	}
	list.ok("the stream %s answers on %s, though this server does not show it: it is behind a leaf node, in another account, or hidden from this user", name, c.NATSSubject)
	if ofEvents == "" {
		list.warn(noEventStream, c.EventsSubject)
	}
	const unseen = "the settings of %s cannot be %s from here; give its --nats-domain, or run this at the centre"
	if c.MaxAge != "" {
		list.fail(unseen, name, "changed")
	} else {
		list.warn(unseen, name, "read")
	}
	return true
}
