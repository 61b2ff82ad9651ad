package window

import (
	"maps"
	"strings"
	"time"

	"github.com/streamgauge/streamgauge/window/internal/dedup"
	"github.com/streamgauge/streamgauge/window/internal/presence"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// tracked is what this gateway has seen of a stream. It saves work and sorts repeats for the
// counters, but may be stale, so no result depends on it.
type tracked struct {
	name telemetry.StreamKey
	hash string

	// The window of the latest sample, its live entry in the due set, and when its first key expires.
	window  telemetry.Bounds
	entry   string
	expires int64
	// liveCount is how many live samples the window at liveStart has had.
	liveStart int64
	liveCount int

	repeats  dedup.Filter
	presence presence.Stream
	// active is when a sample last came.
	active time.Time
}

// track returns nil for a new stream beyond the limit.
func (a *adder) track(stream telemetry.Stream, now time.Time) *tracked {
	t := a.streams[stream]
	if t == nil {
		if now.Sub(a.pruned) > time.Minute {
			maps.DeleteFunc(a.streams, func(_ telemetry.Stream, t *tracked) bool { return now.Sub(t.active) > time.Hour })
			a.pruned = now
		}
		if len(a.streams) >= a.cfg.MaxStreams {
			return nil
		}
		// The ids may be slices of a large message, which the map must not keep alive.
		stream = telemetry.Stream{DeviceNum: strings.Clone(stream.DeviceNum), ChannelNum: strings.Clone(stream.ChannelNum)}
		t = &tracked{name: stream.Key()}
		t.hash = a.keys.hash(t.name)
		a.streams[stream] = t
	}
	t.active = now
	return t
}

// enter reports whether a sample whose key expires at deadline seems to open its window.
func (t *tracked) enter(b telemetry.Bounds, now, deadline int64) (first bool) {
	if first = t.window != b || now > t.expires || t.expires > deadline; first {
		t.window, t.entry, t.expires = b, t.name.Window(b)+liveSuffix, deadline
	}
	return first
}

func (t *tracked) member() string { return t.entry[:len(t.entry)-len(liveSuffix)] }

// live reports whether a sample of the current window can do without an index, which would add a
// quarter to its cost. Closing then goes through the stream's whole hash, which is cheap only
// while that happens about once a window and the hash holds little more.
func (t *tracked) live(cfg *Config, age int64) bool {
	if max(age, -age) > 2*t.window.Length || t.window.Start < t.liveStart || cfg.Grace > 5*cfg.Window {
		return false
	}
	if t.window.Start > t.liveStart {
		t.liveStart, t.liveCount = t.window.Start, 0
	}
	if t.liveCount >= min(max(256, 2*int(cfg.Window/cfg.SampleInterval)), cfg.MaxWindowSamples-1) {
		return false
	}
	t.liveCount++
	return true
}
