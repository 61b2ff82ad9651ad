package ingest

import (
	"bufio"
	"encoding/binary"
	"errors"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/streamgauge/streamgauge/ingest/decode"
)

// maxPacketSize is the most that is read into memory for one packet. It leaves room for a message
// that is too large to be acknowledged as a reject, so that its sender stops resending it.
const maxPacketSize = 2 * decode.MaxMessageSize

var errPacketLength = errors.New("malformed packet length")

// framer follows the packet boundaries in an MQTT byte stream. Both libraries allocate whatever a
// packet's header announces, so the size has to be judged before they see it. A packet larger than
// maxPacketSize is cut down to that, which still leaves its payload too large for the decoder.
type framer struct {
	in *bufio.Reader
	// screen, if set, is given each packet's first byte and size. It may refuse the packet, or take
	// it by reading its body from in, and then the library never sees it.
	screen func(first byte, size int) (taken bool, err error)

	space  [1 + binary.MaxVarintLen32]byte
	header []byte // what is left to pass on of the present packet's fixed header
	body   int    // bytes left to pass on after that
	excess int    // bytes to drop after those
}

// Read never reads past the end of a packet.
func (f *framer) Read(p []byte) (int, error) {
	for len(f.header) == 0 && f.body == 0 {
		if err := f.next(); err != nil {
			return 0, err
		}
	}
	if len(f.header) > 0 {
		n := copy(p, f.header)
		f.header = f.header[n:]
		return n, nil
	}
	n, err := f.in.Read(p[:min(len(p), f.body)])
	f.body -= n
	return n, err
}

func (f *framer) next() error {
	if _, err := f.in.Discard(f.excess); err != nil {
		return err
	}
	f.excess = 0
	first, err := f.in.ReadByte()
	if err != nil {
		return err
	}
	// MQTT's Remaining Length is a varint of at most four bytes.
	length, err := binary.ReadUvarint(f.in)
	if err != nil {
		return err
	}
	if length >= 1<<28 {
		return errPacketLength
	}
	size := int(length)
	if f.screen != nil {
		if taken, err := f.screen(first, size); taken || err != nil {
			return err
		}
	}
	if first>>4 == packets.Suback {
		f.mendSuback(size)
	}
	f.body = min(size, maxPacketSize)
	f.excess = size - f.body
	f.header = binary.AppendUvarint(append(f.space[:0], first), uint64(f.body))
	return nil
}

// mendSuback turns an MQTT 5 reason into the one failure code of 3.1.1 [MQTT-3.9.3-2]. mochi sends
// 0x91 while a backlog holds the SUBSCRIBE's packet id. paho would hang up before that backlog
// was acknowledged, and so meet it again on every connection.
func (f *framer) mendSuback(size int) {
	const oneFilter, failure = 3, 0x80
	if size != oneFilter {
		return
	}
	if body, err := f.in.Peek(size); err == nil {
		body[2] = min(body[2], failure)
	}
}
