package centre

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/reporter/centre/store"
)

const (
	// maxBatch is the most messages in one commit, and linger how long one waits for more.
	maxBatch = 10_000
	linger   = time.Second / 4
	// maxHeld bounds the bytes of the messages that have been read and not stored.
	maxHeld = 16 << 20

	tickEvery, retryAfter = time.Second, time.Second
)

// delivery is a message that waits for its commit.
type delivery struct {
	store.Message
	ackTo string
	size  int64
}

// consume reads the stream, through every failure of it.
func (c *Centre) consume(ctx context.Context) {
	for wait := time.Duration(0); !wake.Sleep(ctx.Done(), wait); wait = retryAfter {
		if err := c.session(ctx); ctx.Err() == nil {
			c.noteStream(err)
		}
	}
}

// session returns when the stream fails. While the database does, it holds on to its messages and reads no more.
func (c *Centre) session(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.openStream(ctx)
	if err != nil {
		return err
	}
	c.noteStream(nil)
	var database string
	if !c.persist(ctx, func() (err error) {
		if database, err = c.Store.ID(ctx); err != nil {
			return err
		}
		var digests []string
		for _, receiver := range c.Receivers {
			digests = append(digests, receiver.Digest)
		}
		return c.Store.Enrol(ctx, time.Now(), digests)
	}, func() {}) {
		return nil
	}
	consumer, err := c.openConsumer(ctx, stream, database)
	if err != nil {
		return err
	}
	deliveries, room := make(chan delivery, maxBatch), semaphore.NewWeighted(maxHeld)
	reading, err := consumer.Consume(func(m jetstream.Msg) {
		meta, err := m.Metadata()
		if err != nil || !slices.Contains(c.Stream.Subjects, m.Subject()) {
			_ = m.Ack() // It is another's, on a stream with a wildcard. If this fails, it only comes again.
			return
		}
		if size := min(int64(len(m.Data())), maxHeld); room.Acquire(ctx, size) == nil {
			select {
			case deliveries <- delivery{store.Read(m.Data(), meta.Timestamp.UnixMilli()), m.Reply(), size}:
			case <-ctx.Done():
			}
		}
	}, jetstream.PullMaxMessagesWithBytesLimit(maxBatch/5, maxHeld/2), jetstream.PullExpiry(5*time.Second))
	if err != nil {
		return err
	}
	defer reading.Stop()

	var position *jetstream.ConsumerInfo
	look := func() {
		if position, err = consumer.Info(ctx); err == nil {
			c.update(func(s *State) { s.Waiting = position.NumPending + uint64(position.NumAckPending) })
		}
	}
	for ticked := (time.Time{}); ctx.Err() == nil; {
		batch := collect(ctx, deliveries)
		if len(batch) > 0 && c.persist(ctx, func() error { return c.commit(ctx, batch) }, look) {
			for _, d := range batch {
				_ = c.JetStream.Conn().Publish(d.ackTo, nil) // If this is lost, the message comes again and is a repeat.
				room.Release(d.size)
			}
		}
		if time.Since(ticked) < tickEvery {
			continue
		}
		ticked = time.Now()
		if look(); err != nil {
			return err
		}
		select {
		case <-reading.Closed():
			return errors.New("the consumer has been deleted")
		default:
		}
		c.noteDatabase(ctx, c.Store.Tick(ctx, ticked, c.State().Waiting == 0))
		if c.OwnsStream {
			if err := c.trim(ctx, stream, position.AckFloor.Stream); err != nil {
				return err
			}
		}
	}
	return nil
}

func collect(ctx context.Context, deliveries <-chan delivery) (batch []delivery) {
	for done := time.After(linger); len(batch) < maxBatch; {
		select {
		case d := <-deliveries:
			batch = append(batch, d)
		case <-done:
			return batch
		case <-ctx.Done():
			return nil
		}
	}
	return batch
}

func (c *Centre) commit(ctx context.Context, batch []delivery) error {
	messages := make([]store.Message, len(batch))
	for i, d := range batch {
		messages[i] = d.Message
	}
	outcomes, err := c.Store.Add(ctx, time.Now(), messages)
	if err != nil {
		return err
	}
	if outcomes.Unreadable > 0 {
		first := slices.IndexFunc(messages, func(m store.Message) bool { return m.Err() != nil })
		c.Log.Warn().Err(messages[first].Err()).Int64("messages", outcomes.Unreadable).Msg("set aside as unreadable")
	}
	c.update(func(s *State) { s.Outcomes.Add(outcomes) })
	return nil
}

// persist tries a write until it works, and reports false if ctx ends first.
func (c *Centre) persist(ctx context.Context, write func() error, meanwhile func()) bool {
	for {
		err := write()
		if c.noteDatabase(ctx, err); err == nil {
			return true
		}
		if meanwhile(); wake.Sleep(ctx.Done(), retryAfter) {
			return false
		}
	}
}

func (c *Centre) noteDatabase(ctx context.Context, err error) {
	if ctx.Err() == nil {
		c.note(func(s *State) *error { return &s.DatabaseProblem }, err, "the database", "messages wait in the stream")
	}
}

func (c *Centre) noteStream(err error) {
	c.note(func(s *State) *error { return &s.StreamProblem }, err, "the stream", "results wait there or at their sites")
}

// note logs a failure once, and its end.
func (c *Centre) note(problem func(*State) *error, err error, part, meanwhile string) {
	c.update(func(s *State) {
		before := *problem(s)
		if *problem(s) = err; err != nil && (before == nil || errors.Is(before, ErrStarting)) {
			c.Log.Warn().Err(err).Msg(part + " has failed; " + meanwhile)
		} else if err == nil && before != nil {
			c.Log.Info().Msg(part + " works")
		}
	})
}
