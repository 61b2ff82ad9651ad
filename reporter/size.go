package reporter

import (
	"sync"

	"github.com/streamgauge/streamgauge/window/outbox"
)

// A batch in the delay queue takes jobBytes of Redis besides its payload, which Redis rounds up by
// a quarter at most. typicalBytes is a result's share of that payload, with a 20-digit deviceNum,
// some loss and no extra fields; the first result costs firstBytes more.
const jobBytes, typicalBytes, firstBytes = 500, 40, 300

// queuedSizes adds up what has been queued since uploads began to fail.
type queuedSizes struct {
	mu                     sync.Mutex
	jobs, results, payload int64
}

func (q *queuedSizes) add(batch outbox.Entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.jobs, q.results, q.payload = q.jobs+1, q.results+int64(batch.Len()), q.payload+int64(len(batch))
}

func (q *queuedSizes) reset() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.jobs, q.results, q.payload = 0, 0, 0
}

// QueuedResultBytes is the Redis memory that a waiting result takes at a site with one or more streams.
// It is that of a typical result, until an outage has lasted for a window and shown the site's own.
func (r *Reporter) QueuedResultBytes(streams int64) float64 {
	q := &r.queued
	q.mu.Lock()
	jobs, results, payload := q.jobs, q.results, q.payload
	q.mu.Unlock()
	if results < streams || r.Status().Problem == nil {
		jobs, results = 1, min(streams, outbox.BatchItems)
		payload = firstBytes + results*typicalBytes
	}
	return float64(jobs*jobBytes+payload+payload/4) / float64(results)
}
