package delay

import (
	"context"
	"encoding/json"
	"fmt"
)

// AddJSON adds job with value, as JSON, for its payload.
func AddJSON[T any](ctx context.Context, q *Queue, job Job, value T) (id string, err error) {
	if job.Payload, err = json.Marshal(value); err != nil {
		return "", q.failed("add a job", err)
	}
	return q.Add(ctx, job)
}

// JSON makes a Handler that decodes each payload into a T. A payload that does not decode is parked.
func JSON[T any](handle func(ctx context.Context, job Job, value T) error) Handler {
	return func(ctx context.Context, job Job) error {
		var value T
		if err := json.Unmarshal(job.Payload, &value); err != nil {
			return Permanent(fmt.Errorf("decode the payload: %w", err))
		}
		return handle(ctx, job, value)
	}
}
