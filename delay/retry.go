package delay

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"time"
)

// Retry says when a failed job runs again. The zero value retries for ever, after 1 s at
// first and 5 minutes at most.
type Retry struct {
	// Immediate is how many failures are retried at once, before the backoff starts.
	Immediate int
	// Backoff is the first wait, which doubles with each failure up to MaxBackoff.
	// Jitter takes up to a quarter off each wait.
	Backoff, MaxBackoff time.Duration
	// MaxAttempts parks a job once this many runs have failed. Zero means no limit.
	MaxAttempts int
}

// wait returns the time from a job's nth failure to its next run.
func (r Retry) wait(failures int) time.Duration {
	if failures <= r.Immediate {
		return 0
	}
	first := cmp.Or(r.Backoff, time.Second)
	wait := cmp.Or(r.MaxBackoff, max(first, 5*time.Minute))
	if doubled := math.Ldexp(float64(first), failures-r.Immediate-1); doubled < float64(wait) {
		wait = time.Duration(doubled)
	}
	return wait - rand.N(wait/4+1)
}

// Permanent wraps a handler's error to say "never retry": the job is parked. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

// Later is a handler's error that says "run this again after d, and do not count this attempt".
// The reason err may be nil.
func Later(d time.Duration, err error) error {
	if err == nil {
		err = errors.New("put off by the handler")
	}
	return laterError{err, d}
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

type laterError struct {
	error
	wait time.Duration
}

func (e laterError) Unwrap() error { return e.error }

// verdict is what became of a claimed job, as lua/settle.lua spells it.
type verdict byte

const (
	stillRunning verdict = '.'
	succeeded    verdict = 'd'
	givenBack    verdict = 'r'
	putOff       verdict = 'l'
	failed       verdict = 'f'
	givenUp      verdict = 'p'
)

// outcome is the end of one run of the job in a claim's slot.
type outcome struct {
	slot    int
	verdict verdict
	wait    time.Duration
	cause   string
}

// judge applies the policy to a handler's answer. If we interrupted the handler, an ordinary
// error is not the job's fault.
func (r Retry) judge(slot, earlierFailures int, err error, interrupted bool) outcome {
	if err == nil {
		return outcome{slot: slot, verdict: succeeded}
	}
	o := outcome{slot: slot, cause: errorText(err)}
	later, isLater := errors.AsType[laterError](err)
	_, isPermanent := errors.AsType[permanentError](err)
	switch failures := earlierFailures + 1; {
	case isPermanent:
		o.verdict = givenUp
	case isLater:
		o.verdict, o.wait = putOff, later.wait
	case interrupted:
		o.verdict = givenBack
	case r.MaxAttempts > 0 && failures >= r.MaxAttempts:
		o.verdict = givenUp
	default:
		o.verdict, o.wait = failed, r.wait(failures)
	}
	return o
}
