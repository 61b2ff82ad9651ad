package delay

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"time"
)

// claim is a set of jobs under one lease. A job's slot is its index in jobs.
type claim struct {
	token   string
	jobs    []Job
	damaged []int         // slots whose records could not be read
	more    time.Duration // until the queue has more to do; negative if nothing is in sight
}

// claimRequest holds the arguments of lua/claim.lua.
type claimRequest struct {
	token       string
	most        int
	started     int // how many of the jobs go straight to a handler
	maxAttempts int
}

func newToken(lease time.Duration) string {
	return strconv.FormatInt(ceilMillis(lease), 10) + ":" + newID()
}

func (q *Queue) claim(ctx context.Context, r claimRequest) (claim, error) {
	reply, err := q.run(ctx, q.scripts.claim, r.token, r.most, chunkBytes, r.started, r.maxAttempts).Slice()
	if err != nil {
		return claim{}, fmt.Errorf("claim jobs: %w", err)
	}
	micros, _ := reply[0].(int64)
	c := claim{token: r.token, jobs: make([]Job, len(reply)/2), more: time.Duration(micros) * time.Microsecond}
	for slot := range c.jobs {
		id, _ := reply[2*slot+1].(string)
		record, _ := reply[2*slot+2].(string)
		var ok bool
		if c.jobs[slot], ok = decodeJob(id, record, Running); !ok {
			c.damaged = append(c.damaged, slot)
		}
	}
	return c, nil
}

// renew extends a claim's lease, and says whether it was still held.
func (q *Queue) renew(ctx context.Context, c claim) (held bool, err error) {
	if held, err = q.run(ctx, q.scripts.renew, c.token).Bool(); err != nil {
		return false, fmt.Errorf("renew a lease: %w", err)
	}
	return held, nil
}

// settle records outcomes and extends the lease on the claim's other jobs. If the lease is no
// longer held, it changes nothing.
func (q *Queue) settle(ctx context.Context, c claim, outcomes []outcome) (held bool, err error) {
	verdicts := bytes.Repeat([]byte{byte(stillRunning)}, len(c.jobs))
	bySlot := make([]*outcome, len(c.jobs))
	for i, o := range outcomes {
		verdicts[o.slot], bySlot[o.slot] = byte(o.verdict), &outcomes[i]
	}
	args := []any{c.token, verdicts}
	for _, o := range bySlot {
		if o != nil && o.verdict != succeeded && o.verdict != givenBack {
			args = append(args, ceilMillis(o.wait), o.cause)
		}
	}
	if held, err = q.run(ctx, q.scripts.settle, args...).Bool(); err != nil {
		return false, fmt.Errorf("settle jobs: %w", err)
	}
	return held, nil
}

// release gives back whatever token holds.
func (q *Queue) release(ctx context.Context, token string) error {
	if err := q.run(ctx, q.scripts.release, token).Err(); err != nil {
		return fmt.Errorf("release a claim: %w", err)
	}
	return nil
}
