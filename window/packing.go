package window

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// The keys of a memory are signed varints followed by a CRC-32. docs/redis.md gives the layout.

var errUnpack = errors.New("its checksum or layout is wrong")

func (m *memory) packRecent() []byte {
	b := appendVarints(make([]byte, 0, 128+m.recentWeight()), int64(m.pastNewestID), m.pastNewestStart, m.trendEnd, int64(len(m.trend)))
	for _, mean := range m.trend {
		b = binary.AppendVarint(b, int64(mean))
	}
	return seal(packWindows(b, m.recent))
}

func (m *memory) packPast() []byte { return seal(packWindows(nil, m.past)) }

// unpackRecent reads a recent key. An empty text is a stream with no memory.
func unpackRecent(text string) (memory, error) {
	if text == "" {
		return memory{}, nil
	}
	u := unseal(text)
	m := u.head()
	if m.recent = u.windows(); u.failed {
		return memory{}, errUnpack
	}
	return m, nil
}

func (m *memory) unpackPast(text string) error {
	m.pastLoaded = true
	if text == "" {
		return nil
	}
	u := unseal(text)
	if m.past = u.windows(); u.failed {
		m.past, m.pastChanged = nil, true
		return errUnpack
	}
	return nil
}

// packWindows writes each id as the change in the step between ids: one byte for a steady stream.
func packWindows(b []byte, windows []reported) []byte {
	var previous bounds
	var step int64
	for _, w := range windows {
		b = appendVarints(b, w.start-previous.start-previous.length, w.length-previous.length,
			int64(len(w.ids)), int64(w.ids[0])-w.start)
		for i := 1; i < len(w.ids); i++ {
			next := int64(w.ids[i] - w.ids[i-1])
			b, step = binary.AppendVarint(b, next-step), next
		}
		previous = w.bounds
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

// head reads what a recent key holds before its windows.
func (u *unpacker) head() memory {
	m := memory{pastNewestID: sampleID(u.next()), pastNewestStart: u.next(), trendEnd: u.next()}
	m.trend = make([]uint16, u.count())
	for i := range m.trend {
		m.trend[i] = uint16(u.next())
	}
	return m
}

func (u *unpacker) windows() (windows []reported) {
	var previous bounds
	var step int64
	for len(u.rest) > 0 {
		w := reported{bounds: bounds{previous.start + previous.length + u.next(), previous.length + u.next()}}
		if w.ids = make([]sampleID, u.count()); len(w.ids) == 0 {
			u.failed = true
			return nil
		}
		w.ids[0] = sampleID(w.start + u.next())
		for i := 1; i < len(w.ids); i++ {
			step += u.next()
			w.ids[i] = w.ids[i-1] + sampleID(step)
		}
		windows, previous = append(windows, w), w.bounds
	}
	return windows
}
