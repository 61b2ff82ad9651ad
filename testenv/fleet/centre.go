package fleet

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"sync"
	"time"
)

// Result is what the ledger needs of a result. It is read from the wire, as any centre would.
type Result struct {
	ID          string  `json:"id"`
	Site        string  `json:"site"`
	DeviceNum   string  `json:"deviceNum"`
	WindowStart int64   `json:"windowStart"`
	WindowEnd   int64   `json:"windowEnd"`
	LostRate    float64 `json:"lostRate"`
	SampleCount int64   `json:"sampleCount"`
	Late        bool    `json:"late"`

	Received time.Time `json:"-"`
}

// Centre collects results, each once. The zero value is ready, and safe for concurrent use.
type Centre struct {
	// Site, if set, makes it ignore the results of others.
	Site string

	mu      sync.Mutex
	results []Result
	bodies  map[string]uint64
	counted int64
	repeats int
	faults  []error
	// tolerance is how far its means may be off, if more than a result's.
	tolerance float64
}

var bodySeed = maphash.MakeSeed()

// Receive takes a message, and returns its result unless that is a repeat or malformed.
func (c *Centre) Receive(headerID string, body []byte) (Result, bool) {
	r := Result{Received: time.Now()}
	err := json.Unmarshal(body, &r)
	c.mu.Lock()
	defer c.mu.Unlock()
	sum := maphash.Bytes(bodySeed, body)
	first, repeat := c.bodies[r.ID]
	switch {
	case err != nil || r.ID == "" || r.ID != headerID || r.SampleCount < 1:
		c.faults = append(c.faults, fmt.Errorf("malformed result with Nats-Msg-Id %q: %s", headerID, body))
	case c.Site != "" && r.Site != c.Site:
	case repeat && first != sum:
		c.faults = append(c.faults, fmt.Errorf("result %s came again with another body: %s", r.ID, body))
	case repeat:
		c.repeats++
	default:
		if c.bodies == nil {
			c.bodies = map[string]uint64{}
		}
		c.bodies[r.ID], c.results, c.counted = sum, append(c.results, r), c.counted+r.SampleCount
		return r, true
	}
	return r, false
}

// Counted is the sum of the results' sampleCount.
func (c *Centre) Counted() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counted
}

// Repeats is how many deliveries repeated an earlier one.
func (c *Centre) Repeats() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.repeats
}

// Err is nil unless a result was malformed, or came again with another body.
func (c *Centre) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return errors.Join(c.faults[:min(len(c.faults), 3)]...)
}

// Results returns the results so far, in order of arrival. They must not be changed.
func (c *Centre) Results() []Result {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.results[:len(c.results):len(c.results)]
}
