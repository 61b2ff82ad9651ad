package telemetry

import (
	"errors"
	"math"
	"unicode/utf8"
)

// Record is a result or, if it has a Type, an event. One type reads both, because a saved file mixes them.
type Record struct {
	Result
	Type     EventType `json:"type"`
	Time     int64     `json:"time"`
	LastSeen int64     `json:"lastSeen"`
	Name     string    `json:"name"`
	Heartbeat
}

// IsEvent is false for a result.
func (r *Record) IsEvent() bool { return r.Type != "" }

// maxTime, in epoch ms, is in the year 2106. Up to there a time in seconds fits 32 bits.
const maxTime = math.MaxUint32 * 1000

// ParseRecord refuses what is neither.
func ParseRecord(data []byte) (*Record, error) {
	if !utf8.Valid(data) {
		return nil, errors.New("not UTF-8")
	}
	// A lostRate that is null or missing stays out of range, and is not taken for no loss.
	r := Record{Result: Result{LostRate: -1}}
	if err := unmarshalRecord(data, &r); err != nil {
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
	case r.SampleCount <= 0, r.DegradedCount < 0, r.DegradedCount > r.SampleCount, r.SevereCount < 0, r.SevereCount > r.SampleCount,
		r.LostRate < 0, r.LostRate > 100:
		return nil, errors.New("a result with a missing or impossible count or lostRate")
	}
	return &r, nil
}
