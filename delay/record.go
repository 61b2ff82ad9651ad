package delay

import (
	"encoding/binary"
	"errors"
	"math"
	"strings"
	"time"
)

// The record format is defined in lua/common.lua.
const (
	recordFormat = 1
	headerSize   = 20
	maxErrorSize = 1024
)

var errDamaged = errors.New("the job's record in Redis is damaged or missing")

// decodeJob reads a record. If it is damaged, the job has the raw record as its payload.
func decodeJob(id, record string, state State) (job Job, ok bool) {
	b := []byte(record)
	if len(b) >= headerSize && b[0] == recordFormat {
		added, due := uint48(b[1:]), uint48(b[7:])
		payload := headerSize + int(binary.BigEndian.Uint16(b[18:]))
		if payload <= len(b) && added < 1e13 {
			return Job{
				ID:        id,
				Payload:   b[payload:],
				At:        time.UnixMilli(due),
				State:     state,
				Added:     time.UnixMilli(added),
				Attempts:  int(min(binary.BigEndian.Uint32(b[13:]), math.MaxInt32-1)),
				LastError: string(b[headerSize:payload]),
			}, true
		}
	}
	return Job{ID: id, Payload: b, State: state, LastError: errDamaged.Error()}, false
}

func uint48(b []byte) int64 {
	return int64(binary.BigEndian.Uint16(b))<<32 | int64(binary.BigEndian.Uint32(b[2:]))
}

// errorText is what a record keeps of an error.
func errorText(err error) string {
	if err == nil {
		return ""
	}
	text := err.Error()
	if len(text) > maxErrorSize {
		return strings.ToValidUTF8(text[:maxErrorSize], "") + "…"
	}
	return text
}
