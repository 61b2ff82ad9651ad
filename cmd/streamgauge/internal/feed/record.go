package feed

import (
	"encoding/json"
	"errors"
	"math"
	"time"
	"unicode/utf8"

	"golang.org/x/time/rate"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Record is a result or, if it has a Type, an event. One type reads both, because a saved file mixes them.
type Record struct {
	telemetry.Result
	Type     telemetry.EventType `json:"type"`
	Time     int64               `json:"time"`
	LastSeen int64               `json:"lastSeen"`
	Name     string              `json:"name"`
	telemetry.Heartbeat
}

// IsEvent is false for a result.
func (r *Record) IsEvent() bool { return r.Type != "" }

// maxTime, in epoch ms, is in the year 2106. Up to there a time in seconds fits 32 bits.
const maxTime = math.MaxUint32 * 1000

// Parse refuses what is neither.
func Parse(data []byte) (*Record, error) {
	if !utf8.Valid(data) {
		return nil, errors.New("not UTF-8")
	}
	var r Record
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, err
	}
	namesStream := r.DeviceNum != "" && r.ChannelNum != ""
	switch {
	case r.ID == "":
		return nil, errors.New("it has no id")
	case r.IsEvent():
		if r.Time <= 0 || r.Time > maxTime || !namesStream && r.Type.OfStream() {
			return nil, errors.New("an event without its time or stream")
		}
	case !namesStream, r.WindowStart < 0, r.WindowEnd <= r.WindowStart, r.WindowEnd > maxTime:
		return nil, errors.New("a result without its stream or window")
	case r.SampleCount <= 0, r.DegradedCount < 0, r.DegradedCount > r.SampleCount, r.LostRate < 0, r.LostRate > 100:
		return nil, errors.New("a result with an impossible count or lostRate")
	}
	return &r, nil
}

// Junk counts what is neither a result nor an event.
type Junk struct {
	Count int
	con   console.Console
	often rate.Sometimes
}

// NewJunk returns a count of zero.
func NewJunk(con console.Console) *Junk {
	return &Junk{con: con, often: rate.Sometimes{First: 10, Interval: 5 * time.Second}}
}

// Skip describes it without flooding the terminal.
func (j *Junk) Skip(where string, data []byte, err error) {
	j.Count++
	j.often.Do(func() { j.con.Notef("skipped %s (%d so far): %v: %.80q", where, j.Count, err, data) })
}
