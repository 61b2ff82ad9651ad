package probe

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"net"
	"time"

	"github.com/bluenviron/gortsplib/v5/pkg/base"
	"github.com/bluenviron/gortsplib/v5/pkg/conn"
)

const (
	tcpBuffer = 32 << 10
	// frameHeader is a mark, a channel and a length. RFC 2326, 10.12.
	frameHeader = 4
	// tcpPause lets the rest of a picture gather. It is short, since a packet is timed by when it is read.
	tcpPause = 5 * time.Millisecond
)

// interleaved counts the packets on a session's connection, and hands gortsplib only its requests and
// answers. That would copy each packet, which costs more than all else.
type interleaved struct {
	net.Conn
	session *session
	in      *bufio.Reader
	// pending is the rest of a message for gortsplib.
	pending bytes.Buffer
	// read is when the socket last was, and trickles is set if that brought no more than a packet or two.
	read     time.Duration
	trickles bool
}

func newInterleaved(socket net.Conn, s *session) *interleaved {
	c := &interleaved{Conn: socket, session: s}
	c.in = bufio.NewReaderSize(readerFunc(c.readSocket), tcpBuffer)
	return c
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(b []byte) (int, error) { return f(b) }

func (c *interleaved) readSocket(b []byte) (int, error) {
	if c.trickles {
		time.Sleep(tcpPause)
	}
	n, err := c.Conn.Read(b)
	// TLS hands over one record at a time, however many wait.
	_, isPlain := c.Conn.(*net.TCPConn)
	c.read, c.trickles = time.Since(c.session.began), isPlain && n < 3000
	return n, err
}

// Read is called by gortsplib, from one goroutine.
func (c *interleaved) Read(b []byte) (int, error) {
	for c.pending.Len() == 0 {
		start, err := c.in.Peek(frameHeader)
		if err != nil {
			return 0, err
		}
		if start[0] == base.InterleavedFrameMagicByte {
			err = c.skipFrame(int(start[1]), int(binary.BigEndian.Uint16(start[2:])))
		} else {
			err = c.readMessage()
		}
		if err != nil {
			return 0, err
		}
	}
	return c.pending.Read(b)
}

func (c *interleaved) skipFrame(channel, size int) error {
	start, err := c.in.Peek(frameHeader + min(size, rtpHeader))
	if err == nil {
		c.count(channel, start[frameHeader:], size)
		_, err = c.in.Discard(frameHeader + size)
	}
	return err
}

func (c *interleaved) count(channel int, start []byte, size int) {
	if p, isRTP := parsePacket(start, size); isRTP && int32(channel) == c.session.channel.Load() {
		p.arrived = c.read
		c.session.meter.add(p)
	}
}

// readMessage passes over whatever is neither a message nor a frame.
func (c *interleaved) readMessage() error {
	read, err := conn.NewConn(c.in, nil).Read()
	switch read := read.(type) {
	case *base.InterleavedFrame:
		c.count(read.Channel, read.Payload, len(read.Payload))
	case interface{ Marshal() ([]byte, error) }:
		if err == nil {
			var text []byte
			text, err = read.Marshal()
			c.pending.Write(text)
		}
	}
	return err
}
