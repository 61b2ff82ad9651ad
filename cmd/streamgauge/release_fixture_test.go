//go:build fixture

package main_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/deploy"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

// TestMakeFormat1Fixture leads the binary in RELEASE_BINARY into every state that it stores, and
// kills it. `make fixture` builds that binary and runs this.
func TestMakeFormat1Fixture(t *testing.T) {
	binary = os.Getenv("RELEASE_BINARY")
	require.NotEmpty(t, binary, "run this through `make fixture`")
	require.NoError(t, os.RemoveAll(format1))
	require.NoError(t, os.MkdirAll(format1, 0o755))
	const devices = format1 + "devices.jsonl"
	invocation{in: secret}.run(t, "device", "add", "live", "--mqtt-credentials", devices).succeeded(t)
	invocation{in: secret}.run(t, "device", "add", "nvr", "--grant-all", "--mqtt-credentials", devices).succeeded(t)

	ctx, store, server := t.Context(), testenv.StartRedis(t), rig.StartNATS(t)
	rdb, js := store.Client(t), rig.JetStream(t, server.Connect(t))
	flags := append(slices.Clone(releaseFlags), "--redis-url", store.URL(), "--nats-url", server.URL(), "--mqtt-credentials", devices)
	g := startGateway(t, append(slices.Clone(flags), "--silent-after", "1h")...)
	send := func(device, payload string) {
		publish(t, g.MQTTAddr, "quality/"+device+"/1", payload, "-u", "nvr", "-P", secret)
	}

	// The second close moves the first's samples to the larger key of the history.
	tail := testenv.NewProcess(t, nil, binary, "tail", "--json", "--events", "--since", "1h", "--nats-url", server.URL())
	tail.Start()
	send("reported", everySecond(epoch, 600))
	testenv.Eventually(t, "ten minutes are delivered", func() bool { return g.status().Delivered == 60 })
	send("reported", everySecond(epoch+600_000, 10))
	testenv.Eventually(t, "tail has all", func() bool { return strings.Count(tail.Output(), "windowStart") == 61 })
	tail.Stop()
	_, saved, _ := strings.Cut(tail.Output(), "\n") // The first line is from standard error.
	require.NoError(t, os.WriteFile(format1+"tail.jsonl", []byte(saved), 0o644))

	tight := deploy.JetStream()
	tight.MaxMsgSize = 100
	_, err := js.UpdateStream(ctx, tight)
	require.NoError(t, err)
	send("parked", everySecond(epoch, 4))
	testenv.Eventually(t, "a result is parked", func() bool { return g.status().Backlog.Parked == 1 })

	server.Stop()
	g.Stop()
	g.Args = append(append([]string{"run"}, flags...), "--silent-after", "14s")
	g.Start()
	send("queued", everySecond(epoch, 20))
	testenv.Eventually(t, "two results are queued and three streams silent", func() bool {
		return g.status().Backlog.Delay == 2 && g.status().Streams.Silent == 3
	})

	// While another gateway seems to hold the list, results stay on it.
	const listLock = "{streamgauge}:results:lock"
	require.NoError(t, rdb.Set(ctx, listLock, "another", 0).Err())
	time.Sleep(time.Until(time.Now().Truncate(10 * time.Second).Add(12 * time.Second)))
	send("listed", everySecond(epoch, 15))
	testenv.Eventually(t, "two results are on the list", func() bool { return g.status().Backlog.List == 2 })

	s := snapshot{LiveWindow: time.Now().Truncate(10 * time.Second).UnixMilli()}
	send("live", everySecond(s.LiveWindow, 3))
	send("un:dated", `{"lostRate":6}{"lostRate":8}`)
	send("backlog", everySecond(epoch, 15))
	g.Kill()
	require.NoError(t, rdb.Del(ctx, listLock).Err())

	s.Taken = time.Now().UnixMilli()
	for _, name := range slices.Sorted(slices.Values(rdb.Keys(ctx, "*").Val())) {
		s.Keys = append(s.Keys, readKey(t, rdb, name))
	}
	text, err := json.MarshalIndent(s, "", " ")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(format1+"redis.json", append(text, '\n'), 0o644))
}

func readKey(t *testing.T, rdb *redis.Client, name string) storedKey {
	ctx := t.Context()
	key := storedKey{Name: name, TTL: max(rdb.PTTL(ctx, name).Val().Milliseconds(), 0), Hash: map[string]binaryText{}, ZSet: map[string]int64{}}
	switch kind := rdb.Type(ctx, name).Val(); kind {
	case "string":
		key.String = binaryText(rdb.Get(ctx, name).Val())
	case "list":
		key.List = rdb.LRange(ctx, name, 0, -1).Val()
	case "set":
		key.Set = rdb.SMembers(ctx, name).Val()
	case "hash":
		for field, value := range rdb.HGetAll(ctx, name).Val() {
			key.Hash[field] = binaryText(value)
		}
	case "zset":
		for _, z := range rdb.ZRangeWithScores(ctx, name, 0, -1).Val() {
			key.ZSet[z.Member.(string)] = int64(z.Score)
		}
	default:
		t.Fatalf("%s is of type %q", name, kind)
	}
	return key
}
