package centre

import (
	"encoding/json"
	"errors"
	"math"
	"unicode/utf8"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// record is a result or, if it has a Type, an event. One type reads both, because a saved file mixes them.
type record struct {
	telemetry.Result
	Type     telemetry.EventType `json:"type"`
	Time     int64               `json:"time"`
	LastSeen int64               `json:"lastSeen"`
	telemetry.Heartbeat
}

func (r *record) isEvent() bool { return r.Type != "" }

// maxTime, in epoch ms, is in the year 2106. Up to there a time in seconds fits 32 bits.
const maxTime = math.MaxUint32 * 1000

func parseRecord(data []byte) (*record, error) {
	if !utf8.Valid(data) {
		return nil, errors.New("not UTF-8")
	}
	var r record
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, err
	}
	namesStream := r.DeviceNum != "" && r.ChannelNum != ""
	switch {
	case r.ID == "":
		return nil, errors.New("it has no id")
	case r.isEvent():
		if r.Time <= 0 || r.Time > maxTime || !namesStream && (r.Type == telemetry.EventSilent || r.Type == telemetry.EventResumed) {
			return nil, errors.New("an event without its time or stream")
		}
	case !namesStream, r.WindowStart < 0, r.WindowEnd <= r.WindowStart, r.WindowEnd > maxTime:
		return nil, errors.New("a result without its stream or window")
	case r.SampleCount <= 0, r.DegradedCount < 0, r.DegradedCount > r.SampleCount, r.LostRate < 0, r.LostRate > 100:
		return nil, errors.New("a result with an impossible count or lostRate")
	}
	return &r, nil
}
