package notify

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/reporter/centre/incident"
	"github.com/streamgauge/streamgauge/reporter/centre/store"
)

// Sender gives one receiver its notices, in order.
type Sender struct {
	*Receiver
	Wording
	Store *store.Store
	Log   zerolog.Logger
}

const (
	// lease outlasts a try.
	lease = 2 * sendWithin
	// maxSingly is the most waiting notices that are sent one by one. More make a summary.
	maxSingly = 10
)

// Run sends until ctx ends. A failing database is reported elsewhere.
func (s *Sender) Run(ctx context.Context) {
	retries := backoff.NewExponentialBackOff()
	retries.InitialInterval, retries.MaxInterval = time.Second, 20*time.Second
	for failing := false; ; {
		waiting, err := s.Store.Claim(ctx, time.Now(), s.Digest, lease)
		if err != nil || len(waiting) == 0 {
			if wake.Sleep(ctx.Done(), time.Second/2) {
				return
			}
			continue
		}
		if len(waiting) <= maxSingly {
			waiting = waiting[:1]
		}
		notices := make([]incident.Notice, len(waiting))
		for i, w := range waiting {
			notices[i] = w.Notice
		}
		// A stop lets the try finish and be noted, or it would be sent again.
		finishing := context.WithoutCancel(ctx)
		delivered, failure, wait := waiting[len(waiting)-1].N, "", time.Duration(0)
		if err := s.send(finishing, s.Message(incident.Summarise(notices, time.Now().UnixMilli()))); err != nil {
			delivered, failure, wait = 0, s.redact(err), retries.NextBackOff()
		} else {
			retries.Reset()
		}
		if failure != "" && !failing {
			s.Log.Warn().Str("receiver", s.Name).Str("error", failure).Msg("a notification failed, and is retried")
		}
		failing = failure != ""
		for s.release(finishing, delivered, failure, wait) != nil && !wake.Sleep(ctx.Done(), time.Second) {
			// It must not be claimed again before its delivery is noted.
		}
	}
}

func (s *Sender) release(ctx context.Context, delivered int64, failure string, wait time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return s.Store.Release(ctx, time.Now(), s.Digest, delivered, failure, wait)
}
