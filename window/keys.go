package window

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// Prefix starts every key of a namespace. The braces keep them all on one Cluster node.
func Prefix(namespace string) string { return "{" + namespace + "}:" }

// keyspace is a namespace's prefix. docs/redis.md describes each key, and the scripts in lua/ spell
// the keys of a stream the same way.
type keyspace string

func (k keyspace) format() string  { return string(k) + "format" }
func (k keyspace) due() string     { return string(k) + "due" }
func (k keyspace) results() string { return string(k) + "results" }
func (k keyspace) events() string  { return string(k) + "events" }
func (k keyspace) heard() string   { return string(k) + "heard" }
func (k keyspace) silent() string  { return string(k) + "silent" }
func (k keyspace) clocks() string  { return string(k) + "clocks" }

func (k keyspace) hash(s streamName) string   { return string(k) + "h:" + string(s) }
func (k keyspace) lock(s streamName) string   { return string(k) + "lock:" + string(s) }
func (k keyspace) recent(s streamName) string { return string(k) + "recent:" + string(s) }
func (k keyspace) past(s streamName) string   { return string(k) + "past:" + string(s) }
func (k keyspace) index(member string) string { return string(k) + "w:" + member }

// sample returns a sample's key, and the field that it ends with.
func (k keyspace) sample(s streamName, id sampleID) (key, field string) {
	b := append(append(append(append(make([]byte, 0, 128), k...), "s:"...), s...), ':')
	key = string(id.appendField(b))
	return key, key[len(b):]
}

// sampleStream returns the stream of a sample's key, or false for any other key.
func (k keyspace) sampleStream(key string) (streamName, bool) {
	rest, ours := strings.CutPrefix(key, string(k)+"s:")
	end := strings.LastIndexByte(rest, ':')
	if !ours || end < 0 {
		return "", false
	}
	return streamName(rest[:end]), true
}

// streamName is a stream as keys show it: both ids percent-escaped, so that the colon between them
// is the only one.
type streamName string

func (s Stream) name() streamName {
	return streamName(escape(s.DeviceNum) + ":" + escape(s.ChannelNum))
}

func (n streamName) stream() (Stream, error) {
	device, channel, _ := strings.Cut(string(n), ":")
	var s Stream
	s.DeviceNum, _ = url.PathUnescape(device)
	s.ChannelNum, _ = url.PathUnescape(channel)
	if s.name() != n {
		return Stream{}, fmt.Errorf("%q does not name a stream", n)
	}
	return s, nil
}

func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// bounds is a window's place in time, in ms. A window keeps its own when Config.Window changes.
type bounds struct{ start, length int64 }

func (b bounds) holds(ms int64) bool { return ms >= b.start && ms < b.start+b.length }

// member names a stream's window in the due set.
func member(s streamName, b bounds) string {
	return string(s) + ":" + strconv.FormatInt(b.start, 10) + ":" + strconv.FormatInt(b.length, 10)
}

// liveSuffix follows the member for the deadline of a window's live samples.
const liveSuffix = ":live"

func parseMember(text string) (streamName, bounds, error) {
	if parts := strings.Split(text, ":"); len(parts) == 4 {
		name := streamName(text[:len(parts[0])+1+len(parts[1])])
		start, badStart := strconv.ParseInt(parts[2], 10, 64)
		length, badLength := strconv.ParseInt(parts[3], 10, 64)
		if _, badName := name.stream(); badName == nil && badStart == nil && badLength == nil && length > 0 {
			return name, bounds{start, length}, nil
		}
	}
	return "", bounds{}, fmt.Errorf("%q does not name a window", text)
}
