package broker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/semaphore"

	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/ingest/decode"
)

const (
	// A large message takes its size from a budget until it is queued. Each lane has one for those that arrive
	// within promptly. Slower ones share another, so that they hold up no prompt one.
	promptBytes, slowBytes = 2 * ingest.MaxSize, 48 << 20
	promptly               = 500 * time.Millisecond
	// stalledAfter is how long a large message may bring no byte.
	stalledAfter = 30 * time.Second
)

// budgets bound the memory of messages over smallPacket bytes.
type budgets struct{ live, backlog, slow *semaphore.Weighted }

func newBudgets() budgets {
	return budgets{semaphore.NewWeighted(promptBytes), semaphore.NewWeighted(promptBytes), semaphore.NewWeighted(slowBytes)}
}

// takeLarge reads the start of a message, which tells its lane, and then the rest.
func (c *conn) takeLarge(first byte, size int) error {
	began, body := time.Now(), make([]byte, smallPacket)
	if _, err := io.ReadFull(moving{c}, body); err != nil {
		return err
	}
	slow := time.Since(began) > promptly
	m, err := c.decodePublish(first, body)
	if err != nil {
		return err
	}
	if size > ingest.MaxSize {
		// Closing the connection instead would only bring the message again.
		if _, err := io.CopyN(io.Discard, moving{c}, int64(size-len(body))); err != nil {
			return err
		}
		m.Refusal = &ingest.Reject{Reason: string(decode.TooLarge), Cause: fmt.Sprintf("a packet of %d bytes, where a message may have %s; send smaller batches",
			size, humanize.IBytes(decode.MaxMessageSize))}
		return c.publish(&m)
	}

	m.Size = size
	m.Backlog = c.broker.sink.IsBacklog(&m.Message)
	payloadAt := len(body) - len(m.Payload)
	room := reservation{conn: c}
	defer room.release()
	if !slow {
		budget := c.broker.budgets.live
		if m.Backlog {
			budget = c.broker.budgets.backlog
		}
		if err := room.moveTo(budget, size, patience(m.Backlog)); err != nil {
			return err
		}
		_ = c.SetReadDeadline(time.Now().Add(promptly))
		body, err = readUpTo(c.frames.In, body, size)
		if slow = errors.Is(err, os.ErrDeadlineExceeded); slow {
			body = slices.Clone(body)
			room.shrink(len(body))
		}
	}
	if slow {
		if err = room.moveTo(c.broker.budgets.slow, size, backlogPatience); err == nil {
			body, err = readUpTo(moving{c}, body, size)
		}
	}
	if err != nil {
		return err
	}
	m.Payload = body[payloadAt:]
	return c.publish(&m)
}

func readUpTo(in io.Reader, body []byte, size int) ([]byte, error) {
	body = slices.Grow(body, size-len(body))
	n, err := io.ReadFull(in, body[len(body):size])
	return body[:len(body)+n], err
}

// reservation is some bytes of one budget.
type reservation struct {
	conn   *conn
	budget *semaphore.Weighted
	bytes  int
}

func (r *reservation) moveTo(budget *semaphore.Weighted, bytes int, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(r.conn.ctx, patience)
	defer cancel()
	if err := budget.Acquire(ctx, int64(bytes)); err != nil {
		return heldTooLong(err, patience)
	}
	r.release()
	r.budget, r.bytes = budget, bytes
	return nil
}

func (r *reservation) shrink(to int) {
	if r.bytes > to {
		r.budget.Release(int64(r.bytes - to))
		r.bytes = to
	}
}

func (r *reservation) release() { r.shrink(0) }

// moving reads a connection for as long as it keeps bringing bytes.
type moving struct{ *conn }

func (m moving) Read(p []byte) (int, error) {
	_ = m.SetReadDeadline(time.Now().Add(stalledAfter))
	n, err := m.frames.In.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fmt.Errorf("a large message brought no byte for %s", stalledAfter)
	}
	return n, err
}
