package probe

import (
	"net"
	"time"

	"golang.org/x/net/ipv4"
)

const (
	// readBuffer is asked of the kernel, which may grant less.
	readBuffer = 4 << 20
	readBatch  = 64
	// readPause lets packets gather, since a wake-up costs more than all that is done with one. It is halved whenever they overflow the buffer.
	readPause = 100 * time.Millisecond
)

// rtpSocket counts packets before gortsplib sees them. That would hold them back for up to 64 more after each
// loss, drop those over 1,472 bytes, and copy each. It gets only a bare header a second, so that it
// sends its receiver reports. These tell of no loss, and so make no camera lower its quality.
type rtpSocket struct {
	*net.UDPConn
	batches *ipv4.PacketConn
	session *session

	messages []ipv4.Message
	packets  []packet
	pause    time.Duration
	// overflowed is the kernel's count of packets that it had no room for.
	overflowed uint32
	// header is the first packet's, which was last handed on at passed.
	header []byte
	passed time.Duration
}

func newRTPSocket(conn *net.UDPConn, s *session) (*rtpSocket, error) {
	r := &rtpSocket{UDPConn: conn, batches: ipv4.NewPacketConn(conn), session: s, pause: readPause}
	r.messages = make([]ipv4.Message, readBatch)
	for i := range r.messages {
		r.messages[i] = ipv4.Message{Buffers: [][]byte{make([]byte, readBytes)}, OOB: make([]byte, controlBytes)}
	}
	return r, prepareSocket(conn)
}

// ReadFrom is called by gortsplib, from one goroutine.
func (r *rtpSocket) ReadFrom(buffer []byte) (int, net.Addr, error) {
	for {
		n, err := r.batches.ReadBatch(r.messages, readFlags)
		if err != nil {
			return 0, nil, err
		}
		now := time.Now()
		from := r.count(r.messages[:n], now)
		if elapsed := now.Sub(r.session.began); from != nil && (r.passed == 0 || elapsed-r.passed >= time.Second) {
			r.passed = elapsed
			return copy(buffer, r.header), from, nil
		}
		if n < readBatch && batchesReads {
			time.Sleep(r.pause)
		}
	}
}

// count returns the sender, or nil if none of the messages was RTP from the camera.
func (r *rtpSocket) count(messages []ipv4.Message, now time.Time) (from net.Addr) {
	r.packets = r.packets[:0]
	source := r.session.source.Load()
	for i := range messages {
		m := &messages[i]
		b, sender := m.Buffers[0], m.Addr.(*net.UDPAddr)
		p, isRTP := parsePacket(b, m.N)
		if !isRTP || !sender.IP.Equal(*source) {
			continue
		}
		if from = sender; r.header == nil {
			r.header = append([]byte{2 << 6}, b[1:rtpHeader]...)
		}
		arrived, overflowed := parseControl(m.OOB[:m.NN], now)
		// The kernel's time is the wall clock's, which may be set meanwhile.
		p.arrived = now.Sub(r.session.began) - min(max(now.Sub(arrived), 0), heldUp)
		if p.overflowed, r.overflowed = int(overflowed-r.overflowed), overflowed; p.overflowed > 0 {
			r.pause = max(r.pause/2, time.Millisecond)
		}
		r.packets = append(r.packets, p)
	}
	r.session.meter.add(r.packets...)
	return from
}
