package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Message is a result or an event, or why it is neither.
type Message struct {
	record *telemetry.Record
	// arrived is when the stream stored it, or 0 for one from a file.
	arrived int64
	cause   error
	body    []byte
}

// maxName is in bytes. It is above what a gateway allows in an id, and lets three fit PostgreSQL's index.
const maxName = 400

// Read takes no turn, so it can run beside a commit. arrived is 0 for a message from a file.
func Read(body []byte, arrived int64) Message {
	r, err := telemetry.ParseRecord(body)
	switch {
	case err != nil:
	case max(len(r.Site), len(r.DeviceNum), len(r.ChannelNum), len(r.UnitID), len(r.Name)/4) > maxName:
		err = fmt.Errorf("its site or an id is over %d bytes, or its name over %d", maxName, 4*maxName)
	case r.SampleCount > math.MaxInt32-9 || r.WindowEnd-r.WindowStart > day || r.LostRateMax > 100 || r.LastSeen < 0:
		err = errors.New("a count, a rate, a time or its window is out of range")
	default:
		return Message{record: r, arrived: arrived}
	}
	return Message{arrived: arrived, cause: err, body: body}
}

// Err is nil unless the message is unreadable.
func (m *Message) Err() error { return m.cause }

// Outcomes count messages by what became of them.
type Outcomes struct {
	Results, Events int64
	// Repeats had been stored before. Expired are older than anything that is kept.
	Repeats, Expired, Unreadable int64
}

// Add takes in more.
func (o *Outcomes) Add(more Outcomes) {
	*o = Outcomes{o.Results + more.Results, o.Events + more.Events, o.Repeats + more.Repeats, o.Expired + more.Expired, o.Unreadable + more.Unreadable}
}

// batch is what one call of Add has found so far.
type batch struct {
	*writer
	Outcomes
	changes map[*stream]*streamChanges
}

// streamChanges says which of a stream's incidents must be looked at again.
type streamChanges struct {
	// The first and last start of its new results, if there are any.
	first, last int64
	// windowsFrom is how far back a window can bear on one that has changed, and late lists those that had a result before.
	windowsFrom int64
	late        []int64
	// eventsFrom is the earliest time that a new event speaks of.
	eventsFrom int64
	moved      bool
}

func (b *batch) changesOf(s *stream) *streamChanges {
	c := b.changes[s]
	if c == nil {
		c = &streamChanges{first: math.MaxInt64, windowsFrom: math.MaxInt64, eventsFrom: math.MaxInt64}
		b.changes[s] = c
	}
	return c
}

// oldAfter is the age at which a record is part of a backlog.
const oldAfter = 3 * minute

// Add stores messages, all or none. Giving it one again changes nothing.
func (s *Store) Add(ctx context.Context, now time.Time, messages []Message) (o Outcomes, err error) {
	err = s.write(ctx, now, func(w *writer) {
		b := &batch{writer: w, changes: map[*stream]*streamChanges{}}
		var results []*telemetry.Record
		beats, backfilling := map[string][]Message{}, map[string]bool{}
		for _, m := range messages {
			b.listenedUntil(m.arrived)
			r := m.record
			if r == nil {
				b.setAside(m)
				continue
			}
			r.Site = b.presentName(r.Site)
			from, to := r.WindowStart, r.WindowEnd
			if r.IsEvent() {
				from, to = r.Time, r.Time
			}
			if from < b.rollupsFrom {
				b.Expired++
				continue
			}
			if b.earliest = min(b.earliest, from); b.now-to > oldAfter {
				backfilling[r.Site] = true
			}
			switch {
			case !r.IsEvent():
				results = append(results, r)
			case r.Type == telemetry.EventHeartbeat:
				beats[r.Site] = append(beats[r.Site], m)
			case r.Type.OfStream():
				b.addEvent(r)
			}
		}
		b.addResults(results)
		for site, messages := range beats {
			b.addBeats(site, messages)
		}
		for site := range backfilling {
			b.backfills(site, quiet)
		}
		b.findDegradations()
		b.findSilences()
		b.judge()
		o = b.Outcomes
	})
	return o, err
}

// What is kept of unreadable messages. All are counted.
const maxUnreadable, maxUnreadableBytes = 1000, 64 << 10

func (b *batch) setAside(m Message) {
	digest := telemetry.Digest(fmt.Appendf(nil, "%d:%s", m.arrived, m.body))
	if b.exec(`INSERT INTO unreadable VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
		digest, m.arrived, fmt.Sprintf("%.200s", m.cause), append([]byte{}, m.body[:min(len(m.body), maxUnreadableBytes)]...)) == 0 {
		b.Repeats++
		return
	}
	b.Unreadable++
	if b.unreadable++; b.unreadable%100 == 0 {
		b.exec(`DELETE FROM unreadable WHERE digest NOT IN (SELECT digest FROM unreadable ORDER BY arrived DESC LIMIT $1)`, maxUnreadable)
	}
}
