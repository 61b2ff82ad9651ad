// Package camera is an RTSP camera whose loss follows a script, and that knows the true count. Its video is a grey square and filler.
package camera

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/rand/v2"
	"time"
)

// Script is a stream and what the network does to it. The zero value is 400 packets a second, at 25 frames, with no loss.
type Script struct {
	FPS, PacketsAFrame int
	// PacketSize is 1,200 bytes if it is 0.
	PacketSize int
	// Loss, Reorder and Duplicate are shares of the packets. Losses come in runs of Burst packets on average.
	Loss, Reorder, Duplicate float64
	Burst                    int
	// RestartEvery makes the sender begin again with other numbers. Every other time it keeps its SSRC, and every fourth its clock too.
	RestartEvery time.Duration
	// Nothing arrives for GapFor, from GapAt on.
	GapAt, GapFor time.Duration
	// Frames ends the video after so many, unless it is 0.
	Frames int
	Seed   uint64
}

// Count is what a receiver could know at best. It cannot know of packets that are lost just before or after a restart,
// so the script loses none there.
type Count struct{ Lost, Received int64 }

// Percent is the loss.
func (c Count) Percent() float64 { return 100 * float64(c.Lost) / float64(c.Lost+c.Received) }

// Sender makes a script's packets.
type Sender struct {
	Script
	Count
	random *rand.Rand

	frame, restarts int
	sequence        uint16
	timestamp, ssrc uint32
	inBurst         bool
	// overtaken is a packet that arrives after the next few.
	overtaken []byte
	behind    int
}

// NewSender begins shortly before both its numbers and its clock wrap.
func NewSender(s Script) *Sender {
	s.FPS, s.PacketsAFrame, s.PacketSize = cmp.Or(s.FPS, 25), cmp.Or(s.PacketsAFrame, 16), cmp.Or(s.PacketSize, 1200)
	random := rand.New(rand.NewPCG(s.Seed, 1))
	return &Sender{Script: s, random: random, sequence: 65000, timestamp: 1<<32 - 200_000, ssrc: random.Uint32()}
}

// Interval is the time between frames.
func (s *Sender) Interval() time.Duration { return time.Second / time.Duration(s.FPS) }

// Done reports whether the video has ended.
func (s *Sender) Done() bool { return s.Frames > 0 && s.frame >= s.Frames }

// Frame gives arrive the next frame's packets as the network delivers them. It may not keep one.
func (s *Sender) Frame(arrive func(packet []byte)) {
	at, period := time.Duration(s.frame)*s.Interval(), int(s.RestartEvery/s.Interval())
	first, last := s.frame == 0, s.frame == s.Frames-1
	if period > 0 {
		if s.frame > 0 && s.frame%period == 0 {
			s.restart()
		}
		first, last = s.frame%period == 0, last || (s.frame+1)%period == 0
	}
	packet := bytes.Repeat([]byte{0xff}, s.PacketSize)
	for i := range s.PacketsAFrame {
		s.write(packet, i)
		edge := first && i == 0 || last && i == s.PacketsAFrame-1
		if s.loses() && !edge || at >= s.GapAt && at < s.GapAt+s.GapFor {
			s.Lost++
			continue
		}
		s.Received++
		if !edge && s.overtaken == nil && s.random.Float64() < s.Reorder {
			s.overtaken, s.behind = append([]byte(nil), packet...), 1+s.random.IntN(5)
			continue
		}
		if arrive(packet); s.random.Float64() < s.Duplicate {
			arrive(packet)
		}
		if s.behind--; s.overtaken != nil && (s.behind <= 0 || edge) {
			arrive(s.overtaken)
			s.overtaken = nil
		}
	}
	s.frame, s.timestamp = s.frame+1, s.timestamp+uint32(90_000/s.FPS)
}

// greyPicture is a key frame of 16 by 16 pixels, which a player needs to learn the size.
const greyPicture = "\x88\x84\x0a\xf2\x62\x80\x01\x7c"

// write makes a fragment of an H.264 picture (RFC 6184, 5.8).
func (s *Sender) write(packet []byte, i int) {
	const payloadType, fragment, slice, marker, start, end = 96, 0x7c, 5, 0x80, 0x80, 0x40
	packet[0], packet[1], packet[12], packet[13] = 2<<6, payloadType, fragment, slice
	if i == 0 {
		packet[13] |= start
		copy(packet[14:], greyPicture)
	}
	if i == s.PacketsAFrame-1 {
		packet[1], packet[13] = packet[1]|marker, packet[13]|end
	}
	binary.BigEndian.PutUint16(packet[2:], s.sequence)
	binary.BigEndian.PutUint32(packet[4:], s.timestamp)
	binary.BigEndian.PutUint32(packet[8:], s.ssrc)
	s.sequence++
}

// loses follows Gilbert's model of two states.
func (s *Sender) loses() bool {
	switch chance := s.random.Float64(); {
	case s.Burst <= 1:
		return chance < s.Loss
	case s.inBurst:
		s.inBurst = chance >= 1/float64(s.Burst)
	default:
		s.inBurst = chance < s.Loss/(1-s.Loss)/float64(s.Burst)
	}
	return s.inBurst
}

func (s *Sender) restart() {
	if s.restarts++; s.restarts%2 == 1 {
		s.ssrc = s.random.Uint32()
	}
	if s.restarts%4 != 0 {
		s.timestamp = s.random.Uint32()
	}
	// With the same SSRC and clock, a short step cannot be told from loss.
	s.sequence += uint16(5000 + s.random.IntN(55_000))
}
