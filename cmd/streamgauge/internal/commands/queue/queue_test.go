package queue_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/commands/queue"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/delay"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/window/outbox"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

const prefix = "{site}:delay:"

// fixture is a queue with the parked jobs p1 and p2 and the waiting jobs w1 and w2.
type fixture struct {
	t     *testing.T
	redis *testenv.Redis
	queue *delay.Queue
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	server := testenv.StartRedis(t)
	q := delay.New(server.Client(t), prefix, "results")
	_, err := q.AddBatch(t.Context(), []delay.Job{
		{ID: "w1", Payload: []byte(`{"n":1}`), Delay: time.Hour},
		{ID: "w2", Payload: []byte(`{"n":2}`), Delay: 2 * time.Hour},
	})
	require.NoError(t, err)
	for _, id := range []string{"p1", "p2"} {
		require.NoError(t, q.Park(t.Context(), delay.Job{ID: id, Payload: []byte("big"), Attempts: 3}, errors.New("too large")))
	}
	return fixture{t, server, q}
}

func (f fixture) runWith(ctx context.Context, in io.Reader, args ...string) (string, error) {
	var out strings.Builder
	var cli struct {
		settings.File
		queue.Cmd
	}
	parser := kong.Must(&cli, append(settings.Options(), kong.Bind(console.Console{In: in, Out: &out}), kong.BindFor(ctx))...)
	parsed, err := parser.Parse(append(args, "--redis-url", f.redis.URL(), "--namespace=site"))
	if err == nil {
		err = parsed.Run()
	}
	return out.String(), err
}

func (f fixture) try(input string, args ...string) (string, error) {
	return f.runWith(f.t.Context(), strings.NewReader(input), args...)
}

func (f fixture) run(args ...string) string {
	f.t.Helper()
	out, err := f.try("", args...)
	require.NoError(f.t, err)
	return out
}

func (f fixture) ids(args ...string) []string {
	f.t.Helper()
	var list struct{ Jobs []struct{ ID string } }
	require.NoError(f.t, json.Unmarshal([]byte(f.run(append([]string{"list", "--json"}, args...)...)), &list))
	var ids []string
	for _, job := range list.Jobs {
		ids = append(ids, job.ID)
	}
	return ids
}

func TestStatsPauseAndResume(t *testing.T) {
	f := newFixture(t)
	require.Regexp(t, `^QUEUE +WAITING +DUE +RUNNING +PARKED +OLDEST +PAUSED\nresults +2 +0 +0 +2 +\d+s +no\n$`, f.run("stats"))
	require.Contains(t, f.run("pause"), "yes")
	require.Regexp(t, `^{"queue":"results","waiting":2,"due":0,"running":0,"parked":2,"oldestMs":\d+,"paused":true}\n$`, f.run("stats", "--json"))
	require.Contains(t, f.run("--json", "resume"), `"paused":false`)
}

func TestListPagesThroughParkedJobsFirst(t *testing.T) {
	f := newFixture(t)
	require.Equal(t, []string{"p1", "p2", "w1", "w2"}, f.ids())
	require.Equal(t, []string{"p2", "w1"}, f.ids("--offset=1", "--limit=2"))
	require.Equal(t, []string{"w2"}, f.ids("--offset=3"))
	require.Equal(t, []string{"w2"}, f.ids("--state=waiting", "--offset=1"))
	require.Regexp(t, `\np1 +parked +- +3 +too large +big\nJobs 1 to 1 of 4. For more, add --offset 1.\n$`, f.run("list", "--limit=1"))
	require.JSONEq(t, `{"total":0,"jobs":[]}`, f.run("list", "--state=running", "--json"))
	_, err := f.try("", "list", "--limit=0")
	require.ErrorContains(t, err, "--limit")
}

func TestAnotherProgramsQueue(t *testing.T) {
	f := newFixture(t)
	_, err := delay.New(f.redis.Client(t), "shop:", "orders").Add(t.Context(), delay.Job{ID: "o1"})
	require.NoError(t, err)
	require.Equal(t, []string{"o1"}, f.ids("--prefix=shop:", "--queue=orders"))
}

func TestShow(t *testing.T) {
	f := newFixture(t)
	require.Regexp(t, `(?s)State +waiting\n.*Payload +{"n":1}\n$`, f.run("show", "w1"))
	require.Contains(t, f.run("show", "p1", "--json"), `"attempts":3,"lastError":"too large","payload":"big"}`)
	_, err := f.try("", "show", "absent")
	require.ErrorIs(t, err, delay.ErrNotFound)
}

func TestTextFromJobsCannotSteerTheTerminal(t *testing.T) {
	f := newFixture(t)
	const text = "a\x1b[2J\n\t\u009b\u202e\xff相机"
	require.NoError(t, f.queue.Park(t.Context(), delay.Job{ID: "x\x1b\r", Payload: []byte(text)}, errors.New(text)))
	for _, out := range []string{f.run("list"), f.run("show", "x\x1b\r")} {
		require.Contains(t, out, `x\x1b\r`)
		require.Equal(t, 2, strings.Count(out, `a\x1b[2J\n\t\u009b\u202e\xff相机`), out)
	}
	var job struct{ PayloadBase64 []byte }
	require.NoError(t, json.Unmarshal([]byte(f.run("show", "x\x1b\r", "--json")), &job))
	require.Equal(t, text, string(job.PayloadBase64))
}

func TestRetry(t *testing.T) {
	f := newFixture(t)
	_, err := f.try("", "retry")
	require.ErrorContains(t, err, "--all")

	out, err := f.try("", "retry", "p1", "absent,too", "w2")
	require.ErrorContains(t, err, `"absent,too": no such job`)
	require.Equal(t, "Retried 2 jobs.\n", out)
	require.JSONEq(t, `{"retried":1}`, f.run("retry", "--all", "--json"))
	require.Contains(t, f.run("stats", "--json"), `"waiting":4,"due":3,"running":0,"parked":0`)
}

func TestPurgeAsksFirst(t *testing.T) {
	f := newFixture(t)
	for _, answer := range []string{"", "\n", "n\n", "yep\n"} {
		out, err := f.try(answer, "purge")
		require.ErrorContains(t, err, "nothing was purged")
		require.Equal(t, `Delete 2 parked jobs from queue "results" for good? [y/N] `, out)
	}
	_, err := f.try("", "purge", "w1")
	require.ErrorContains(t, err, "nothing was purged")
	_, err = f.try("y\n", "purge", "--json")
	require.ErrorContains(t, err, "--yes")
	require.Len(t, f.ids(), 4)

	require.Equal(t, "Purged 2 jobs.\n", f.run("purge", "--yes", "p1", "w1", "p1"))
	_, err = f.try(" Y\r\n", "purge")
	require.NoError(t, err)
	require.Equal(t, []string{"w2"}, f.ids())
	require.JSONEq(t, `{"purged":1}`, f.run("purge", "--state=waiting", "--yes", "--json"))
	require.Empty(t, f.ids())
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestPurgeSparesJobsParkedWhileItAsked(t *testing.T) {
	f := newFixture(t)
	_, err := f.runWith(t.Context(), readerFunc(func(p []byte) (int, error) {
		return copy(p, "y\n"), f.queue.Park(t.Context(), delay.Job{ID: "p3"}, nil)
	}), "purge")
	require.ErrorContains(t, err, "now 3 parked jobs, not 2")
	require.Len(t, f.ids("--state=parked"), 3)
}

func TestPurgeCanBeInterruptedAtTheQuestion(t *testing.T) {
	f := newFixture(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	_, err := f.runWith(ctx, readerFunc(func([]byte) (int, error) {
		interrupt()
		<-t.Context().Done()
		return 0, io.EOF
	}), "purge")
	require.ErrorContains(t, err, "nothing was purged")
}

func TestBatchesAreShownAndChangedAsResults(t *testing.T) {
	f := newFixture(t)
	f.run("purge", "--state=waiting", "--yes")
	var ids []string
	for _, name := range []string{"a", "b"} {
		var items []outbox.Item
		for range 3 {
			ids = append(ids, telemetry.Digest([]byte{byte(len(ids))}))
			items = append(items, outbox.ResultItem(&telemetry.Result{ID: ids[len(ids)-1], Site: "edge"}))
		}
		require.NoError(t, f.queue.Put(t.Context(), name, outbox.Pack(items), len(items)))
	}
	_, err := f.queue.Reschedule(t.Context(), delay.Job{ID: "b", Delay: time.Hour})
	require.NoError(t, err)
	require.Contains(t, f.run("stats", "--json"), `"waiting":6,"due":3,"running":0,"parked":2`)
	require.Equal(t, ids[2:5], f.ids("--offset=4", "--limit=3"))
	require.Regexp(t, `Payload +{"id":"`+ids[4]+`","site":"edge"`, f.run("show", ids[4]))

	require.Equal(t, "Retried 1 job.\n", f.run("retry", ids[5]))
	require.Equal(t, "Purged 4 jobs.\n", f.run(append([]string{"purge", "--yes"}, ids[:4]...)...))
	require.Equal(t, ids[4:], f.ids("--state=waiting"))
	require.Contains(t, f.run("stats", "--json"), `"waiting":2,"due":2`)
	_, err = f.try("", "show", ids[3])
	require.ErrorIs(t, err, delay.ErrNotFound)
	require.Equal(t, "Purged 2 jobs.\n", f.run("purge", "--state=waiting", "--yes"))
}

func TestResendSaysWhatItNeeds(t *testing.T) {
	f := newFixture(t)
	for want, args := range map[string][]string{"--since": {"resend"}, `--since "1"`: {"resend", "--since=1"}, "leave out --queue": {"resend", "--since=1h", "--queue=other"}} {
		_, err := f.try("", args...)
		require.ErrorContains(t, err, want)
	}
	require.JSONEq(t, `{"resent":0,"resentEvents":0}`, f.run("resend", "--since=1h", "--json"))
}
