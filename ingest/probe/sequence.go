package probe

import (
	"encoding/binary"
	"time"
)

// packet is what the meter needs of one. Times are since the session began.
type packet struct {
	sequence        uint16
	timestamp, ssrc uint32
	// size is its payload's.
	size    int
	arrived time.Duration
	// overflowed is how many packets before it our own socket had no room for.
	overflowed int
}

const rtpHeader = 12

// parsePacket is given the start of one, and its whole size.
func parsePacket(b []byte, size int) (p packet, isRTP bool) {
	// RTCP may share the port. RFC 5761, 4.
	if size < rtpHeader || b[0]>>6 != 2 || b[1] >= 192 && b[1] <= 223 {
		return p, false
	}
	return packet{sequence: binary.BigEndian.Uint16(b[2:]), timestamp: binary.BigEndian.Uint32(b[4:]), ssrc: binary.BigEndian.Uint32(b[8:]), size: size - rtpHeader}, true
}

const (
	// misorder is how many packets back a number is still remembered.
	misorder = 4096
	// slack is how far RTP time and arrival may disagree over a gap that is loss.
	slack = 2 * time.Second
	// reordering is how far an earlier packet's RTP time may be ahead, as with B-frames.
	reordering = 500 * time.Millisecond
)

// sequence follows one sender's numbering, after RFC 3550 A.1. That rule takes any gap of 3,000 for a restart.
// Here a gap is loss if time has passed for it, in RTP time and on arrival, at the rate that the sender has shown.
type sequence struct {
	// newest has the highest number so far.
	newest packet
	// missing holds, by number, the mark of the second in which a packet was counted as lost, or 0.
	missing [misorder]uint16
	// probation fitted nothing. If the next such packet follows it, the sender has restarted there.
	probation *packet
	// origin is the earliest that RTP time 0 would have arrived, and elapsed is the RTP time of newest.
	origin, elapsed time.Duration
}

type verdict int

const (
	next verdict = iota
	earlier
	restarted
	stray
)

// judge is given the packets a second that the sender can reach, and the RTP time since newest.
func (s *sequence) judge(p packet, rate float64, advance time.Duration) verdict {
	gap, back := p.sequence-s.newest.sequence-1, s.newest.sequence-p.sequence
	waited := p.arrived - s.newest.arrived
	// A packet that was held up is followed sooner than its RTP time says.
	held := max(s.newest.arrived-s.origin-s.elapsed, 0)
	inTime := advance >= -reordering && advance <= waited+held+slack
	switch {
	case gap == 0:
		return next
	case back < misorder && advance <= reordering && advance > -10*time.Second:
		return earlier
	// A key frame is hundreds of packets at once.
	case inTime && float64(int(gap)-p.overflowed) <= 300+3*rate*(max(advance, 0)+time.Second/2).Seconds():
		return next
	case s.probation != nil && (p.sequence-s.probation.sequence+64) < 512 && p.sequence != s.probation.sequence:
		return restarted
	}
	return stray
}

// begin makes p the first packet.
func (s *sequence) begin(p packet) { *s = sequence{newest: p, origin: p.arrived} }

// advance makes p the newest, and returns how far it is behind its RTP time.
func (s *sequence) advance(p packet, by time.Duration) (late time.Duration) {
	// The camera's clock may run slower than ours, by far less than this.
	s.origin += (p.arrived - s.newest.arrived) / 1000
	s.newest, s.probation, s.elapsed, s.missing[p.sequence%misorder] = p, nil, s.elapsed+by, 0
	if by < -slack || p.arrived-s.elapsed < s.origin {
		s.origin = p.arrived - s.elapsed
	}
	return p.arrived - s.elapsed - s.origin
}
