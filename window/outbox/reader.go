package outbox

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/delay/wake"
)

// lockTTL is how long a dead gateway keeps a list from the others.
const lockTTL = 10 * time.Second

// Reader works through a list with several claims in flight. It holds the list's lock while it has any.
// Their entries stay on the list, so if this process dies, another gets them.
type Reader struct {
	list    *List
	closed  chan struct{}
	renewer sync.WaitGroup

	mu   sync.Mutex
	hold *hold
}

// hold is one time that the lock is held.
type hold struct {
	token string
	// claimed and removed count entries, and items is how many lie between the two.
	claimed, removed, items int
}

// value is the lock's. It changes with each removal, so that none is made twice.
func (h *hold) value() string { return h.token + ":" + strconv.Itoa(h.removed) }

// NewReader returns a reader that must be closed.
func (l *List) NewReader() *Reader {
	r := &Reader{list: l, closed: make(chan struct{}), hold: &hold{token: rand.Text()}}
	r.renewer.Go(func() {
		for !wake.Sleep(r.closed, lockTTL/4) {
			r.renew()
		}
	})
	return r
}

// Close leaves any claims that are not done to lapse.
func (r *Reader) Close() {
	close(r.closed)
	r.renewer.Wait()
}

func (r *Reader) renew() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.hold.items > 0 {
		// If this fails, the lock lapses and the entries are sent again.
		r.list.run(context.Background(), renewScript, r.hold.value(), lockTTL.Milliseconds())
	}
}

// InFlight is how many items are claimed and not done.
func (r *Reader) InFlight() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.hold.items
}

// Claim is some entries at the head of a list.
type Claim struct {
	Entries []Entry
	reader  *Reader
	hold    *hold
}

// Claim returns the next entries, up to the one that reaches a number of items. It is nil if there are
// none, or another gateway is at the list. Done must be called for each claim, in order.
func (r *Reader) Claim(ctx context.Context, items int) (*Claim, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := r.hold
	// A lock that is taken is also released, during a shutdown too.
	entries, err := r.list.run(context.WithoutCancel(ctx), takeScript, h.value(), lockTTL.Milliseconds(), h.claimed-h.removed, items, h.claimed == 0).StringSlice()
	if errors.Is(err, redis.Nil) {
		r.hold, err = &hold{token: rand.Text()}, nil
	}
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	c := &Claim{reader: r, hold: h}
	for _, entry := range entries {
		c.Entries = append(c.Entries, Entry(entry))
	}
	h.claimed, h.items = h.claimed+len(entries), h.items+countItems(c.Entries)
	return c, nil
}

// Held is false once the lock is known to be gone. The entries are then claimed again.
func (c *Claim) Held() bool {
	c.reader.mu.Lock()
	defer c.reader.mu.Unlock()
	return c.hold == c.reader.hold
}

// Done removes the claim's first n entries from the list. If that is not all, the later claims are void.
func (c *Claim) Done(ctx context.Context, n int) error {
	r, h := c.reader, c.hold
	r.mu.Lock()
	defer r.mu.Unlock()
	if h != r.hold {
		return nil
	}
	before, items, next := h.value(), countItems(c.Entries[:n]), ""
	h.removed, h.items = h.removed+n, h.items-items
	if n == len(c.Entries) && h.removed < h.claimed {
		next = h.value()
	}
	held, err := r.list.run(context.WithoutCancel(ctx), forgetScript, before, next, n, items).Bool()
	if !held || next == "" {
		r.hold = &hold{token: rand.Text()}
	}
	return err
}

func countItems(entries []Entry) (n int) {
	for _, e := range entries {
		n += e.Len()
	}
	return n
}
