package ingest

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/streamgauge/streamgauge/ingest/decode"
)

// Reasons for a reject, beside decode.Reasons.
const (
	// ReasonForbidden is a sample for a deviceNum that its sender has no grant for.
	ReasonForbidden = "forbidden"
	// ReasonRetained is a retained message that an external broker replayed.
	ReasonRetained = "retained"
	// ReasonTooManyStreams and ReasonWindowFull are samples past the store's limits.
	ReasonTooManyStreams = "too_many_streams"
	ReasonWindowFull     = "window_full"
	// ReasonConnection is a connection that the built-in broker refused or closed, and
	// ReasonSubscription a subscription that it refused. Neither counts as a rejected sample.
	ReasonConnection   = "connection"
	ReasonSubscription = "subscription"
)

const (
	// latestPerReason rejects are kept for each reason, so that a flood of one kind hides no other.
	latestPerReason = 25
	// maxShown is how many bytes of a sender's text a reject shows.
	maxShown = 200
)

// Rejects tells an installer what was refused, and why.
type Rejects struct {
	// Counts has every reason, with its count since the start.
	Counts map[string]uint64 `json:"counts"`
	// Latest has the newest first.
	Latest []Reject `json:"latest"`
}

// Reject is one refusal. Its text comes from the sender: escape it wherever it is shown.
type Reject struct {
	Time    int64  `json:"time"` // epoch ms
	Topic   string `json:"topic"`
	Reason  string `json:"reason"`
	Cause   string `json:"cause"`
	Payload string `json:"payload"` // its start
	Client  string `json:"client"`  // empty behind an external broker, which does not tell

	serial uint64
}

type rejectLog struct {
	log     zerolog.Logger
	decoder *decode.Decoder
	samples atomic.Uint64

	mu       sync.Mutex
	counts   map[string]uint64
	latest   map[string][]Reject
	senders  map[string]senderLog
	serial   uint64
	logLimit *rate.Limiter
	unlogged uint64
}

func newRejectLog(decoder *decode.Decoder, log zerolog.Logger) *rejectLog {
	l := &rejectLog{
		log: log, decoder: decoder, senders: map[string]senderLog{},
		counts: map[string]uint64{
			ReasonForbidden: 0, ReasonRetained: 0, ReasonTooManyStreams: 0, ReasonWindowFull: 0,
			ReasonConnection: 0, ReasonSubscription: 0,
		},
		latest:   map[string][]Reject{},
		logLimit: rate.NewLimiter(rate.Every(10*time.Second), 10),
	}
	for _, reason := range decode.Reasons {
		l.counts[string(reason)] = 0
	}
	return l
}

// rejectSamples records that n samples of m were rejected.
func (l *rejectLog) rejectSamples(m *Message, reason, cause, payload string, n int) {
	l.samples.Add(uint64(n))
	l.add(Reject{Topic: m.Topic, Reason: reason, Cause: cause, Payload: payload, Client: m.From.Name}, n)
}

// Reject records the refusal of something that is not a sample.
func (l *rejectLog) Reject(r Reject) { l.add(r, 1) }

func (l *rejectLog) add(r Reject, n int) {
	now := time.Now()
	device := Excerpt(l.decoder.DeviceOf(r.Topic))
	r.Time, r.Topic = now.UnixMilli(), Excerpt(r.Topic)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.serial++
	r.serial = l.serial
	l.counts[r.Reason] += uint64(n)
	latest := l.latest[r.Reason]
	if len(latest) == latestPerReason {
		latest = slices.Delete(latest, 0, 1)
	}
	l.latest[r.Reason] = append(latest, r)
	if l.senders[r.Reason] == nil {
		l.senders[r.Reason] = senderLog{}
	}
	l.senders[r.Reason].add(r, device, n)

	if !l.logLimit.AllowN(now, 1) {
		l.unlogged++
		return
	}
	l.log.Warn().Str("reason", r.Reason).Str("cause", r.Cause).Str("topic", r.Topic).Str("client", r.Client).
		Uint64("notLogged", l.unlogged).Msg("rejected")
	l.unlogged = 0
}

func (l *rejectLog) snapshot() Rejects {
	l.mu.Lock()
	defer l.mu.Unlock()
	out := Rejects{Counts: maps.Clone(l.counts), Latest: []Reject{}}
	for _, latest := range l.latest {
		out.Latest = append(out.Latest, latest...)
	}
	slices.SortFunc(out.Latest, func(a, b Reject) int { return cmp.Compare(b.serial, a.serial) })
	return out
}

// Excerpt returns the start of text as valid UTF-8. It is a copy, so it keeps no packet in memory.
func Excerpt[T string | []byte](text T) string {
	if len(text) > maxShown {
		return strings.ToValidUTF8(string(text[:maxShown]), "\uFFFD") + "…"
	}
	return strings.Clone(strings.ToValidUTF8(string(text), "\uFFFD"))
}
