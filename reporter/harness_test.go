package reporter

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/streamgauge/streamgauge/delay"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/faulty"
	"github.com/streamgauge/streamgauge/testenv/rig"
	"github.com/streamgauge/streamgauge/window"
	"github.com/streamgauge/streamgauge/window/outbox"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

func TestMain(m *testing.M) {
	logging.Disable()
	goleak.VerifyTestMain(m)
}

const (
	resultSubject, eventSubject = "quality.results", "quality.events"
	resultList, eventList       = "{streamgauge}:results", "{streamgauge}:events"
	resultCounts                = resultList + ":counts"
)

// site is a reporter between a real Redis and, over a link that can fail, a NATS server.
type site struct {
	*Reporter
	t      *testing.T
	rdb    *redis.Client
	nats   *testenv.NATS
	link   *faulty.Link
	centre *nats.Conn
	stop   func()
	made   int
	// pingAfter, if set, replaces idlePing.
	pingAfter time.Duration
}

func newSite(t *testing.T, options testenv.NATSOptions) *site {
	s := &site{t: t, rdb: testenv.StartRedis(t).Client(t), nats: testenv.StartNATS(t, options)}
	s.link, s.centre = testenv.StartLink(t, s.nats.Addr), s.nats.Connect(t)
	return s
}

func (s *site) start(mode Mode) {
	cfg := window.DefaultConfig()
	cfg.Site = "edge"
	store := window.New(s.rdb, cfg)
	require.NoError(s.t, store.Open(s.t.Context()))
	options := nats.GetDefaultOptions()
	options.Url = "nats://gateway:secret@" + s.link.Addr
	r := New(s.rdb, store, Config{NATS: options, Namespace: cfg.Namespace, Subject: resultSubject, EventsSubject: eventSubject, Delivery: mode})

	r.results.pingAfter = cmp.Or(s.pingAfter, r.results.pingAfter)

	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- r.Run(ctx) }()
	s.Reporter, s.stop = r, sync.OnceFunc(func() {
		cancel()
		require.NoError(s.t, <-stopped)
	})
	s.t.Cleanup(s.stop)
}

// item makes a message with a new id and the given further fields.
func (s *site) item(fields string) string {
	s.made++
	return fmt.Sprintf(`{"id":"%032x",%s}`, s.made, fields)
}

// push puts n results on the list, in batches as small as closing makes, and returns them.
func (s *site) push(n int) []string {
	bodies := make([]string, n)
	for i := range bodies {
		bodies[i] = s.item(`"site":"` + strings.Repeat("x", 300) + `"`)
	}
	s.pushThese(bodies...)
	return bodies
}

func (s *site) pushThese(bodies ...string) {
	var entries []outbox.Entry
	for some := range slices.Chunk(bodies, 10) {
		var items []outbox.Item
		for _, body := range some {
			items = append(items, outbox.Parse([]byte(body)))
		}
		entries = append(entries, outbox.Pack(items))
	}
	rig.Push(s.t, s.rdb, outbox.Keys{List: resultList, Counts: resultCounts}, entries...)
}

func (s *site) awaitUnconfirmed(list *outbox.List, n int64) {
	s.t.Helper()
	testenv.Eventually(s.t, fmt.Sprint(n, " are unconfirmed"), func() bool {
		stats, err := list.Stats(s.t.Context())
		return err == nil && stats.Unconfirmed == n && stats.Items == 0
	})
}

func (s *site) createStream(change ...func(*jetstream.StreamConfig)) (jetstream.JetStream, jetstream.Stream) {
	js, err := jetstream.New(s.centre)
	require.NoError(s.t, err)
	config := jetstream.StreamConfig{Name: "QUALITY", Subjects: []string{resultSubject}}
	for _, apply := range change {
		apply(&config)
	}
	stream, err := js.CreateStream(s.t.Context(), config)
	require.NoError(s.t, err)
	return js, stream
}

func (s *site) stored(stream jetstream.Stream) int {
	info, err := stream.Info(s.t.Context())
	require.NoError(s.t, err)
	return int(info.State.Msgs)
}

// inbox is what a subscriber has got, repeats included.
type inbox struct {
	mu     sync.Mutex
	bodies []string
}

func (in *inbox) all() []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.bodies[:len(in.bodies):len(in.bodies)]
}

// subscribe checks each message's id header, and hands it to answer unless that is nil.
func (s *site) subscribe(subject string, answer func(*nats.Msg)) *inbox {
	in := new(inbox)
	_, err := s.centre.Subscribe(subject, func(m *nats.Msg) {
		if !strings.HasPrefix(string(m.Data), `{"id":"`+m.Header.Get("Nats-Msg-Id")+`"`) {
			s.t.Errorf("header %v does not match %s", m.Header, m.Data)
		}
		in.mu.Lock()
		in.bodies = append(in.bodies, string(m.Data))
		in.mu.Unlock()
		if answer != nil {
			answer(m)
		}
	})
	require.NoError(s.t, err)
	require.NoError(s.t, s.centre.FlushTimeout(testenv.Patience))
	return in
}

func (s *site) stats() delay.Stats {
	stats, err := s.Queue.Stats(s.t.Context())
	require.NoError(s.t, err)
	return stats
}

// awaitWaiting waits until the list is empty and the delay queue holds n unfinished results.
func (s *site) awaitWaiting(n int64) {
	s.t.Helper()
	testenv.Eventually(s.t, fmt.Sprint(n, " results wait"), func() bool {
		listed := s.rdb.LLen(s.t.Context(), resultList).Val()
		stats := s.stats()
		return listed == 0 && stats.Weight() == n
	})
}

func (s *site) awaitProblem(text string) {
	s.t.Helper()
	testenv.Eventually(s.t, "the status says "+text, func() bool { return strings.Contains(fmt.Sprint(s.Status().Problem), text) })
}

func (s *site) awaitConnected() {
	testenv.Eventually(s.t, "it is connected", func() bool { return s.Status().Connected })
}

func (s *site) awaitBodies(in *inbox, n int) []string {
	s.t.Helper()
	testenv.Eventually(s.t, fmt.Sprint(n, " messages have come"), func() bool { return len(in.all()) >= n })
	return in.all()
}

func (s *site) event(kind telemetry.EventType, age time.Duration) string {
	item := s.item(fmt.Sprintf(`"type":%q,"time":%d`, kind, time.Now().Add(-age).UnixMilli()))
	require.NoError(s.t, s.rdb.RPush(s.t.Context(), eventList, item).Err())
	return item
}
