package outbox

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// BatchItems is how many items a batch is filled up to. More would hardly compress better.
const BatchItems = 500

// Entry is an element of a list, or a job's payload: one item as it is sent, or a batch.
//
// A batch is a zstd stream. Its first frame is a skippable one with the number of items and the time
// of the oldest, which lua/common.lua reads too. The second has the items, one to a line.
type Entry []byte

const (
	batchMagic  = "P*M\x18\x0c\x00\x00\x00"
	batchHeader = len(batchMagic) + 4 + 8
)

// Only a bad option fails these. One coder each, with a small window, keeps them to about a megabyte.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil,
			zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(128<<10), zstd.WithLowerEncoderMem(true))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(64<<20))
		return d
	})
)

// Pack makes a batch of one or more items that are not damaged.
func Pack(items []Item) Entry {
	size, made := 0, items[0].Made
	for _, item := range items {
		size, made = size+len(item.Body)+1, min(made, item.Made)
	}
	lines := make([]byte, 0, size)
	for _, item := range items {
		lines = append(append(lines, item.Body...), '\n')
	}
	header := append(make([]byte, 0, 512+size/8), batchMagic...)
	header = binary.LittleEndian.AppendUint32(header, uint32(len(items)))
	return encoder().EncodeAll(lines, binary.LittleEndian.AppendUint64(header, uint64(made)))
}

// IsBatch is false for an entry that is one item.
func (e Entry) IsBatch() bool {
	return len(e) >= batchHeader && bytes.HasPrefix(e, []byte(batchMagic[:4]))
}

// Len is how many items the entry says that it holds.
func (e Entry) Len() int {
	if !e.IsBatch() {
		return 1
	}
	return max(int(int32(binary.LittleEndian.Uint32(e[len(batchMagic):]))), 1)
}

// Made is when its oldest item was made, in epoch ms, or 0 if that is not known.
func (e Entry) Made() int64 {
	if !e.IsBatch() {
		return Parse(e).Made
	}
	return int64(binary.LittleEndian.Uint64(e[batchHeader-8:]))
}

// Unpack returns the items of entries. Those of a batch all have its time. A batch that cannot be
// read is one damaged item.
func Unpack(entries ...Entry) (items []Item) {
	for _, e := range entries {
		if !e.IsBatch() {
			items = append(items, Parse(e))
			continue
		}
		lines, err := decoder().DecodeAll(e[batchHeader:], nil)
		if err != nil || len(lines) == 0 {
			items = append(items, damaged(e, fmt.Errorf("damaged record: a batch of %d results cannot be read", e.Len())))
			continue
		}
		made := e.Made()
		for line := range bytes.Lines(lines) {
			items = append(items, parseLine(bytes.TrimSuffix(line, []byte("\n")), made))
		}
	}
	return items
}
