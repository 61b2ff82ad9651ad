package window

import (
	"time"

	"github.com/streamgauge/streamgauge/window/internal/dating"
	"github.com/streamgauge/streamgauge/window/internal/dedup"
	"github.com/streamgauge/streamgauge/window/internal/presence"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// tracked is what this gateway has seen of a stream. It may be stale, so no result depends on
// it, but for a dating record that Redis has confirmed.
type tracked struct {
	stream telemetry.Stream
	name   telemetry.StreamKey
	hash   string

	// The window of the latest sample, its live entry in the due set, and when its first key expires.
	window  telemetry.Bounds
	entry   string
	expires int64
	// liveCount is how many live samples the window at liveStart has had.
	liveStart int64
	liveCount int

	repeats  dedup.Filter
	presence presence.Stream
	// active is when it was admitted, or a measured sample last came.
	active time.Time
	// measured is only the last of those. unmeasured is set while it is among the unmeasuredStreams.
	measured   time.Time
	unmeasured bool

	// storedClock is the clock's record as Redis had it, and is stale if that may have changed.
	// saved is set while the dater has a copy of the clock.
	clock        dating.Clock
	storedClock  string
	stale, saved bool
	admission    admission
	// It votes once it has sent a timestamp. lead is how far the latest was ahead of its arrival.
	votes bool
	lead  int64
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
