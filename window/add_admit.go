package window

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// admitPage bounds how long admit.lua holds up Redis.
const admitPage = 2000

// admit sets owners to each sample's stream. It asks Redis about those that are new to this gateway, or
// have been silent for long enough to lose their place.
func (a *adder) admit(ctx context.Context, samples []telemetry.Sample, now time.Time) error {
	a.prune(now)
	a.owners = a.owners[:0]
	var asked []*tracked
	for i := range samples {
		t := a.track(samples[i].Stream)
		if t.admission != asking && (t.admission != admitted || now.Sub(t.active) > a.cfg.SilentAfter) {
			t.admission, asked = asking, append(asked, t)
		}
		if t.admission == asking || !samples[i].Unmeasured {
			t.active = now
		}
		a.owners = append(a.owners, t)
	}
	defer func() {
		for _, t := range asked {
			if t.admission != admitted {
				delete(a.streams, t.stream)
			}
		}
	}()
	for page := range slices.Chunk(asked, admitPage) {
		if err := a.askAdmission(ctx, page, now); err != nil {
			return err
		}
	}
	return nil
}

// admission is whether a stream has a place. The zero value is that it has none, for the site's limit.
type admission uint8

const (
	asking admission = iota + 1
	admitted
	deviceFull
)

// verdicts are those of admit.lua.
var verdicts = map[string]admission{"admitted": admitted, "device": deviceFull}

func (a *adder) askAdmission(ctx context.Context, streams []*tracked, now time.Time) error {
	var args arguments
	redisNow := a.clock.now()
	args.number(redisNow)
	args.number(int64(a.cfg.MaxStreams))
	args.number(int64(a.cfg.MaxDeviceStreams))
	for _, t := range streams {
		args.text(string(t.name))
	}
	reply, err := args.run(ctx, a.rdb, admitScript, a.keys.heard()).StringSlice()
	if err != nil {
		return a.classifyError(ctx, err)
	}
	for i, t := range streams {
		t.admission = verdicts[reply[4*i]]
		t.loadClock(reply[4*i+3])
		heard, _ := strconv.ParseInt(reply[4*i+1], 10, 64)
		if offset, err := strconv.ParseInt(reply[4*i+2], 10, 64); err == nil {
			heard += now.UnixMilli() - redisNow
			t.clock.Resume(heard+offset, heard+a.dater.Skew)
		}
	}
	return nil
}

func (a *adder) track(stream telemetry.Stream) *tracked {
	t := a.streams[stream]
	if t == nil {
		// The ids may be slices of a large message, which the map must not keep alive.
		stream = telemetry.Stream{DeviceNum: strings.Clone(stream.DeviceNum), ChannelNum: strings.Clone(stream.ChannelNum)}
		t = &tracked{stream: stream, name: stream.Key()}
		t.hash = a.keys.hash(t.name)
		a.streams[stream] = t
	}
	return t
}

// prune drops the streams that have been idle for an hour, or at all if there are more than Redis keeps.
func (a *adder) prune(now time.Time) {
	if now.Sub(a.pruned) < time.Minute {
		return
	}
	a.unmeasured.forgetBefore(now.Add(-a.cfg.SilentAfter))
	idle := time.Hour
	if a.pruned = now; len(a.streams) > a.cfg.MaxStreams {
		idle = min(idle, a.cfg.SilentAfter)
	}
	maps.DeleteFunc(a.streams, func(_ telemetry.Stream, t *tracked) bool { return now.Sub(t.active) > idle })
}
