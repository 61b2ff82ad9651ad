package window

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Prefix starts every key of a namespace. The braces keep them all on one Cluster node.
func Prefix(namespace string) string { return "{" + namespace + "}:" }

// database is a namespace in Redis, with the clock by which its keys expire.
type database struct {
	rdb   redis.UniversalClient
	keys  keyspace
	clock *redisClock
}

// keyspace is a namespace's prefix. docs/redis.md describes each key, and the scripts in lua/ spell
// the keys of a stream the same way.
type keyspace string

func (k keyspace) format() string  { return string(k) + "format" }
func (k keyspace) id() string      { return string(k) + "id" }
func (k keyspace) site() string    { return string(k) + "site" }
func (k keyspace) due() string     { return string(k) + "due" }
func (k keyspace) results() string { return string(k) + "results" }
func (k keyspace) events() string  { return string(k) + "events" }
func (k keyspace) heard() string   { return string(k) + "heard" }
func (k keyspace) silent() string  { return string(k) + "silent" }
func (k keyspace) clocks() string  { return string(k) + "clocks" }
func (k keyspace) dating() string  { return string(k) + "dating" }
func (k keyspace) redated() string { return string(k) + "redated" }
func (k keyspace) listed() string  { return string(k) + "listed" }
func (k keyspace) units() string   { return string(k) + "units" }

// ofStreams are the keys that a stream's coming and going touches.
func (k keyspace) ofStreams() []typedKey {
	return []typedKey{
		{k.heard(), "zset"}, {k.silent(), "zset"}, {k.clocks(), "hash"}, {k.dating(), "hash"}, {k.listed(), "hash"}, {k.units(), "hash"}, {k.events(), "list"},
	}
}

func (k keyspace) hash(s telemetry.StreamKey) string    { return string(k) + "h:" + string(s) }
func (k keyspace) lock(s telemetry.StreamKey) string    { return string(k) + "lock:" + string(s) }
func (k keyspace) summary(s telemetry.StreamKey) string { return string(k) + "summary:" + string(s) }
func (k keyspace) history(s telemetry.StreamKey) string { return string(k) + "history:" + string(s) }
func (k keyspace) index(member string) string           { return string(k) + "w:" + member }

// samples is what the keys of a stream's samples begin with.
func (k keyspace) samples(s telemetry.StreamKey) string { return string(k) + "s:" + string(s) + ":" }

// appendSample adds a sample's key to b, and returns also the field that it ends with.
func (k keyspace) appendSample(b []byte, s telemetry.StreamKey, id telemetry.SampleID) (key, field []byte) {
	b = append(append(append(append(b, k...), "s:"...), s...), ':')
	key = appendField(b, id)
	return key, key[len(b):]
}

// sampleStream returns the stream of a sample's key, or false for any other key.
func (k keyspace) sampleStream(key string) (telemetry.StreamKey, bool) {
	rest, ours := strings.CutPrefix(key, string(k)+"s:")
	end := strings.LastIndexByte(rest, ':')
	if !ours || end < 0 {
		return "", false
	}
	return telemetry.StreamKey(rest[:end]), true
}

// A window's member in the due set is its name. liveSuffix follows it for the deadline of its live samples.
const liveSuffix = ":live"

func parseMember(text string) (telemetry.StreamKey, telemetry.Bounds, error) {
	if parts := strings.Split(text, ":"); len(parts) == 4 {
		name := telemetry.StreamKey(text[:len(parts[0])+1+len(parts[1])])
		start, badStart := strconv.ParseInt(parts[2], 10, 64)
		length, badLength := strconv.ParseInt(parts[3], 10, 64)
		if _, badName := name.Stream(); badName == nil && badStart == nil && badLength == nil && length > 0 {
			return name, telemetry.Bounds{Start: start, Length: length}, nil
		}
	}
	return "", telemetry.Bounds{}, fmt.Errorf("%q does not name a window", text)
}
