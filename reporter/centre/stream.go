package centre

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/streamgauge/streamgauge/delay/wake"
)

// ErrStarting is the stream's problem until it has first been reached.
var ErrStarting = errors.New("not connected yet")

func (c *Centre) openStream(ctx context.Context) (jetstream.Stream, error) {
	js := c.JetStream
	ctx, cancel := context.WithTimeout(ctx, js.Options().DefaultTimeout)
	defer cancel()
	for !js.Conn().IsConnected() {
		if wake.Sleep(ctx.Done(), 20*time.Millisecond) {
			return nil, errors.Join(errors.New("no connection"), js.Conn().LastError())
		}
	}
	if c.OwnsStream {
		return js.CreateOrUpdateStream(ctx, c.Stream)
	}
	name, err := js.StreamNameBySubject(ctx, c.Stream.Subjects[0])
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		config := c.Stream
		if js.Conn().ConnectedClusterName() != "" {
			config.Replicas = min(max(1+len(js.Conn().DiscoveredServers()), len(js.Conn().Servers())), 3)
		}
		return js.CreateStream(ctx, config)
	} else if err != nil {
		return nil, fmt.Errorf("ask JetStream, which the server must have: %w", err)
	}
	for _, subject := range c.Stream.Subjects[1:] {
		if other, err := js.StreamNameBySubject(ctx, subject); other != name {
			return nil, errors.Join(fmt.Errorf("the stream %s must cover %s too", name, subject), err)
		}
	}
	return js.Stream(ctx, name)
}

// ackWait is how soon the messages of a centre that has died go to another.
const ackWait = 10 * time.Second

// openConsumer names it after the database, so that centres share the work only if they share that.
func (c *Centre) openConsumer(ctx context.Context, stream jetstream.Stream, database string) (jetstream.Consumer, error) {
	config := jetstream.ConsumerConfig{Durable: "centre-" + database, AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait, MaxAckPending: 10 * maxBatch}
	// NATS 2.9 cannot filter by two subjects, and a stream of just ours needs no filter.
	if covered := stream.CachedInfo().Config.Subjects; len(covered) > len(c.Stream.Subjects) {
		config.FilterSubjects = c.Stream.Subjects
	}
	return stream.CreateOrUpdateConsumer(ctx, config)
}

const (
	// keepStored is how many messages stay in the centre's own stream once they are stored, for those who read it directly.
	keepStored = 50_000
	// trimStep is the fewest that are deleted at once, since that rewrites a block.
	trimStep = 20_000
	// abandonedAfter is how long an idle durable consumer holds messages back.
	abandonedAfter = 7 * 24 * time.Hour
)

// trim deletes from the centre's own stream what it has stored, and every other durable consumer has read.
func (c *Centre) trim(ctx context.Context, stream jetstream.Stream, stored uint64) error {
	keep, step := uint64(keepStored), uint64(trimStep)
	if c.ShortOfRoom() {
		keep, step = 0, 1
	}
	if stored < stream.CachedInfo().State.FirstSeq+keep+step {
		return nil
	}
	upTo, consumers := stored-keep, stream.ListConsumers(ctx)
	for consumer := range consumers.Info() {
		active := consumer.Created
		if consumer.Delivered.Last != nil {
			active = *consumer.Delivered.Last
		}
		if consumer.Config.Durable != "" && time.Since(active) < abandonedAfter {
			upTo = min(upTo, consumer.AckFloor.Stream)
		}
	}
	if err := consumers.Err(); err != nil || upTo < stream.CachedInfo().State.FirstSeq+step {
		return err
	}
	if err := stream.Purge(ctx, jetstream.WithPurgeSequence(upTo+1)); err != nil {
		return err
	}
	_, err := stream.Info(ctx)
	return err
}
