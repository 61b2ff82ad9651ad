package tail

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// pull follows a consumer. With ack, it acknowledges each message after its line is written.
func pull(consumer jetstream.Consumer, ack bool, out *printer) (follower, error) {
	messages, err := consumer.Messages(jetstream.WithMessagesErrOnMissingHeartbeat(false))
	if err != nil {
		return nil, fmt.Errorf("read the stream: %w", err)
	}
	return func(ctx context.Context) error {
		defer messages.Stop()
		// Print what has been fetched, or the next run would have to wait for its redelivery.
		patience, giveUp := context.WithCancel(context.WithoutCancel(ctx))
		defer giveUp()
		defer context.AfterFunc(ctx, func() {
			time.AfterFunc(drainTimeout, giveUp)
			messages.Drain()
		})()
		for {
			msg, err := messages.Next(jetstream.NextContext(patience))
			if err != nil && ctx.Err() != nil {
				return ctx.Err()
			} else if err != nil {
				return fmt.Errorf("read the stream: %w", err)
			}
			if _, err := out.print(msg.Data()); err != nil {
				return err
			}
			if ack {
				_ = msg.Ack() // If it is lost, the message comes again and is known by its id.
			}
		}
	}, nil
}

// maxWaiting is how many bytes may wait for a slow output: about 500,000 results.
const maxWaiting = 256 << 20

// subscribe follows plain subjects. With answer, it confirms each message after its line is written.
func subscribe(conn *nats.Conn, subjects []string, answer bool, out *printer) (follower, error) {
	failed := make(chan error, 1)
	handle := func(msg *nats.Msg) {
		written, err := out.print(msg.Data)
		if written && answer && msg.Reply != "" {
			_ = msg.Respond([]byte("ok")) // If it is lost, the gateway sends the result again.
		}
		if err != nil {
			select {
			case failed <- err:
			default:
			}
		}
	}
	var subs []*nats.Subscription
	for _, subject := range subjects {
		sub, err := conn.Subscribe(subject, handle)
		if err == nil {
			err = errors.Join(sub.SetPendingLimits(-1, maxWaiting), conn.Flush(), refusal(conn, subject))
		}
		if err != nil {
			return nil, fmt.Errorf("subscribe to %s: %w", subject, err)
		}
		subs = append(subs, sub)
	}
	return func(ctx context.Context) error {
		defer drain(conn, subs)
		check := time.NewTicker(time.Second)
		defer check.Stop()
		for {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case err := <-failed:
				return err
			case <-check.C:
			}
			// Leaving makes the gateway keep further results, where staying would lose them too.
			for _, sub := range subs {
				if dropped, err := sub.Dropped(); err != nil {
					return fmt.Errorf("subscription to %s ended: %w", sub.Subject, errors.Join(err, conn.LastError()))
				} else if dropped > 0 {
					return fmt.Errorf("the output is too slow: %d messages on %s were not printed", dropped, sub.Subject)
				}
			}
		}
	}, nil
}

// refusal returns the server's refusal of a subscription, which comes apart from the call that asked for it.
func refusal(conn *nats.Conn, subject string) error {
	if err := conn.LastError(); errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), fmt.Sprintf("Subscription to %q", subject)) {
		return err
	}
	return nil
}

// drain stops the subscriptions and prints what they still hold, which the gateway may have forgotten.
func drain(conn *nats.Conn, subs []*nats.Subscription) {
	// These fail only when the connection is away, and then nothing more can arrive.
	for _, sub := range subs {
		_ = sub.Drain()
	}
	_ = conn.FlushTimeout(drainTimeout)
	printed := make(chan struct{})
	if conn.Barrier(func() { close(printed) }) == nil {
		<-printed
	}
}

// overhear follows a work-queue or interest stream without a consumer. It listens beside the stream,
// which still stores and confirms each message, and looks up the older ones.
func overhear(conn *nats.Conn, s source, since time.Time, out *printer) (follower, error) {
	live, err := subscribe(conn, s.subjects, false, out)
	if err != nil || since.IsZero() {
		return live, err
	}
	return func(ctx context.Context) error {
		// A fresh look at the stream covers what it stored before the subscription began.
		if _, err := s.stream.Info(ctx); err != nil {
			return fmt.Errorf("read %s: %w", s, err)
		}
		if err := printStored(ctx, s, since, out); err != nil {
			return err
		}
		return live(ctx)
	}, nil
}
