package dedup

import (
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// The parts of a History are signed varints followed by a CRC-32. docs/redis.md gives the layout.

var errUnpack = errors.New("its checksum or layout is wrong")

// PackHead returns the head as it is stored.
func (h *History) PackHead() []byte {
	b := appendVarints(make([]byte, 0, 128+h.headWeight()), int64(h.archiveNewestID), h.archiveNewestStart, h.trendEnd, int64(len(h.trend)))
	for _, mean := range h.trend {
		b = binary.AppendVarint(b, int64(mean))
	}
	return seal(packWindows(b, h.head))
}

// PackArchive returns the archive as it is stored, or nil if it has not changed.
func (h *History) PackArchive() []byte {
	if !h.archiveChanged {
		return nil
	}
	return seal(packWindows(nil, h.archive))
}

// Trend reads from a stored head the latest windows' means, oldest first, and the end of the last
// of them. A damaged head has none.
func Trend(head string) (means []float32, end int64) {
	h := unseal(head).prefix()
	means = make([]float32, len(h.trend))
	for i, hundredths := range h.trend {
		means[i] = float32(hundredths) / 100
	}
	return means, h.trendEnd
}

// UnpackHead reads a stored head. An empty text is a stream with no history.
func UnpackHead(text string) (History, error) {
	if text == "" {
		return History{}, nil
	}
	u := unseal(text)
	h := u.prefix()
	if h.head = u.windows(); u.failed {
		return History{}, errUnpack
	}
	return h, nil
}

// UnpackArchive adds a stored archive. A damaged one is replaced by an empty one.
func (h *History) UnpackArchive(text string) error {
	h.archiveLoaded = true
	if text == "" {
		return nil
	}
	u := unseal(text)
	if h.archive = u.windows(); u.failed {
		h.archive, h.archiveChanged = nil, true
		return errUnpack
	}
	return nil
}

// packWindows writes each id as the change in the step between ids: one byte for a steady stream.
func packWindows(b []byte, windows []reported) []byte {
	var previous telemetry.Bounds
	var step int64
	for _, w := range windows {
		b = appendVarints(b, w.Start-previous.Start-previous.Length, w.Length-previous.Length,
			int64(len(w.ids)), int64(w.ids[0])-w.Start)
		for i := 1; i < len(w.ids); i++ {
			next := int64(w.ids[i] - w.ids[i-1])
			b, step = binary.AppendVarint(b, next-step), next
		}
		previous = w.Bounds
	}
	return b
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

// prefix reads what a head holds before its windows.
func (u *unpacker) prefix() History {
	h := History{archiveNewestID: telemetry.SampleID(u.next()), archiveNewestStart: u.next(), trendEnd: u.next()}
	h.trend = make([]uint16, u.count())
	for i := range h.trend {
		h.trend[i] = uint16(u.next())
	}
	return h
}

func (u *unpacker) windows() (windows []reported) {
	var previous telemetry.Bounds
	var step int64
	for len(u.rest) > 0 {
		w := reported{Bounds: telemetry.Bounds{Start: previous.Start + previous.Length + u.next(), Length: previous.Length + u.next()}}
		if w.ids = make([]telemetry.SampleID, u.count()); len(w.ids) == 0 {
			u.failed = true
			return nil
		}
		w.ids[0] = telemetry.SampleID(w.Start + u.next())
		for i := 1; i < len(w.ids); i++ {
			step += u.next()
			w.ids[i] = w.ids[i-1] + telemetry.SampleID(step)
		}
		windows, previous = append(windows, w), w.Bounds
	}
	return windows
}
