package reporter

import (
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/delay"
	"github.com/streamgauge/streamgauge/testenv"
)

var plain, withJetStream = testenv.NATSOptions{}, testenv.NATSOptions{JetStream: true}

func TestLinkThatSwallowsBytesIsNoticedAndLosesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, plain)
	in := s.subscribe(resultSubject, nil)
	require.LessOrEqual(t, idlePing+stallAfter, 25*time.Second)
	s.pingAfter = time.Second
	s.start(Core)
	s.awaitConnected()
	s.link.Swallow()
	s.awaitProblem("no connection") // with nothing to send
	s.link.Restore()
	s.awaitConnected()

	s.link.Swallow()
	sent := s.push(50)
	s.awaitWaiting(50)
	s.link.Restore()
	require.ElementsMatch(t, sent, s.awaitBodies(in, 50))
}

func TestBacklogSurvivesARestartOfNATSInMidDrain(t *testing.T) {
	t.Parallel()
	s := newSite(t, withJetStream)
	_, stream := s.createStream()
	s.link.Cut()
	s.push(5000)
	s.start(Auto)
	s.awaitWaiting(5000)
	s.link.SetDelay(50 * time.Millisecond)
	s.link.Restore()
	testenv.Eventually(t, "the drain has begun", func() bool { return s.Status().Delivered > 0 })
	s.nats.Stop()
	s.nats.Start()
	s.awaitWaiting(0)
	require.Equal(t, 5000, s.stored(stream))
}

func TestFreshResultsOvertakeABacklogOnAThinLink(t *testing.T) {
	t.Parallel()
	s := newSite(t, plain)
	in := s.subscribe(resultSubject, nil)
	s.link.Cut()
	s.push(3000)
	s.start(Core)
	s.awaitWaiting(3000)
	s.link.SetBandwidth(20_000)
	s.link.Restore()
	s.awaitBodies(in, 40)
	fresh := s.push(1)[0]
	testenv.Eventually(t, "the fresh result has come", func() bool { return slices.Contains(in.all(), fresh) })
	require.Less(t, slices.Index(in.all(), fresh), 1500)
}

func TestVeryThinLinkIsNotTakenForADeadOne(t *testing.T) {
	t.Parallel()
	s := newSite(t, withJetStream)
	_, stream := s.createStream()
	s.link.SetBandwidth(16_000 / 8)
	s.link.SetDelay(300 * time.Millisecond)
	s.start(Auto)
	s.awaitConnected()
	s.push(50)
	s.awaitWaiting(0)
	require.Equal(t, 50, s.stored(stream))
	require.Zero(t, s.Status().Failed)
	require.Equal(t, 2, s.link.Traffic().Connections)
}

func TestOnlyWhatCanNeverBeSentIsParked(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t, withJetStream), t.Context()
	_, stream := s.createStream(func(c *jetstream.StreamConfig) { c.MaxMsgSize = 200 })
	tooLarge := s.push(1)[0]
	s.rdb.RPush(ctx, resultList, s.item(`"a":1`), "\xff{", s.item(`"a":2`))
	s.link.Cut()
	s.start(JetStream)
	s.awaitWaiting(3) // They are one batch now.
	s.link.Restore()
	s.awaitWaiting(0)
	require.Equal(t, 2, s.stored(stream))

	_, err := s.Queue.RequeueAll(ctx)
	require.NoError(t, err)
	s.awaitWaiting(0)

	parked, err := s.Queue.List(ctx, delay.Parked, 0, 10)
	require.NoError(t, err)
	require.Len(t, parked, 2)
	require.ElementsMatch(t, []string{tooLarge, "\xff{"}, []string{string(parked[0].Payload), string(parked[1].Payload)})
}

func TestFullRedisStillDrains(t *testing.T) {
	t.Parallel()
	s := newSite(t, plain)
	in := s.subscribe(resultSubject, nil)
	s.link.Cut()
	sent := s.push(100)
	s.start(Auto)
	s.awaitWaiting(100)
	s.stop()
	sent = append(sent, s.push(100)...)
	require.NoError(t, s.rdb.ConfigSet(t.Context(), "maxmemory", "1").Err())

	s.start(Auto)
	s.link.Restore()
	s.awaitWaiting(0)
	require.ElementsMatch(t, sent, s.awaitBodies(in, 200))
}

func TestBreakerLetsOneProbeThroughAfterOneToFifteenSeconds(t *testing.T) {
	t.Parallel()
	b := newBreaker()
	before := time.Now()
	b.trip(errWaiting)
	for range 50 {
		require.WithinRange(t, b.nextProbe, before.Add(time.Second), time.Now().Add(15*time.Second))
		admitted, _ := b.admit()
		require.False(t, admitted)
		before, b.nextProbe = time.Now(), time.Now()
		_, probe := b.admit()
		require.True(t, probe)
	}
	b.reset()
	admitted, probe := b.admit()
	require.True(t, admitted && !probe)
}

func TestHalfConfirmedBatchKeepsJustTheRest(t *testing.T) {
	t.Parallel()
	s := newSite(t, withJetStream)
	js, stream := s.createStream(func(c *jetstream.StreamConfig) { c.MaxMsgs, c.Discard = 130, jetstream.DiscardNew })
	s.link.Cut()
	s.push(400)
	s.start(Auto)
	s.awaitWaiting(400)
	require.NoError(t, s.rdb.ConfigSet(t.Context(), "maxmemory", "1").Err())
	s.link.Restore()
	s.awaitWaiting(270)
	s.awaitProblem("maximum messages exceeded")

	config := stream.CachedInfo().Config
	config.MaxMsgs = -1
	_, err := js.UpdateStream(t.Context(), config)
	require.NoError(t, err)
	s.awaitWaiting(0)
	require.Equal(t, 400, s.stored(stream))
	require.EqualValues(t, 400, s.Status().Delivered)
}

func TestResultThatIsAlwaysRefusedHoldsUpNoneOfItsBatch(t *testing.T) {
	t.Parallel()
	s := newSite(t, plain)
	s.link.Cut()
	refused := s.push(200)[0]
	s.subscribe(resultSubject, func(m *nats.Msg) {
		reply := nats.NewMsg(m.Reply)
		if string(m.Data) == refused {
			reply.Header.Set(serviceError, "no such camera")
		}
		_ = m.RespondMsg(reply)
	})
	s.start(Auto)
	s.awaitWaiting(200)
	s.link.Restore()
	s.awaitWaiting(1)
	s.awaitProblem("no such camera")
	require.EqualValues(t, 199, s.Status().Delivered)
	s.awaitUnconfirmed(s.store.Results, 0)
}
