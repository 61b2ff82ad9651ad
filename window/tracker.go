package window

import (
	"maps"
	"strings"
	"time"
)

// tracked is what this gateway has seen of a stream. It saves work and sorts repeats for the
// counters, but may be stale, so no result depends on it.
type tracked struct {
	name streamName
	hash string

	// The window of the latest sample, its live entry in the due set, and when its first key expires.
	window  bounds
	entry   string
	expires int64
	// liveCount is how many live samples the window at liveStart has had.
	liveStart int64
	liveCount int

	// newest and newestAhead are the latest timestamps seen that date a sample, and that are too far
	// ahead to. They say nothing until known is set.
	known               bool
	newest, newestAhead sampleID
	// No sample of the window at freshStart can have been reported before freshUntil.
	freshStart, freshUntil int64

	// active is when a sample last came, and heard when Redis was last told so.
	active, heard time.Time
	enrolled      bool
	// clockAhead is the device's clock minus ours in ms, as last written.
	clockAhead int64
	clockNoted bool
}

// tracker holds the streams that were active within the past hour.
type tracker struct {
	streams map[Stream]*tracked
	pruned  time.Time
}

// track returns nil for a new stream beyond the limit.
func (a *adder) track(stream Stream, now time.Time) *tracked {
	t := a.streams[stream]
	if t == nil {
		if now.Sub(a.pruned) > time.Minute {
			maps.DeleteFunc(a.streams, func(_ Stream, t *tracked) bool { return now.Sub(t.active) > time.Hour })
			a.pruned = now
		}
		if len(a.streams) >= a.cfg.MaxStreams {
			return nil
		}
		// The ids may be slices of a large message, which the map must not keep alive.
		stream = Stream{strings.Clone(stream.DeviceNum), strings.Clone(stream.ChannelNum)}
		t = &tracked{name: stream.name()}
		t.hash = a.keys.hash(t.name)
		a.streams[stream] = t
	}
	t.active = now
	return t
}

// enter reports whether a sample whose key expires at deadline seems to open its window.
func (t *tracked) enter(b bounds, now, deadline int64) (first bool) {
	if first = t.window != b || now > t.expires || t.expires > deadline; first {
		t.window, t.entry, t.expires = b, member(t.name, b)+liveSuffix, deadline
	}
	return first
}

func (t *tracked) member() string { return t.entry[:len(t.entry)-len(liveSuffix)] }

// live reports whether a sample of the current window can do without an index, which would add a
// quarter to its cost. Closing then goes through the stream's whole hash, which is cheap only
// while that happens about once a window and the hash holds little more.
func (t *tracked) live(cfg *Config, age int64) bool {
	if max(age, -age) > 2*t.window.length || t.window.start < t.liveStart || cfg.Grace > 5*cfg.Window {
		return false
	}
	if t.window.start > t.liveStart {
		t.liveStart, t.liveCount = t.window.start, 0
	}
	if t.liveCount >= min(max(256, 2*int(cfg.Window/cfg.SampleInterval)), cfg.MaxWindowSamples-1) {
		return false
	}
	t.liveCount++
	return true
}

// mayRepeat notes a timestamp of the current window, and reports whether it may have been counted
// in a result already.
func (t *tracked) mayRepeat(id sampleID, farAhead bool, now, deadline int64) bool {
	if farAhead {
		newer := id > t.newestAhead
		t.newestAhead = max(t.newestAhead, id)
		return !newer || !t.known
	}
	if t.known && t.window.start > int64(t.newest) {
		t.freshStart, t.freshUntil = t.window.start, deadline
	}
	newer := id > t.newest
	t.newest = max(t.newest, id)
	return !t.known || !newer && (t.window.start != t.freshStart || now >= t.freshUntil)
}

// learn takes what Redis remembers of the stream. now is the gateway's time in epoch ms.
func (t *tracked) learn(m *memory, now int64) {
	newest := m.newest()
	t.known, t.newestAhead = true, max(t.newestAhead, newest)
	if int64(newest) > now+maxAhead {
		// One wild timestamp must not make every later sample look like a repeat.
		newest = sampleID(now)
	}
	t.newest = max(t.newest, newest)
}
