package dedup

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// The parts of a History are mostly signed varints, and end in a CRC-32. docs/redis.md gives the layout.

// ErrDamaged means that a part cannot be read.
var ErrDamaged = errors.New("its checksum or layout is wrong")

// PackSummary returns the summary as it is stored.
func (h *History) PackSummary() []byte {
	b := appendTrend(appendVarints(make([]byte, 0, 320), int64(h.newestID), h.newestStart), h.trend)
	b = binary.AppendVarint(b, h.total)
	for _, span := range h.Spans {
		for _, t := range []telemetry.Total{span.First, span.Last} {
			b = appendVarints(b, t.At, t.Order, t.Lost, t.Received, int64(t.Session))
		}
	}
	return seal(b)
}

// UnpackSummary reads a stored summary. An empty text is a stream with no history.
func UnpackSummary(text string) (History, error) {
	if text == "" {
		return History{}, nil
	}
	u := unseal(text)
	s := u.summary()
	for s.total = u.next(); len(u.rest) > 0; {
		s.Spans = append(s.Spans, telemetry.Span{First: u.total(), Last: u.total()})
	}
	if u.failed {
		return History{}, ErrDamaged
	}
	return History{summary: s}, nil
}

// Load reads the whole stored list, before anything is remembered. It returns the entries that are damaged.
func (h *History) Load(entries []string) (damaged []string) {
	// The bounds are found again, so that a wild timestamp stops counting once it is forgotten.
	h.newestID, h.newestStart = 0, 0
	for _, entry := range entries {
		if w, ok := unpackEntry(entry); ok {
			h.add(w)
		} else {
			damaged = append(damaged, entry)
		}
	}
	h.dropped = slices.Clone(damaged)
	return damaged
}

// Changes returns the entries to remove from the stored list, and those to add at its end.
func (h *History) Changes() (dropped, added []string) {
	for i := range h.windows {
		if w := &h.windows[i]; w.entry == "" {
			added = append(added, string(w.pack()))
		}
	}
	return h.dropped, added
}

const totalSize = 8

// pack writes each id as the change in the step between ids: one byte for a steady stream.
// Equal readings, such as a healthy camera's, are written once.
func (w *reported) pack() []byte {
	first := w.samples[0]
	b := binary.BigEndian.AppendUint64(make([]byte, 0, 48+4*len(w.samples)), uint64(w.total))
	b = appendVarints(b, w.Start, w.Length, int64(len(w.samples)), int64(first.ID)-w.Start)
	var step int64
	readings := w.samples[:1]
	for i, s := range w.samples[1:] {
		next := int64(s.ID - w.samples[i].ID)
		if b, step = binary.AppendVarint(b, next-step), next; s.Reading != first.Reading {
			readings = w.samples
		}
	}
	for _, s := range readings {
		b = binary.BigEndian.AppendUint16(b, s.Reading)
	}
	return seal(b)
}

func unpackEntry(entry string) (w reported, ok bool) {
	u := unseal(entry)
	if len(u.rest) < totalSize {
		return w, false
	}
	w.entry, w.total, u.rest = entry, int64(binary.BigEndian.Uint64(u.rest)), u.rest[totalSize:]
	w.Bounds = telemetry.Bounds{Start: u.next(), Length: u.next()}
	w.samples = u.ids(w.Start, new(int64))
	if u.failed || len(u.rest) != 2 && len(u.rest) != 2*len(w.samples) {
		return w, false
	}
	for i := range w.samples {
		w.samples[i].Reading = binary.BigEndian.Uint16(u.rest[2*i%len(u.rest):])
	}
	return w, true
}

func appendVarints(b []byte, values ...int64) []byte {
	for _, value := range values {
		b = binary.AppendVarint(b, value)
	}
	return b
}

func seal(b []byte) []byte { return binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b)) }

// unpacker reads varints. After a failure it yields zeros.
type unpacker struct {
	rest   []byte
	failed bool
}

func unseal(text string) *unpacker {
	b := []byte(text)
	end := len(b) - crc32.Size
	if end < 0 || crc32.ChecksumIEEE(b[:end]) != binary.BigEndian.Uint32(b[end:]) {
		return &unpacker{failed: true}
	}
	return &unpacker{rest: b[:end]}
}

func (u *unpacker) next() int64 {
	value, size := binary.Varint(u.rest)
	if size <= 0 {
		*u = unpacker{failed: true}
		return 0
	}
	u.rest = u.rest[size:]
	return value
}

// count reads how many values follow.
func (u *unpacker) count() int {
	n := u.next()
	if n < 0 || n > int64(len(u.rest)) {
		*u = unpacker{failed: true}
		return 0
	}
	return int(n)
}

func (u *unpacker) total() telemetry.Total {
	return telemetry.Total{At: u.next(), Order: u.next(), Packets: telemetry.Packets{Lost: u.next(), Received: u.next()}, Session: uint32(u.next())}
}

// summary reads one as far as its trend.
func (u *unpacker) summary() summary {
	return summary{newestID: telemetry.SampleID(u.next()), newestStart: u.next(), trend: u.trend()}
}

// ids reads the one or more ids of a window, and keeps step up to date.
func (u *unpacker) ids(start int64, step *int64) []Counted {
	samples := make([]Counted, u.count())
	if len(samples) == 0 {
		*u = unpacker{failed: true}
		return nil
	}
	samples[0].ID = telemetry.SampleID(start + u.next())
	for i := 1; i < len(samples); i++ {
		*step += u.next()
		samples[i].ID = samples[i-1].ID + telemetry.SampleID(*step)
	}
	return samples
}
