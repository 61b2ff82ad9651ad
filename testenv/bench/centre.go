package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"iter"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/fleet"
	"github.com/streamgauge/streamgauge/testenv/night"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

// benchCentre is a centre that has not started, on one of the databases.
type benchCentre struct {
	*rig.Centre
	*bench
	t        testenv.TB
	name     string
	postgres *testenv.Postgres
}

func (b *bench) onEachDatabase(t testenv.TB, f func(*benchCentre)) {
	for _, name := range b.Databases {
		alone(t, func(t testenv.TB) {
			c := &benchCentre{bench: b, t: t, name: name}
			if name == "postgres" {
				c.postgres = testenv.StartPostgres(t)
			}
			if c.Centre = rig.NewCentre(t, b.Binary); c.postgres != nil {
				c.Env = append(c.Env, "STREAMGAUGE_DATABASE_URL="+c.postgres.URL())
			}
			f(c)
		})
	}
}

// figure returns a row that takes a target only on SQLite.
func (c *benchCentre) figure(name string, value float64) *row {
	if added := c.add(c.name+": "+name, value); c.postgres == nil {
		return added
	}
	return new(row)
}

// centre catches up with a night of 10,000 streams, and then answers from it.
func (b *bench) centre(t testenv.TB) {
	b.onEachDatabase(t, func(c *benchCentre) {
		end := time.Now().Truncate(time.Hour).Add(-time.Hour)
		from, to := end.Add(-time.Duration(b.Hours)*time.Hour), end
		period := func(shift time.Duration) []string {
			return []string{"--from", fmt.Sprint(from.Add(shift).UnixMilli()), "--to", fmt.Sprint(to.Add(shift).UnixMilli())}
		}
		var rescan float64
		results := c.fill(estate{streams: 10_000, badOneIn: 50}.messages(from, to.Add(40*time.Minute), time.Minute), func(natsURL string) {
			if c.postgres == nil {
				rescan = c.report(append(period(10*time.Minute), "--nats-url", natsURL)...)
				c.figure("a night by rescan, s", rescan)
			}
		})
		c.catchUp("", results).atLeast(20_000)
		c.figure("memory while catching up, MiB", newMeter(c.t, c.PID()).per(1).peak).atMost(256)
		c.figure("disk a result, bytes", c.disk()/float64(results)).atMost(120)

		for _, shift := range []time.Duration{0, 10 * time.Minute, 37 * time.Minute} {
			took := c.median(func() float64 { return c.report(append(period(shift), "--centre-url", c.URL())...) })
			c.figure(fmt.Sprintf("report of a night from %v past the hour, s", shift), took).atMost(0.3)
			if shift == 10*time.Minute && rescan > 0 {
				c.figure("times faster than the rescan", rescan/took).atLeast(100)
			}
			c.figure(fmt.Sprintf("/api/report of all its streams from %v past, s", shift),
				c.timeGet(fmt.Sprintf("/api/report?from=%d&to=%d", from.Add(shift).UnixMilli(), to.Add(shift).UnixMilli()))).atMost(0.3)
		}
		c.figure("one stream's night by window, s", c.timeGet("/api/history?site=site-0&deviceNum="+fleet.DeviceNum(50))).atMost(0.3)
		c.figure("the night's incidents, s", c.timeGet("/api/incidents"))
		c.timeViews(from.Add(10*time.Minute), to.Add(10*time.Minute))
	})
}

// hardNights are half an hour in which every stream is bad, and one in which every stream is probed.
func (b *bench) hardNights(t testenv.TB) {
	end := time.Now().Truncate(time.Hour).Add(-time.Hour)
	for name, e := range map[string]estate{", all bad": {streams: 10_000, badOneIn: 1}, ", all probed": {streams: 10_000, badOneIn: 50, probed: true}} {
		b.onEachDatabase(t, func(c *benchCentre) {
			results := c.fill(e.messages(end.Add(-30*time.Minute), end, time.Minute), func(string) {})
			c.catchUp(name, results)
			c.Stop() // That empties SQLite's log, which would weigh on so few results.
			c.figure("database a result"+name+", bytes", c.databaseSize()/float64(results))
		})
	}
}

// centreIntake sends a site's backlog through its login, where the centre's own NATS syncs each message.
func (b *bench) centreIntake(t testenv.TB) {
	b.onEachDatabase(t, func(c *benchCentre) {
		c.Start()
		conn, err := nats.Connect("ws://"+c.WebSocketAddr, nats.UserInfo("site-0", c.AddSite("site-0")), nats.Compression(true))
		testenv.Must(c.t, err)
		defer conn.Close()
		began, end := time.Now(), time.Now().Truncate(time.Minute)
		const streams, minutes = 1000, 60
		rig.Publish(c.t, conn, estate{streams: streams, badOneIn: 50}.messages(end.Add(-minutes*time.Minute), end, time.Minute))
		c.awaitStored(streams * minutes)
		c.figure("results taken from a site and stored, a second", streams*minutes/time.Since(began).Seconds())
	})
}

// centreMonth answers from 30 days of 1,000 streams. Only the last day has every stream's minutes: the others have
// one result an hour, which makes the same hourly and daily roll-ups.
func (b *bench) centreMonth(t testenv.TB) {
	b.onEachDatabase(t, func(c *benchCentre) {
		now := time.Now().Truncate(time.Minute)
		lastDay, e := now.Truncate(time.Hour).Add(-24*time.Hour), estate{streams: 1000, badOneIn: 50}
		c.importAll(e.messages(lastDay.Add(-29*24*time.Hour), lastDay, time.Hour))
		c.figure("import, lines a second", c.importAll(e.messages(lastDay, now, time.Minute)))
		c.Start()
		time.Sleep(20 * time.Second) // It deletes the windows that are over 14 days old.
		c.figure("report of 30 days, s", c.median(func() float64 { return c.report("--since", "30d", "--centre-url", c.URL()) })).atMost(0.3)
		history := fmt.Sprintf("/api/history?site=site-0&deviceNum=%s&from=", fleet.DeviceNum(50))
		c.figure("one stream's 30 days by hour, s", c.timeGet(history+fmt.Sprint(now.Add(-30*24*time.Hour).UnixMilli()))).atMost(0.3)
		c.figure("one stream's day by window, s", c.timeGet(history+fmt.Sprint(lastDay.UnixMilli()))).atMost(0.3)
	})
}

// fill puts messages in the centre's stream, and counts the results.
func (c *benchCentre) fill(messages iter.Seq[night.Message], then func(natsURL string)) (results int) {
	c.Start() // It makes the stream.
	c.Stop()
	server := rig.FillStream(c.t, c.Centre, func(yield func(night.Message) bool) {
		for m := range messages {
			if !m.IsEvent {
				results++
			}
			if !yield(m) {
				return
			}
		}
	})
	then(server.URL())
	server.Stop()
	return results
}

// catchUp starts the centre, and waits until it has stored them all.
func (c *benchCentre) catchUp(suffix string, results int) *row {
	began := time.Now()
	c.Start()
	c.awaitStored(results)
	rate := c.figure("results stored"+suffix+", a second", float64(results)/time.Since(began).Seconds())
	time.Sleep(3 * time.Second) // It trims its stream.
	return rate
}

func (c *benchCentre) awaitStored(results int) {
	if !testenv.Poll(time.Hour, time.Second/2, func() bool {
		return c.Metric(`streamgauge_centre_messages_total{outcome="result"}`) >= float64(results)
	}) {
		c.t.Fatalf("the centre has not caught up:\n%s", c.Output())
	}
}

func (c *benchCentre) importAll(messages iter.Seq[night.Message]) (rate float64) {
	count := 0
	file, err := os.Create(filepath.Join(c.t.TempDir(), "saved.jsonl"))
	testenv.Must(c.t, err)
	defer os.Remove(file.Name())
	lines := bufio.NewWriter(file)
	for m := range messages {
		fmt.Fprintf(lines, "%s\n", m.Body)
		count++
	}
	testenv.Must(c.t, lines.Flush())
	testenv.Must(c.t, file.Close())
	began := time.Now()
	c.Command("centre", "import", file.Name())
	return float64(count) / time.Since(began).Seconds()
}

// report times the command, from its start to its exit.
func (c *benchCentre) report(args ...string) float64 {
	began := time.Now()
	var report struct{ Results int }
	if err := json.Unmarshal(c.Command(append([]string{"report", "--format", "json", "--top", "20"}, args...)...), &report); err != nil || report.Results == 0 {
		c.t.Fatalf("report %v found nothing: %v", args, err)
	}
	return time.Since(began).Seconds()
}

func (c *benchCentre) timeGet(path string) float64 {
	return c.median(func() float64 {
		began := time.Now()
		if status, body := c.Get(path); status != http.StatusOK {
			c.t.Fatalf("%s answered %d: %s", path, status, body)
		}
		return time.Since(began).Seconds()
	})
}

func (*benchCentre) median(measure func() float64) float64 {
	times := []float64{measure(), measure(), measure(), measure(), measure()}
	slices.Sort(times)
	return times[2]
}

// disk is that of the database and of the stream.
func (c *benchCentre) disk() float64 {
	return c.databaseSize() + c.size(filepath.Join(c.DataDir, "centre", "nats"))
}

func (c *benchCentre) databaseSize() (bytes float64) {
	if c.postgres == nil {
		files, _ := filepath.Glob(filepath.Join(c.DataDir, "centre", "centre.db*"))
		for _, file := range files {
			bytes += c.size(file)
		}
		return bytes
	}
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, c.postgres.URL())
	testenv.Must(c.t, err)
	defer conn.Close(ctx)
	testenv.Must(c.t, conn.QueryRow(ctx, "SELECT pg_database_size(current_database())::float8").Scan(&bytes))
	return bytes
}

func (c *benchCentre) size(path string) (bytes float64) {
	testenv.Must(c.t, filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			bytes += float64(info.Size())
		}
		return err
	}))
	return bytes
}
