package store_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/reporter/centre/incident"
	"github.com/streamgauge/streamgauge/reporter/centre/store"
	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

const (
	t0     = int64(1772403000000) // 2026-03-01T22:10:00Z
	minute = int64(60_000)
)

var always = timeline.Period{To: timeline.Never}

// at is the time some minutes after t0.
func at[N int | float64](minutes N) int64 { return t0 + int64(float64(minutes)*float64(minute)) }

// centre is a store with a clock that the test moves.
type centre struct {
	*store.Store
	t   *testing.T
	now int64
	// open gives another connection to the same database.
	open func() *store.Store
}

// databases returns a function that makes an empty database each time.
func databases(t *testing.T) func() *centre {
	var server *testenv.Postgres
	if testenv.OnPostgres() {
		server = testenv.StartPostgres(t)
	}
	return func() *centre {
		where, connect := filepath.Join(t.TempDir(), "a file?.db"), store.SQLite
		if server != nil {
			where, connect = server.NewSchema(t), func(url string) (*store.Store, error) { return store.Postgres(func() string { return url }) }
		}
		c := &centre{t: t, now: t0}
		c.open = func() *store.Store {
			s, err := connect(where)
			require.NoError(t, err)
			t.Cleanup(func() { s.Close() })
			return s
		}
		c.Store = c.open()
		return c
	}
}

// start returns a centre that has listened since t0, and has one receiver.
func start(t *testing.T) *centre {
	t.Parallel()
	c := databases(t)()
	require.NoError(t, c.Enrol(t.Context(), c.time(), []string{"hook"}))
	c.tick()
	return c
}

func (c *centre) time() time.Time { return time.UnixMilli(c.now) }

func (c *centre) tick() { require.NoError(c.t, c.Tick(c.t.Context(), c.time(), true)) }

// runUntil lets time pass with the centre listening, and some sites sending heartbeats.
func (c *centre) runUntil(ms int64, beating ...string) {
	for c.now < ms {
		c.now = min(c.now/30_000*30_000+30_000, ms)
		for _, site := range beating {
			if c.now%30_000 == 0 {
				c.add(beat(site, c.now))
			}
		}
		c.tick()
	}
}

// add stores messages that arrive now.
func (c *centre) add(bodies ...string) store.Outcomes {
	var messages []store.Message
	for _, body := range bodies {
		messages = append(messages, store.Read([]byte(body), c.now))
	}
	outcomes, err := c.Add(c.t.Context(), c.time(), messages)
	require.NoError(c.t, err)
	return outcomes
}

func (c *centre) incidents() []incident.Incident {
	all, _, err := c.Incidents(c.t.Context(), always, "")
	require.NoError(c.t, err)
	return all
}

// brief is an incident in a few words, with its times in minutes.
func brief(i incident.Incident) string {
	text := strings.Join(strings.Fields(fmt.Sprint(i.Kind, " ", i.Site, " ", i.UnitID, " ", i.DeviceNum, " ", float64(i.Start-t0)/float64(minute))), " ") + "-"
	if i.End != nil {
		text += fmt.Sprint(float64(*i.End-t0) / float64(minute))
	}
	if i.PartOf != nil {
		text += " part"
	}
	return text
}

func (c *centre) requireIncidents(want ...string) {
	c.t.Helper()
	var got []string
	for _, i := range c.incidents() {
		got = append(got, brief(i))
	}
	require.ElementsMatch(c.t, want, got)
}

// requireNotices takes the notices that have been made since it was last called.
func (c *centre) requireNotices(want ...string) (notices []store.Waiting) {
	c.t.Helper()
	notices, err := c.Claim(c.t.Context(), c.time(), "hook", time.Minute)
	require.NoError(c.t, err)
	var got []string
	for _, n := range notices {
		about := brief(n.Incidents[0])
		if n.News == incident.Summary {
			about = fmt.Sprint(n.Count)
		}
		got = append(got, string(n.News)+" "+about)
		require.NoError(c.t, c.Release(c.t.Context(), c.time(), "hook", n.N, "", 0))
	}
	require.Equal(c.t, want, got)
	return notices
}

func marshal[T any](v T) string {
	body, _ := json.Marshal(v)
	return string(body)
}

// camera is a stream, on channel 1.
type camera struct{ site, device, unit string }

func (c camera) stream() telemetry.Stream {
	return telemetry.Stream{DeviceNum: c.device, ChannelNum: "1"}
}

// result has clean samples at 0 % and bad ones at loss, in the window of some minute.
func (c camera) result(minutes, clean, bad int, loss float64) telemetry.Result {
	r := telemetry.Result{
		ID: fmt.Sprint(minutes, clean, bad, loss), Site: c.site, Stream: c.stream(), UnitID: c.unit, WindowStart: at(minutes), WindowEnd: at(minutes + 1),
		SampleCount: clean + bad, ExpectedCount: 60, LostRate: loss * float64(bad) / float64(clean+bad), DegradedCount: bad,
	}
	if bad > 0 {
		r.LostRateMax = loss
	}
	if loss >= 10 {
		r.SevereCount = bad
	}
	return r
}

// windows draws them from some minute on: '.' is good, 'b' just bad, 'a' almost bad, 'S' just severe, 's' almost, and ' ' missing.
func (c camera) windows(from int, drawing string) (bodies []string) {
	for i, kind := range drawing {
		bad, loss := map[rune]int{'a': 5, 'b': 6, 's': 29, 'S': 30}[kind], map[rune]float64{'a': 2, 'b': 2, 's': 40, 'S': 50}[kind]
		if kind != ' ' {
			bodies = append(bodies, marshal(c.result(from+i, 60-bad, bad, loss)))
		}
	}
	return bodies
}

func (c camera) event(kind telemetry.EventType, ms, lastSeen int64) string {
	e := telemetry.NewStreamEvent(c.site, kind, c.stream(), ms, lastSeen)
	e.Label = telemetry.Label{Name: "The " + c.device, UnitID: c.unit}
	return marshal(e)
}

func beat(site string, ms int64, problems ...string) string {
	return marshal(telemetry.NewHeartbeat(site, ms, telemetry.Heartbeat{Problems: problems}))
}

// live plays drawings of windows as they would arrive, from the next whole minute, with heartbeats.
func (c *centre) live(drawings map[camera]string) {
	from, length, site := int((c.now-t0+minute-1)/minute), 0, ""
	for camera, drawing := range drawings {
		length, site = max(length, len(drawing)), camera.site
	}
	for i := range length {
		c.runUntil(at(from+i+1)+5000, site)
		for camera, drawing := range drawings {
			c.add(camera.windows(from+i, drawing[min(i, len(drawing)):min(i+1, len(drawing))])...)
		}
		c.runUntil(c.now+10_000, site)
	}
}
