package probe

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

const (
	// settle is how long a second waits for packets that were overtaken.
	settle = 500 * time.Millisecond
	// tooLate is how far behind its RTP time a packet over TCP counts as lost.
	tooLate = 2 * time.Second
	// longestPause is how long a second without packets waits for the next, which tells loss from a sender's pause.
	longestPause = 8 * time.Second
	// mostSenders are followed at once. A restart often brings a new SSRC, while the old one's packets still come.
	mostSenders = 4
	// usualRate stands in for a sender's packets a second, until it has shown more.
	usualRate = 100
)

// second is what happened in one.
type second struct {
	telemetry.Packets
	bytes, frames int
	jitter        time.Duration
	// stalled is set if packets were held up throughout.
	stalled bool
}

// meter turns one session's packets into a sample a second. It does no I/O, and is given its time.
type meter struct {
	// reliable is set over TCP, where trouble on the network shows only as lateness.
	reliable bool

	mu sync.Mutex
	// clockRate is 0 until the video is set up. A packet before that is none of it.
	clockRate int
	senders   []*sequence
	// seconds are those not yet reported. The first of them is number first, counted from origin.
	seconds []second
	first   int
	origin  time.Duration
	// owed are lost packets of seconds that have been reported without them.
	owed   int64
	rate   float64
	jitter time.Duration
	// heard is when the latest packet came, and prompt when the latest did that was not too late.
	heard, prompt time.Duration
}

func (m *meter) numberAt(t time.Duration) int { return int((t - m.origin) / time.Second) }

// at returns a second, or the oldest that has not been reported.
func (m *meter) at(number int) *second {
	i := max(number-m.first, 0)
	for len(m.seconds) <= i {
		m.seconds = append(m.seconds, second{})
	}
	return &m.seconds[i]
}

func mark(number int) uint16 { return uint16(number%math.MaxUint16) + 1 }

func (m *meter) expect(clockRate int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.clockRate = clockRate
}

func (m *meter) add(packets ...packet) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.clockRate == 0 {
		return
	}
	for _, p := range packets {
		if m.senders == nil {
			m.origin, m.heard, m.prompt = p.arrived, p.arrived, p.arrived
		}
		p.arrived = max(p.arrived, m.heard)
		m.take(p)
		m.heard = p.arrived
	}
}

func (m *meter) take(p packet) {
	i := slices.IndexFunc(m.senders, func(s *sequence) bool { return s.newest.ssrc == p.ssrc })
	if i < 0 {
		s := new(sequence)
		if len(m.senders) == mostSenders {
			s, m.senders = m.senders[0], m.senders[1:]
		}
		m.senders = append(m.senders, s)
		m.begin(s, p)
		return
	}
	s := m.senders[i]
	advance := time.Duration(int32(p.timestamp-s.newest.timestamp)) * time.Second / time.Duration(m.clockRate)
	switch s.judge(p, max(m.rate, usualRate), advance) {
	case next:
		m.follow(s, p, advance)
	case earlier:
		m.recover(s, p)
	case restarted:
		m.begin(s, *s.probation)
		m.take(p)
	case stray:
		s.probation = new(p)
	}
}

func (m *meter) begin(s *sequence, p packet) {
	s.begin(p)
	m.receive(p).frames++
}

func (m *meter) receive(p packet) *second {
	now := m.at(m.numberAt(p.arrived))
	now.Received, now.bytes, now.jitter, m.prompt = now.Received+1, now.bytes+p.size, m.jitter, p.arrived
	return now
}

// follow counts a packet that is ahead of the newest, and spreads those that it has skipped over the time since.
func (m *meter) follow(s *sequence, p packet, advance time.Duration) {
	last, skipped := s.newest, int(p.sequence-s.newest.sequence-1)
	waited := p.arrived - last.arrived
	for i := 1; i <= skipped; i++ {
		number, missing := m.numberAt(last.arrived+waited*time.Duration(i)/time.Duration(skipped+1)), uint16(0)
		switch {
		case i <= p.overflowed: // They did arrive.
			m.at(number).Received++
		case number < m.first:
			m.owed++
		default:
			m.at(number).Lost++
			missing = mark(number)
		}
		s.missing[(last.sequence+uint16(i))%misorder] = missing
	}
	if change := (waited - advance).Abs(); advance.Abs() < longestPause {
		m.jitter += (change - m.jitter) / 16 // RFC 3550 A.8
	}
	if late := s.advance(p, advance); !m.reliable || late <= tooLate {
		if now := m.receive(p); p.timestamp != last.timestamp {
			now.frames++
		}
		return
	}
	for number := max(m.numberAt(last.arrived)+1, m.first); number < m.numberAt(p.arrived); number++ {
		m.at(number).stalled = true
	}
	m.at(m.numberAt(p.arrived)).Lost++
}

// recover takes back the loss of a packet that was only overtaken. Any other is a duplicate, or too late to matter.
func (m *meter) recover(s *sequence, p packet) {
	missing := &s.missing[p.sequence%misorder]
	for i := range m.seconds {
		if then := &m.seconds[i]; mark(m.first+i) == *missing && then.Lost > 0 {
			then.Lost, then.Received, then.bytes = then.Lost-1, then.Received+1, then.bytes+p.size
		}
	}
	*missing = 0
}

// progress reports whether any packet has come, and when one last came in time.
func (m *meter) progress() (started bool, prompt time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.senders != nil, m.prompt
}

// report returns a sample for each second that is over, and that has measured something. now is as the packets'
// times are, and wall is that moment. At the end of a session nothing is waited for.
func (m *meter) report(now time.Duration, wall time.Time, ended bool) (samples []telemetry.Sample) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.senders != nil {
		start, s := m.origin+time.Duration(m.first)*time.Second, *m.at(m.first)
		// No packet has come since this second began.
		quiet := m.heard < start
		switch {
		case !ended && (now < start+time.Second+settle || quiet && now-m.heard < longestPause):
			return samples
		case ended && quiet && (now < start+time.Second || now-m.heard <= tooLate):
			return samples
		}
		m.seconds, m.first, m.rate = slices.Delete(m.seconds, 0, 1), m.first+1, max(m.rate, float64(s.Received))
		if sample, measured := m.sample(s, quiet); measured {
			sample.Timestamp = wall.Add(start - now).UnixMilli()
			samples = append(samples, sample)
		}
	}
	return nil
}

func (m *meter) sample(s second, quiet bool) (sample telemetry.Sample, measured bool) {
	sample.Extras = []telemetry.Extra{{Name: "kbps", Value: math.Round(float64(s.bytes) / 125)}, {Name: "fps", Value: float64(s.frames)}}
	if s.Received > 0 {
		sample.Extras = append(sample.Extras, telemetry.Extra{Name: "jitterMs", Value: float64(s.jitter.Round(time.Millisecond/10).Microseconds()) / 1000})
	}
	if sample.LostRate, measured = s.LostRate(); !measured {
		sample.LostRate = 100 // of a number of packets that is not known
		return sample, quiet || s.stalled
	}
	s.Lost, m.owed = s.Lost+m.owed, 0
	sample.Counts = &telemetry.Counts{Packets: s.Packets}
	return sample, true
}
