package tail

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/feed"
	"github.com/streamgauge/streamgauge/delay/wake"
)

// printStored prints what the stream held when it was opened, a subject at a time, and removes nothing.
func printStored(ctx context.Context, s source, since time.Time, out *printer) error {
	for _, subject := range s.subjects {
		err := feed.ReadStored(ctx, s.stream, subject, since, func(data []byte, _ float64) error {
			_, err := out.print(data)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// untilAcknowledged ends a durable consumer's follower once the server knows that all has been printed that the stream held when it was opened.
func untilAcknowledged(s source, consumer jetstream.Consumer, follow follower) follower {
	last, name := s.stream.CachedInfo().State.LastSeq, consumer.CachedInfo().Name
	return func(ctx context.Context) error {
		ctx, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		reached := errors.New("the end is reached")
		go func() {
			for !wake.Sleep(ctx.Done(), 100*time.Millisecond) {
				seen, err := s.stream.Consumer(ctx, name)
				if err != nil {
					stop(fmt.Errorf("read %s: %w", s, err))
				} else if info := seen.CachedInfo(); info.AckFloor.Stream >= last || info.NumPending == 0 && info.NumAckPending == 0 {
					stop(reached)
				}
			}
		}()
		if err := follow(ctx); !errors.Is(err, context.Canceled) {
			return err
		} else if err := context.Cause(ctx); !errors.Is(err, reached) {
			return err
		}
		return nil
	}
}
