package main_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/deploy"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

// format1 holds what commit 3375f69 stored. It is never edited: release_fixture_test.go made it.
const format1 = "testdata/format1/"

// snapshot is a release's Redis at the moment that its gateway was killed.
type snapshot struct {
	// Taken is in epoch ms.
	Taken int64 `json:"taken"`
	// LiveWindow is the start of the window that was open for the device "live".
	LiveWindow int64       `json:"liveWindow"`
	Keys       []storedKey `json:"keys"`
}

// storedKey has its value in the field of its type.
type storedKey struct {
	Name   string                `json:"name"`
	TTL    int64                 `json:"ttlMs,omitempty"`
	String binaryText            `json:"string,omitempty"`
	List   []string              `json:"list,omitempty"`
	Set    []string              `json:"set,omitempty"`
	Hash   map[string]binaryText `json:"hash,omitempty"`
	ZSet   map[string]int64      `json:"zset,omitempty"`
}

// binaryText is written with Go's escapes, so that it stays readable and need not be UTF-8.
type binaryText string

func (b binaryText) MarshalText() ([]byte, error) {
	quoted := strconv.QuoteToASCII(string(b))
	return []byte(quoted[1 : len(quoted)-1]), nil
}

func (b *binaryText) UnmarshalText(text []byte) error {
	unquoted, err := strconv.Unquote(`"` + string(text) + `"`)
	*b = binaryText(unquoted)
	return err
}

// everySecond is n samples from a time on, whose lostRates are 0 to 9 in turn.
func everySecond(from int64, n int) (payload string) {
	for i := range n {
		payload += fmt.Sprintf(`{"unitId":"u|1","lostRate":%d,"fps":25,"timestamp":%d}`+"\n", i%10, from+int64(i)*1000)
	}
	return payload
}

var releaseFlags = []string{"--site", "edge", "--window", "10s", "--grace", "0s", "--extra", "fps"}

var eventTime = regexp.MustCompile(`\b\d{13}\b`)

// restore writes the snapshot into a data folder's Redis. The times that a gateway acts on (TTLs,
// deadlines, when streams were heard, the age of events) are moved to as if it had just been taken.
func (s *snapshot) restore(t *testing.T, dataDir string) {
	dir := filepath.Join(dataDir, "redis")
	require.NoError(t, os.Mkdir(dir, 0o700))
	server := testenv.StartRedis(t, "--dir", dir)
	defer server.Stop()
	ctx, writes, shift := t.Context(), server.Client(t).Pipeline(), time.Now().UnixMilli()-s.Taken
	for _, key := range s.Keys {
		kind := strings.TrimPrefix(key.Name, "{streamgauge}:")
		if key.String != "" {
			writes.Set(ctx, key.Name, string(key.String), 0)
		}
		for i := range key.List {
			if kind == "events" {
				key.List[i] = eventTime.ReplaceAllStringFunc(key.List[i], func(text string) string {
					ms, _ := strconv.ParseInt(text, 10, 64)
					return strconv.FormatInt(ms+shift, 10)
				})
			}
			writes.RPush(ctx, key.Name, key.List[i])
		}
		for _, member := range key.Set {
			writes.SAdd(ctx, key.Name, member)
		}
		for field, value := range key.Hash {
			writes.HSet(ctx, key.Name, field, string(value))
		}
		for member, score := range key.ZSet {
			if kind == "due" || kind == "heard" || kind == "silent" {
				score += shift
			}
			writes.ZAdd(ctx, key.Name, redis.Z{Member: member, Score: float64(score)})
		}
		if key.TTL > 0 {
			writes.PExpire(ctx, key.Name, time.Duration(key.TTL)*time.Millisecond)
		}
	}
	_, err := writes.Exec(ctx)
	require.NoError(t, err)
}

func (s *snapshot) key(name string) storedKey {
	return s.Keys[slices.IndexFunc(s.Keys, func(k storedKey) bool { return k.Name == "{streamgauge}:"+name })]
}

// storedBodies returns a subject's messages in order, without heartbeats.
func storedBodies(t *testing.T, stream jetstream.Stream, subject string) (bodies []string) {
	for next := uint64(1); ; {
		message, err := stream.GetMsg(t.Context(), next, jetstream.WithGetMsgSubject(subject))
		if err != nil {
			require.ErrorIs(t, err, jetstream.ErrMsgNotFound)
			return bodies
		}
		if next = message.Sequence + 1; !strings.Contains(string(message.Data), `"heartbeat"`) {
			bodies = append(bodies, string(message.Data))
		}
	}
}

func TestWhatTheReleaseOfFormat1StoredOpensWhole(t *testing.T) {
	t.Parallel()
	var stored snapshot
	text, err := os.ReadFile(format1 + "redis.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &stored))

	server := testenv.StartNATS(t, testenv.NATSOptions{JetStream: true})
	g := newGateway(t, append(slices.Clone(releaseFlags), "--nats-url", server.URL(), "--silent-after", "1h",
		"--mqtt-credentials", format1+"devices.jsonl")...)
	stored.restore(t, g.DataDir)
	g.Start()
	testenv.Eventually(t, "it remembers that only a stream confirms", func() bool { return g.status().Delivery == "jetstream" })
	stream, err := rig.JetStream(t, server.Connect(t)).CreateStream(t.Context(), deploy.JetStream())
	require.NoError(t, err)
	await := func(subject string, n int) (bodies []string) {
		testenv.Eventually(t, fmt.Sprint(n, " messages are on ", subject), func() bool {
			bodies = storedBodies(t, stream, subject)
			return len(bodies) >= n
		})
		require.Len(t, bodies, n)
		return bodies
	}

	// Silent streams are still silent, and their events go out in order.
	events := stored.key("events").List
	require.Equal(t, events, await("quality.events", 3))
	require.EqualValues(t, 3, g.status().Streams.Silent)
	require.EqualValues(t, 1, g.status().Backlog.Parked)

	// The logins work. Every sample comes again: those of open windows, and those that have been reported.
	require.Error(t, tryPublish(t, g.MQTTAddr, "quality/live/1", "{}", "-u", "live", "-P", "wrong"))
	publish(t, g.MQTTAddr, "quality/live/1", everySecond(stored.LiveWindow, 3), "-u", "live", "-P", secret)
	publish(t, g.MQTTAddr, "quality/backlog/1", everySecond(epoch, 1), "-u", "live", "-P", secret)
	for device, n := range map[string]int{"reported": 610, "parked": 4, "queued": 20, "listed": 15, "backlog": 15} {
		publish(t, g.MQTTAddr, "quality/"+device+"/1", everySecond(epoch, n), "-u", "nvr", "-P", secret)
	}
	publish(t, g.MQTTAddr, "quality/reported/1", sample(50, 500), "-u", "nvr", "-P", secret)
	samples := g.status().Samples
	require.Equal(t, []uint64{1, 667, 1}, []uint64{samples.Stored, samples.Duplicate, samples.Rejected})

	invocation{env: g.Env}.run(t, "queue", "retry", "--all").succeeded(t)
	results := await(rig.Subject, 10)
	var got []string
	for _, body := range results {
		var r struct {
			Site, DeviceNum, UnitID  string
			WindowStart, SampleCount int64
			RestampedCount           int
			LostRate                 float64
			Late                     bool
			Extras                   map[string]struct{ Mean float64 }
		}
		require.NoError(t, json.Unmarshal([]byte(body), &r))
		start := fmt.Sprint((r.WindowStart - epoch) / 1000)
		if r.WindowStart == stored.LiveWindow {
			start = "live"
		}
		got = append(got, fmt.Sprintf("%s %s at %s: %d samples, %d restamped, mean %v, unit %q, fps %v, late %v",
			r.Site, r.DeviceNum, start, r.SampleCount, r.RestampedCount, r.LostRate, r.UnitID, r.Extras["fps"].Mean, r.Late))
	}
	require.ElementsMatch(t, []string{
		`edge parked at 0: 4 samples, 0 restamped, mean 1.5, unit "u|1", fps 25, late false`,
		`edge queued at 0: 10 samples, 0 restamped, mean 4.5, unit "u|1", fps 25, late false`,
		`edge queued at 10: 10 samples, 0 restamped, mean 4.5, unit "u|1", fps 25, late false`,
		`edge listed at 0: 10 samples, 0 restamped, mean 4.5, unit "u|1", fps 25, late false`,
		`edge listed at 10: 5 samples, 0 restamped, mean 2, unit "u|1", fps 25, late false`,
		`edge backlog at 0: 10 samples, 0 restamped, mean 4.5, unit "u|1", fps 25, late false`,
		`edge backlog at 10: 5 samples, 0 restamped, mean 2, unit "u|1", fps 25, late false`,
		`edge live at live: 3 samples, 0 restamped, mean 1, unit "u|1", fps 25, late false`,
		`edge un:dated at live: 2 samples, 2 restamped, mean 7, unit "", fps 0, late false`,
		`edge reported at 0: 1 samples, 0 restamped, mean 50, unit "", fps 0, late true`,
	}, got)

	// A result that had been made keeps its id and its body.
	require.Subset(t, results, stored.key("results").List)
	for id, job := range stored.key("delay:results:jobs").Hash {
		require.Contains(t, results, string(job[strings.Index(string(job), `{"id":"`+id):]))
	}
	for _, resumed := range await("quality.events", 6)[3:] {
		require.Contains(t, resumed, `"type":"resumed"`)
		lastSeen := regexp.MustCompile(`"deviceNum":.*"lastSeen":\d+`).FindString(resumed)
		require.Contains(t, strings.Join(events, ""), lastSeen+"}")
	}

	testenv.Eventually(t, "nothing is left", func() bool {
		status := g.status()
		return status.OK && status.Backlog.Results == 0 && g.Metric("streamgauge_open_windows") == 0
	})
	require.EqualValues(t, 10, g.status().Delivered)
}

func TestAFileSavedByTheReleaseOfFormat1IsReadWhole(t *testing.T) {
	t.Parallel()
	var report struct {
		Results, Skipped int
		Streams          []struct {
			DeviceNum   string
			SampleCount int
			LostRate    float64
		}
	}
	require.NoError(t, json.Unmarshal([]byte(streamgauge(t, "report", "--file", format1+"tail.jsonl", "--format", "json").succeeded(t)), &report))
	require.Equal(t, "{61 0 [{reported 610 4.5}]}", fmt.Sprint(report))
}
