package reporter

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

func TestResultsWaitWhileNobodyIsSubscribed(t *testing.T) {
	t.Parallel()
	for _, mode := range []Mode{Auto, Core, Reply} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			s := newSite(t, plain)
			sent := s.push(100)
			s.start(mode)
			s.awaitProblem("nobody is subscribed to quality.results")
			s.awaitWaiting(100)

			in := s.subscribe(resultSubject, func(m *nats.Msg) { _ = m.Respond(nil) })
			s.awaitWaiting(0)
			require.ElementsMatch(t, sent, s.awaitBodies(in, 100))
			require.Zero(t, s.stats().Parked)
		})
	}
}

func TestReplyModeNeedsAnAnswerThatIsNoError(t *testing.T) {
	t.Parallel()
	s := newSite(t, withJetStream)
	s.createStream() // Its acknowledgement is not the service's answer.
	var answers atomic.Int64
	s.subscribe(resultSubject, func(m *nats.Msg) {
		reply := nats.NewMsg(m.Reply)
		if answers.Add(1) == 1 {
			reply.Header.Set(serviceError, "database is down")
		}
		_ = m.RespondMsg(reply)
	})
	s.start(Reply)
	s.awaitConnected()
	s.push(1)
	testenv.Eventually(t, "it is delivered", func() bool { return s.Status().Delivered == 1 })
	require.EqualValues(t, 2, answers.Load())
}

func TestJetStreamModeTakesNoPlainSubscriberForAStream(t *testing.T) {
	t.Parallel()
	s := newSite(t, withJetStream)
	s.subscribe(resultSubject, func(m *nats.Msg) { _ = m.Respond([]byte("ok")) })
	s.push(10)
	s.start(JetStream)
	s.awaitProblem("no stream acknowledged")
	_, stream := s.createStream()
	s.awaitWaiting(0)
	require.Equal(t, 10, s.stored(stream))
}

func TestAutoStepsUpToAStreamAndNeverDown(t *testing.T) {
	t.Parallel()
	s := newSite(t, withJetStream)
	s.subscribe(resultSubject, nil)
	s.push(1)
	s.start(Auto)
	s.awaitWaiting(0)
	require.Equal(t, Core, s.Status().Mode)

	js, first := s.createStream()
	s.push(1)
	s.awaitUnconfirmed(s.store.Results, 0)
	s.awaitWaiting(0)
	require.Equal(t, 2, s.stored(first))
	s.stop()
	require.NoError(t, js.DeleteStream(t.Context(), "QUALITY"))

	s.push(5)
	s.start(Auto)
	s.awaitProblem("no stream acknowledged")
	require.Equal(t, JetStream, s.Status().Mode)
	_, stream := s.createStream()
	s.awaitWaiting(0)
	require.Equal(t, 5, s.stored(stream))
}

func TestDeniedPublishIsNoDelivery(t *testing.T) {
	t.Parallel()
	users := func(deny ...string) func(*server.Options) {
		return rig.Users(&server.Permissions{Publish: &server.SubjectPermission{Deny: deny}})
	}
	s := newSite(t, testenv.NATSOptions{Configure: users(resultSubject)})
	in, sent := s.subscribe(resultSubject, nil), s.push(20)
	s.start(Core)
	// The second complaint has the same text as the first, and must count too.
	testenv.Eventually(t, "two uploads have failed", func() bool { return s.Status().Failed >= 2 })
	s.awaitProblem("Permissions Violation")
	require.Zero(t, s.Status().Delivered)

	s.nats.Options.Configure = users("other")
	s.nats.Reload()
	require.ElementsMatch(t, sent, s.awaitBodies(in, 20))
}

func TestSequenceZeroConfirmsInNoMode(t *testing.T) {
	t.Parallel()
	for _, mode := range Modes {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			s := newSite(t, plain)
			s.subscribe(resultSubject, func(m *nats.Msg) { _ = m.Respond([]byte(`{"stream":"QUALITY","seq":0,"duplicate":true}`)) })
			s.start(mode)
			s.awaitConnected()
			s.push(3)
			s.awaitWaiting(3)
			require.Zero(t, s.Status().Delivered)
			require.Error(t, s.Status().Problem)
		})
	}
}

func TestSilentSubscriberSeesEachResultOnceUntilItIsResent(t *testing.T) {
	t.Parallel()
	s := newSite(t, plain)
	in := s.subscribe(resultSubject, nil)
	s.link.Cut()
	sent := s.push(700)
	s.start(Auto)
	s.awaitWaiting(700)
	s.link.Restore()
	s.awaitBodies(in, 1)
	sent = append(sent, s.push(700)...)
	s.awaitUnconfirmed(s.store.Results, 1400)
	s.awaitWaiting(0)
	require.NoError(t, s.Status().Problem)

	s.stop()
	s.start(Auto)
	s.awaitConnected()
	sent = append(sent, s.push(1)...)
	s.awaitUnconfirmed(s.store.Results, 1401)
	require.ElementsMatch(t, sent, in.all())

	_, err := s.store.Results.Resend(t.Context(), time.Hour)
	require.NoError(t, err)
	require.ElementsMatch(t, slices.Concat(sent, sent), s.awaitBodies(in, 2*1401))
}

func TestAcknowledgementThatComesTooLateStillTellsOfTheStream(t *testing.T) {
	t.Parallel()
	s := newSite(t, plain)
	answers := make(chan *nats.Msg, 2)
	s.subscribe(resultSubject, func(m *nats.Msg) { answers <- m })
	s.push(1)
	s.start(Auto)
	s.awaitUnconfirmed(s.store.Results, 1)
	for range 2 {
		require.NoError(t, (<-answers).Respond([]byte(`{"stream":"FAR","seq":1}`)))
	}
	s.awaitUnconfirmed(s.store.Results, 0)
	s.awaitWaiting(0)
}

func TestQuietSiteTriesAResultWhenAStreamHasItsHeartbeat(t *testing.T) {
	t.Parallel()
	s := newSite(t, withJetStream)
	js, stream := s.createStream(func(c *jetstream.StreamConfig) { c.Subjects = []string{eventSubject} })
	in := s.subscribe(resultSubject, nil)
	s.start(Auto)
	testenv.Eventually(t, "a heartbeat is stored", func() bool { return s.stored(stream) == 1 })
	sent := s.push(5)
	s.awaitUnconfirmed(s.store.Results, 5)
	require.ElementsMatch(t, sent, in.all())
	s.stop()

	_, err := js.UpdateStream(t.Context(), jetstream.StreamConfig{Name: "QUALITY", Subjects: []string{eventSubject, resultSubject}})
	require.NoError(t, err)
	s.start(Auto) // It knows already that events have a stream.
	testenv.Eventually(t, "both heartbeats and the results are stored", func() bool { return s.stored(stream) == 7 })
}

func TestSilenceIsAProblemOnceHeartbeatsAreLostToo(t *testing.T) {
	t.Parallel()
	s := newSite(t, plain)
	require.NoError(t, s.rdb.SAdd(t.Context(), "{streamgauge}:jetstream", eventSubject).Err())
	s.subscribe(resultSubject, nil)
	s.push(1)
	s.start(Auto)
	s.awaitProblem(ErrCentreUnheard.Error())
}

func TestDeniedSubscriptionIsNoDelivery(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.NATSOptions{Configure: rig.Users(&server.Permissions{Subscribe: &server.SubjectPermission{Deny: []string{"_INBOX.>"}}})})
	s.start(Core)
	s.awaitConnected()
	s.push(1)
	testenv.Eventually(t, "three uploads have failed", func() bool { return s.Status().Failed >= 3 })
	s.awaitProblem("Permissions Violation for Subscription")
	require.Zero(t, s.Status().Delivered)
}
