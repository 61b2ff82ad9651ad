package tail

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

const (
	results = "quality.results"
	events  = "quality.events"
	t0      = int64(1772403000000) // 2026-03-01T22:10:00Z
	minute  = int64(60_000)
)

// output is a writer that a test can read, hold up or break while a command runs.
type output struct {
	gate sync.Mutex
	mu   sync.Mutex
	text strings.Builder
	err  error
}

func (o *output) Write(p []byte) (int, error) {
	o.gate.Lock()
	defer o.gate.Unlock()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.err != nil {
		return 0, o.err
	}
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func (o *output) await(t *testing.T, text string) {
	t.Helper()
	require.Eventually(t, func() bool { return strings.Contains(o.String(), text) }, testenv.Patience, 5*time.Millisecond, "no %q", text)
}

// bench is a NATS server and a connection that plays the gateway.
type bench struct {
	t      *testing.T
	server *testenv.NATS
	conn   *nats.Conn
	js     jetstream.JetStream
	stream jetstream.Stream
}

func newBench(t *testing.T, options testenv.NATSOptions) *bench {
	t.Parallel()
	b := &bench{t: t, server: testenv.StartNATS(t, options)}
	b.conn = b.server.Connect(t)
	return b
}

func newStreamBench(t *testing.T, retention jetstream.RetentionPolicy) *bench {
	b := newBench(t, testenv.NATSOptions{JetStream: true})
	var err error
	b.js, err = jetstream.New(b.conn)
	require.NoError(t, err)
	b.stream, err = b.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "QUALITY", Subjects: []string{results, events}, Retention: retention})
	require.NoError(t, err)
	return b
}

func (b *bench) run(ctx context.Context, tail Cmd, out, notes io.Writer) error {
	tail.Timezone, tail.NATSURL, tail.NATSSubject, tail.EventsSubject = "UTC", b.server.URL(), results, events
	return tail.Run(ctx, console.Console{Out: out, Err: notes})
}

// store publishes without a message id, as a repeat looks once the stream has forgotten the first copy.
func (b *bench) store(subject string, messages ...[]byte) {
	b.t.Helper()
	for _, data := range messages {
		_, err := b.js.Publish(b.t.Context(), subject, data)
		require.NoError(b.t, err)
	}
}

func (b *bench) stored() int {
	info, err := b.stream.Info(b.t.Context())
	require.NoError(b.t, err)
	return int(info.State.Msgs)
}

type running struct {
	out, err output
	cancel   context.CancelFunc
	done     chan error
}

func (b *bench) launch(tail Cmd) *running {
	ctx, cancel := context.WithCancel(b.t.Context())
	r := &running{cancel: cancel, done: make(chan error, 1)}
	go func() { r.done <- b.run(ctx, tail, &r.out, &r.err) }()
	return r
}

func (b *bench) tail(tail Cmd) *running {
	b.t.Helper()
	r := b.launch(tail)
	r.err.await(b.t, "listening")
	return r
}

// stop ends a tail that prints JSON, and returns the ids that it printed.
func (r *running) stop(t *testing.T) (ids []string) {
	t.Helper()
	r.cancel()
	require.NoError(t, <-r.done)
	for line := range strings.Lines(r.out.String()) {
		var printed struct{ ID string }
		require.NoError(t, json.Unmarshal([]byte(line), &printed))
		ids = append(ids, printed.ID)
	}
	return ids
}

func marshal[T any](v T) []byte {
	data, _ := json.Marshal(v)
	return data
}

func result(id string) []byte {
	return marshal(telemetry.Result{
		ID: id, Site: "edge", Stream: telemetry.Stream{DeviceNum: "cam", ChannelNum: "1"},
		WindowStart: t0, WindowEnd: t0 + minute, LostRate: 2.5, SampleCount: 58, ExpectedCount: 60, LostRateP95: 9, LostRateMax: 31, DegradedCount: 7,
	})
}

func silent(id string) []byte {
	return marshal(telemetry.Event{ID: id, Type: telemetry.EventSilent, Site: "edge", Time: t0 + minute, DeviceNum: "cam", ChannelNum: "1", LastSeen: t0})
}

func TestTailWithoutStreamTakesNothingUnasked(t *testing.T) {
	for _, jetStream := range []bool{false, true} {
		t.Run(fmt.Sprint("JetStream ", jetStream), func(t *testing.T) {
			b := newBench(t, testenv.NATSOptions{JetStream: jetStream})
			require.ErrorContains(t, <-b.launch(Cmd{}).done, "Add --consume")
			require.ErrorContains(t, <-b.launch(Cmd{Consume: true, Durable: "d"}).done, "--create-stream")
		})
	}
}

func TestTailAnswersWhatItPrinted(t *testing.T) {
	b := newBench(t, testenv.NATSOptions{})
	r := b.tail(Cmd{JSON: true, Consume: true})
	for _, junk := range []string{"", "\x1b[2J", "null", `{"id":"x"}`, `{"id":"x","type":"silent"}`} {
		require.NoError(t, b.conn.Publish(results, []byte(junk)))
	}
	for _, id := range []string{"a", "a", "b"} {
		_, err := b.conn.Request(results, result(id), testenv.Patience)
		require.NoError(t, err)
		require.Contains(t, r.out.String(), string(result(id))+"\n")
	}
	_, err := b.conn.Request(events, silent("e"), testenv.Patience)
	require.ErrorIs(t, err, nats.ErrNoResponders, "events are taken only with --events")
	require.Equal(t, []string{"a", "b"}, r.stop(t))
	require.Contains(t, r.err.String(), "(5 so far)")
	require.NotContains(t, r.err.String(), "\x1b")
}

func TestTailKeepsABurstThroughAStalledOutputAndAStop(t *testing.T) {
	b := newBench(t, testenv.NATSOptions{})
	r := b.tail(Cmd{JSON: true, Consume: true})
	r.out.gate.Lock()
	for i := range 50_000 {
		require.NoError(t, b.conn.PublishRequest(results, "answers", result(fmt.Sprint(i))))
	}
	require.NoError(t, b.conn.FlushTimeout(testenv.Patience))
	r.cancel()
	r.out.gate.Unlock()
	require.NoError(t, <-r.done)
	require.Equal(t, 50_000, strings.Count(r.out.String(), "\n"))
}

func TestTailCanBeStoppedWhileItWaitsForNATS(t *testing.T) {
	b := newBench(t, testenv.NATSOptions{})
	b.server.Stop()
	r := b.launch(Cmd{Consume: true})
	r.err.await(t, "waiting for NATS: connect to --nats-url "+b.server.URL())
	require.Empty(t, r.stop(t))
}

func TestTailWithFewPermissions(t *testing.T) {
	b := newBench(t, testenv.NATSOptions{Configure: func(o *server.Options) {
		o.NoAuthUser = "gateway"
		o.Users = []*server.User{{Username: "gateway"}, {Username: "centre", Password: "p", Permissions: &server.Permissions{
			Publish: &server.SubjectPermission{Allow: []string{"_INBOX.>"}}, Subscribe: &server.SubjectPermission{Deny: []string{events}},
		}}}
	}})
	options := []nats.Option{nats.UserInfo("centre", "p"), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})}
	require.ErrorIs(t, <-b.launch(Cmd{NATS: settings.NATS{NATSUsername: "centre", NATSPassword: "wrong"}}).done, nats.ErrAuthorization)
	r := b.tail(Cmd{JSON: true, Consume: true, NATS: settings.NATS{NATSUsername: "centre", NATSPassword: "p"}})
	_, err := b.conn.Request(results, result("a"), testenv.Patience)
	require.NoError(t, err)
	require.Equal(t, []string{"a"}, r.stop(t))

	_, err = subscribe(b.server.Connect(t, options...), []string{events}, true, nil)
	require.ErrorIs(t, err, nats.ErrPermissionViolation)
}

func TestTailReadsAStream(t *testing.T) {
	b := newStreamBench(t, jetstream.LimitsPolicy)
	b.store(results, result("old"))
	live, history := b.tail(Cmd{JSON: true}), b.tail(Cmd{Format: "json", Since: "2d", Events: true})
	b.store(events, silent("event"))
	b.store(results, result("new"), []byte("junk"), result("new"), result("last"))
	live.out.await(t, `"last"`)
	history.out.await(t, `"last"`)
	require.Equal(t, []string{"new", "last"}, live.stop(t))
	require.Equal(t, []string{"old", "event", "new", "last"}, history.stop(t))
	require.Equal(t, 6, b.stored())
}

func TestTailOutlivesARestartOfNATS(t *testing.T) {
	b := newStreamBench(t, jetstream.LimitsPolicy)
	tails := []*running{b.tail(Cmd{JSON: true}), b.tail(Cmd{JSON: true, Durable: "d"})}
	b.server.Stop()
	b.server.Start()
	require.Eventually(t, func() bool { _, err := b.js.Publish(t.Context(), results, result("a")); return err == nil }, testenv.Patience, 10*time.Millisecond)
	for _, r := range tails {
		r.out.await(t, `"a"`)
		require.Equal(t, []string{"a"}, r.stop(t))
	}
}

func TestTailResumesAndAcknowledgesOnlyWhatItWrote(t *testing.T) {
	b := newStreamBench(t, jetstream.LimitsPolicy)
	durable := Cmd{JSON: true, Durable: "archive"}
	for _, id := range []string{"a", "b"} {
		b.store(results, result(id))
		r := b.tail(durable)
		r.out.await(t, `"id":"`+id+`"`)
		require.Equal(t, []string{id}, r.stop(t))
	}
	require.ErrorContains(t, <-b.launch(Cmd{Durable: "archive", Events: true}).done, "another name")

	b.store(results, result("c"))
	require.ErrorContains(t, b.run(t.Context(), durable, &output{err: errors.New("disk full")}, io.Discard), "disk full")
	consumer, err := b.stream.Consumer(t.Context(), "archive")
	require.NoError(t, err)
	require.Equal(t, 1, consumer.CachedInfo().NumAckPending)
}

// NATS 2.9, which Debian 12 ships, refuses a consumer with two filters.
func TestTailOfAWholeStreamNeedsNoFilter(t *testing.T) {
	b := newStreamBench(t, jetstream.LimitsPolicy)
	for _, id := range []string{"a", "b"} {
		b.store(events, silent(id))
		r := b.tail(Cmd{JSON: true, Durable: "archive", Events: true})
		r.out.await(t, `"id":"`+id+`"`)
		require.Equal(t, []string{id}, r.stop(t))
	}
	consumer, err := b.stream.Consumer(t.Context(), "archive")
	require.NoError(t, err)
	require.Empty(t, consumer.CachedInfo().Config.FilterSubjects)
	require.ErrorContains(t, <-b.launch(Cmd{Durable: "archive"}).done, "another name")
}

func TestTailEmptiesAQueueOnlyWithConsume(t *testing.T) {
	for _, retention := range []jetstream.RetentionPolicy{jetstream.WorkQueuePolicy, jetstream.InterestPolicy} {
		t.Run(retention.String(), func(t *testing.T) {
			b := newStreamBench(t, retention)
			require.Empty(t, b.tail(Cmd{JSON: true, Consume: true}).stop(t)) // Its consumer gives the stream interest.
			b.store(results, result("old"))
			require.ErrorContains(t, <-b.launch(Cmd{Durable: "d"}).done, "add --consume")

			r := b.tail(Cmd{JSON: true, Since: "1h"})
			b.store(results, result("new"))
			r.out.await(t, `"old"`)
			r.out.await(t, `"new"`)
			require.ElementsMatch(t, []string{"old", "new"}, r.stop(t))
			require.Equal(t, 2, b.stored())

			r = b.tail(Cmd{JSON: true, Consume: true})
			require.Eventually(t, func() bool { return b.stored() == 0 }, testenv.Patience, 5*time.Millisecond)
			require.Equal(t, []string{"old", "new"}, r.stop(t))
		})
	}
}

func TestPrinterKeepsTextOffTheTerminal(t *testing.T) {
	hostile := []byte(strings.Replace(string(result("h")), `"cam"`, "\"a\\u001b[2J\\n\u009b\u202e\"", 1))
	var table, lines output
	for _, p := range []*printer{newPrinter(console.Console{Out: &table}, time.UTC, false, true), newPrinter(console.Console{Out: &lines}, time.UTC, true, true)} {
		for _, data := range [][]byte{result("a"), silent("e"), hostile} {
			_, err := p.print(data)
			require.NoError(t, err)
		}
	}
	require.Equal(t, `TIME                   MEAN%    P95%    MAX%   SAMPLES DEGRADED       SITE          DEVICE                CHANNEL
2026-03-01 22:10:00     2.50    9.00   31.00     58/60        7       edge          cam                   1
2026-03-01 22:11:00  silent: last heard 2026-03-01 22:10:00           edge          cam                   1
2026-03-01 22:10:00     2.50    9.00   31.00     58/60        7       edge          "a\x1b[2J\n\u009b\u202e"  1
`, table.String())
	require.Contains(t, lines.String(), `"deviceNum":"a\u001b[2J\n\u009b\u202e"`)
}

func TestRecentIDsAreBounded(t *testing.T) {
	ids := newRecentIDs(100)
	for i := range 1000 {
		require.True(t, ids.add(fmt.Sprint(i)))
		require.False(t, ids.add(fmt.Sprint(max(i-99, 0))))
		require.LessOrEqual(t, len(ids.newer)+len(ids.older), 200)
	}
}

func TestNoFollowExportsWhatIsStoredAndExits(t *testing.T) {
	for name, retention := range map[string]jetstream.RetentionPolicy{"limits": jetstream.LimitsPolicy, "work queue": jetstream.WorkQueuePolicy} {
		t.Run(name, func(t *testing.T) {
			b := newStreamBench(t, retention)
			export := func(tail Cmd) []string {
				tail.NoFollow, tail.JSON, tail.Events = true, true, true
				r := b.launch(tail)
				r.done <- <-r.done
				return r.stop(t)
			}
			resuming := Cmd{Durable: "archive", Consume: true}
			require.Empty(t, export(Cmd{}))
			require.Empty(t, export(resuming))
			beat := telemetry.NewHeartbeat("edge", t0, telemetry.Heartbeat{})
			b.store(results, result("a"), result("b"), result("a"), []byte("junk"))
			b.store(events, marshal(beat))
			for _, tail := range []Cmd{{}, {Since: "1h"}, resuming} {
				require.Equal(t, []string{"a", "b", beat.ID}, export(tail))
			}
			b.store(results, result("c"))
			require.Equal(t, []string{"c"}, export(resuming))

			b.server.Stop()
			require.ErrorContains(t, b.run(t.Context(), Cmd{NoFollow: true}, io.Discard, io.Discard), "connect to --nats-url")
		})
	}
}
