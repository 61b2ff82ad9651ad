package window

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/delay/wake"
)

// supervisor repeats the steps of the store's loops, and knows which of them fail.
type supervisor struct {
	log      zerolog.Logger
	mu       sync.Mutex
	problems map[string]error // by the name of the loop
}

// reaching names the loop whose error says that Redis is away.
const reaching = "reaching Redis"

func (s *supervisor) unreachable() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.problems[reaching]
}

func (s *supervisor) repeat(ctx context.Context, name string, interval time.Duration, woken wake.Signal, step func(context.Context) error) error {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		err := step(ctx)
		if errors.Is(err, ErrUnusable) {
			return err
		}
		s.note(ctx, name, err)
		woken.Wait(ctx, ticker.C)
	}
	return nil
}

// note logs when a loop starts and stops failing. While Redis is away, one loop speaks for all.
func (s *supervisor) note(ctx context.Context, loop string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	failing := s.problems[loop] != nil
	if ctx.Err() != nil || err != nil && loop != reaching && s.problems[reaching] != nil {
		return
	}
	if err != nil && !failing {
		s.log.Warn().Err(err).Msg(loop + " fails; retrying")
	} else if err == nil && failing {
		s.log.Info().Msg(loop + " works again")
	}
	s.problems[loop] = err
}
