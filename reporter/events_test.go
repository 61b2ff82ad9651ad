package reporter

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

func isHeartbeat(body string) bool { return strings.Contains(body, `"heartbeat"`) }

func TestEventsWaitInOrderForADayAndHoldUpNoResult(t *testing.T) {
	t.Parallel()
	s := newSite(t, plain)
	results := s.subscribe(resultSubject, nil)
	s.event(telemetry.EventSilent, 25*time.Hour)
	sent := []string{s.event(telemetry.EventSilent, 23*time.Hour), s.event(telemetry.EventResumed, 0)}
	s.push(3)
	s.start(Auto)
	s.awaitBodies(results, 3)
	testenv.Eventually(t, "the old event is dropped", func() bool { return s.Status().EventsDropped == 1 })

	events := s.subscribe(eventSubject, nil)
	var got []string
	testenv.Eventually(t, "the events have come", func() bool {
		got = slices.DeleteFunc(slices.Clone(events.all()), isHeartbeat)
		return len(got) >= 2
	})
	require.Equal(t, sent, got)
}

func TestHeartbeatGivesTheBacklogAndIsNeverQueued(t *testing.T) {
	t.Parallel()
	s := newSite(t, plain)
	events := s.subscribe(eventSubject, nil)
	s.link.Cut()
	s.push(7)
	s.start(Auto)
	s.awaitWaiting(7)
	require.Zero(t, s.rdb.LLen(t.Context(), eventList).Val())

	s.link.Restore()
	var beat telemetry.Event
	require.NoError(t, json.Unmarshal([]byte(s.awaitBodies(events, 1)[0]), &beat))
	require.Equal(t, telemetry.EventHeartbeat, beat.Type)
	require.Equal(t, "edge", beat.Site)
	require.Equal(t, &telemetry.Heartbeat{Backlog: 7}, beat.Heartbeat)
}

func TestUnconfirmedEventsReachAStreamInOrder(t *testing.T) {
	t.Parallel()
	s := newSite(t, withJetStream)
	s.subscribe(eventSubject, nil)
	sent := []string{s.event(telemetry.EventSilent, time.Minute), s.event(telemetry.EventResumed, 0)}
	s.start(Auto)
	s.awaitUnconfirmed(s.store.Events, 2)
	s.stop()

	_, stream := s.createStream(func(c *jetstream.StreamConfig) { c.Subjects = []string{eventSubject} })
	s.start(Auto) // Its first heartbeat finds the stream.
	testenv.Eventually(t, "the events are stored", func() bool { return s.stored(stream) == 3 })
	for i, body := range sent {
		stored, err := stream.GetMsg(t.Context(), uint64(i+2))
		require.NoError(t, err)
		require.Equal(t, body, string(stored.Data))
	}
}
