package telemetry

import (
	"cmp"
	"slices"
	"time"
)

// Packets are counted over some span of time.
type Packets struct {
	Lost     int64 `json:"lostPackets"`
	Received int64 `json:"receivedPackets"`
}

// LostRate is in percent. It is not measured if no packet was expected.
func (p Packets) LostRate() (percent float64, measured bool) {
	if p == (Packets{}) {
		return 0, false
	}
	return 100 * float64(p.Lost) / float64(p.Lost+p.Received), true
}

// Counts are a sample's packets: since the stream's last sample, or running totals.
type Counts struct {
	Packets
	Totals bool
	// Session is a hash of what the totals are counted for.
	Session uint32
	// Unrated is set for totals that came without a lostRate. Closing gives them one.
	Unrated bool
}

// Total is a reading of running totals.
type Total struct {
	// At is epoch ms, and Order tells apart those of one millisecond.
	At, Order int64
	Packets
	Session uint32
}

// Compare orders totals in time.
func (t Total) Compare(other Total) int {
	return cmp.Or(cmp.Compare(t.At, other.At), cmp.Compare(t.Order, other.Order))
}

// Since returns the packets from an earlier total to this one, or false if this one only sets a new base.
func (t Total) Since(earlier Total, interval time.Duration) (Packets, bool) {
	if t.Session != earlier.Session || t.Received < earlier.Received || t.At-earlier.At > max(time.Minute, 3*interval).Milliseconds() {
		return Packets{}, false
	}
	return Packets{Lost: max(t.Lost-earlier.Lost, 0), Received: t.Received - earlier.Received}, true
}

// Span is a time whose packets have all been counted.
type Span struct{ First, Last Total }

// Spans are what a stream's totals have covered so far, in order.
type Spans []Span

// mostSpans bounds them. Beyond it, the shortest gap counts as covered, so that nothing is counted twice.
const mostSpans = 8

// Add covers the time up to a total, and returns its packets. There are none for a base, and for
// a total whose packets a later one has counted.
func (s *Spans) Add(t Total, interval time.Duration) Packets {
	spans := *s
	next, _ := slices.BinarySearchFunc(spans, t, func(span Span, t Total) int { return span.Last.Compare(t) })
	if next < len(spans) && spans[next].First.Compare(t) <= 0 {
		return Packets{}
	}
	if next > 0 {
		if packets, follows := t.Since(spans[next-1].Last, interval); follows {
			spans[next-1].Last = t
			return packets
		}
	}
	if *s = slices.Insert(spans, next, Span{t, t}); len(*s) > mostSpans {
		s.join(s.shortestGap())
	}
	return Packets{}
}

// JoinWithin covers the gaps that begin in a window and have no room for a further total, as when the older part of a
// buffer comes last. It returns the totals that follow them, which were bases until now, each with the packets of its gap.
func (s *Spans) JoinWithin(b Bounds, interval time.Duration) (joined []Total) {
	for i := len(*s) - 1; i > 0; i-- {
		before, after := (*s)[i-1].Last, (*s)[i].First
		if packets, follows := after.Since(before, interval); follows && b.Holds(before.At) && after.At-before.At < 3*interval.Milliseconds()/2 {
			after.Packets = packets
			joined = append(joined, after)
			s.join(i)
		}
	}
	return joined
}

// shortestGap returns the span that follows it.
func (s Spans) shortestGap() int {
	gap := func(i int) int64 { return s[i].First.At - s[i-1].Last.At }
	shortest := 1
	for i := 2; i < len(s); i++ {
		if gap(i) < gap(shortest) {
			shortest = i
		}
	}
	return shortest
}

// join makes one of span i and the one before it.
func (s *Spans) join(i int) {
	(*s)[i-1].Last = (*s)[i].Last
	*s = slices.Delete(*s, i, i+1)
}
