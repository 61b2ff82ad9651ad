// Package mqttwire is what the broker and the subscriber do beneath their MQTT libraries.
package mqttwire

import (
	"bufio"
	"encoding/binary"
	"errors"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/streamgauge/streamgauge/ingest"
)

var errPacketLength = errors.New("malformed packet length")

// Framer follows the packet boundaries in an MQTT byte stream. Both libraries allocate whatever a
// packet's header announces, so the size has to be judged before they see it. They are never given one
// larger than ingest.MaxSize.
type Framer struct {
	In *bufio.Reader
	// Intercept, if set, is given each packet's first byte and size. It may refuse the packet, or take
	// it by reading its body from In, and then the library never sees it.
	Intercept func(first byte, size int) (taken bool, err error)

	space  [1 + binary.MaxVarintLen32]byte
	header []byte // what is left to pass on of the present packet's fixed header
	body   int    // bytes left to pass on after that
}

// Await returns when there is something to Read: a packet that Intercept has not taken.
func (f *Framer) Await() error {
	for len(f.header) == 0 && f.body == 0 {
		if err := f.next(); err != nil {
			return err
		}
	}
	return nil
}

// Read never reads past the end of a packet.
func (f *Framer) Read(p []byte) (int, error) {
	if err := f.Await(); err != nil {
		return 0, err
	}
	if len(f.header) > 0 {
		n := copy(p, f.header)
		f.header = f.header[n:]
		return n, nil
	}
	n, err := f.In.Read(p[:min(len(p), f.body)])
	f.body -= n
	return n, err
}

func (f *Framer) next() error {
	first, err := f.In.ReadByte()
	if err != nil {
		return err
	}
	// MQTT's Remaining Length is a varint of at most four bytes.
	length, err := binary.ReadUvarint(f.In)
	if err != nil {
		return err
	}
	if length >= 1<<28 {
		return errPacketLength
	}
	size := int(length)
	if f.Intercept != nil {
		if taken, err := f.Intercept(first, size); taken || err != nil {
			return err
		}
	}
	if size > ingest.MaxSize {
		return errPacketLength
	}
	if first>>4 == packets.Suback {
		f.fixSuback(size)
	}
	f.body = size
	f.header = binary.AppendUvarint(append(f.space[:0], first), uint64(f.body))
	return nil
}

// fixSuback turns an MQTT 5 reason into the one failure code of 3.1.1 [MQTT-3.9.3-2]. mochi sends
// 0x91 while a backlog holds the SUBSCRIBE's packet id. paho would hang up before that backlog
// was acknowledged, and so meet it again on every connection.
func (f *Framer) fixSuback(size int) {
	const oneFilter, failure = 3, 0x80
	if size != oneFilter {
		return
	}
	if body, err := f.In.Peek(size); err == nil {
		body[2] = min(body[2], failure)
	}
}
