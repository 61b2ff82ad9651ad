package delay

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/rs/zerolog"
)

// WorkOptions tunes Work and WorkBatch. The zero value works.
type WorkOptions struct {
	// Name is the handler's name in the log. The default is the queue's name.
	Name string
	// Workers is how many handler calls may run at once. The default is 1.
	Workers int
	// PollInterval is the most that a lost wake-up can delay a job. The default is 1 s.
	PollInterval time.Duration
	// Lease is how long jobs stay with a worker that has gone silent; they return within a
	// fifth as long again. It is renewed while a handler runs. The default is 10 s, the least 100 ms.
	Lease time.Duration
	// Grace is how long running handlers have to finish at shutdown. The default is 2 s.
	Grace time.Duration
	// BatchSize is the most jobs in one claim, and so in one call of a BatchHandler. A claim
	// also ends with the job that takes it past 4 MiB. The default is 500, the most 65,536.
	BatchSize int
	Retry     Retry
	// Log gets outages, panics and parked jobs, and retries at debug level. The default is silence.
	Log zerolog.Logger
	// Admit, if set, is called before each claim, from one goroutine, once a worker is free.
	// It may block until ctx ends, and returns the most jobs to claim now, of which there may be
	// fewer or none. After zero it is asked again within PollInterval.
	Admit func(ctx context.Context) int
}

const (
	minLease     = 100 * time.Millisecond
	maxBatchSize = 1 << 16
)

func (o WorkOptions) withDefaults(queue string) (WorkOptions, error) {
	o.Name = cmp.Or(o.Name, queue)
	o.Workers = cmp.Or(o.Workers, 1)
	o.PollInterval = cmp.Or(o.PollInterval, time.Second)
	o.Lease = cmp.Or(o.Lease, 10*time.Second)
	o.Grace = cmp.Or(o.Grace, 2*time.Second)
	o.BatchSize = cmp.Or(o.BatchSize, 500)
	o.Log = o.Log.With().Str("queue", queue).Str("handler", o.Name).Logger()
	switch r := o.Retry; {
	case o.Workers < 0:
		return o, fmt.Errorf("option Workers is negative: %d", o.Workers)
	case o.PollInterval < 0:
		return o, fmt.Errorf("option PollInterval is negative: %s", o.PollInterval)
	case o.Grace < 0:
		return o, fmt.Errorf("option Grace is negative: %s", o.Grace)
	case o.Lease < minLease:
		return o, fmt.Errorf("option Lease is %s; the least is %s", o.Lease, minLease)
	case o.BatchSize < 0 || o.BatchSize > maxBatchSize:
		return o, fmt.Errorf("option BatchSize is %d; it must be 1 to %d", o.BatchSize, maxBatchSize)
	case r.Immediate < 0 || r.MaxAttempts < 0 || r.Backoff < 0 || r.MaxBackoff < 0:
		return o, fmt.Errorf("option Retry has a negative value: %+v", r)
	}
	return o, nil
}
