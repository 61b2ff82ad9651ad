package delay

import (
	"crypto/rand"
	"errors"
	"fmt"
	"time"
)

// Job is a payload and the time to hand it to a handler.
type Job struct {
	// ID names the job within its queue. If it is empty, adding the job makes one up.
	ID      string
	Payload []byte

	// Delay or At says when the job is due, by Redis's clock, rounded up to the millisecond.
	// With neither, it is due at once. In a job that the queue hands out, At is set.
	Delay time.Duration
	At    time.Time

	// The queue sets the rest.
	State     State
	Added     time.Time // when it was first added
	Attempts  int       // how many runs have failed so far: 0 on the first run
	LastError string
}

// State says where a job is. A finished job is deleted and has none.
type State string

// The states of a job.
const (
	Waiting State = "waiting" // for its time or for a worker
	Running State = "running" // leased to a worker
	Parked  State = "parked"  // set aside until someone requeues or purges it
)

// newID returns 80 random bits as text. A longer id would cost every job a larger allocation in Redis.
func newID() string { return rand.Text()[:16] }

// dueTime is a time as the scripts take it.
type dueTime struct {
	kind string // "after" or "at"
	ms   int64
}

func (j *Job) dueTime() (dueTime, error) {
	switch {
	case j.At.IsZero():
		return dueTime{"after", ceilMillis(j.Delay)}, nil
	case j.Delay != 0:
		return dueTime{}, errors.New("both Delay and At are set; choose one")
	case j.At.Year() > 9999:
		return dueTime{}, fmt.Errorf("the year of At, %d, is after 9999", j.At.Year())
	}
	return dueTime{"at", max(j.At.Add(time.Millisecond-1).UnixMilli(), 0)}, nil
}

// ceilMillis rounds up, so that no job is early. A negative duration is zero.
func ceilMillis(d time.Duration) int64 {
	if d <= 0 {
		return 0
	}
	return (d - 1).Milliseconds() + 1
}
