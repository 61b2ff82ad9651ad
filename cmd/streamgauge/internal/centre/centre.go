// Package centre holds the commands that run where results arrive: tail and report.
package centre

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"
)

// Env is what the commands need from the program around them.
type Env struct {
	// Connect opens a connection that reconnects by itself. The command closes it.
	Connect func(ctx context.Context) (*nats.Conn, error)
	// Subject carries results, and EventsSubject events.
	Subject, EventsSubject string
	// Location is the zone in which times are read and shown.
	Location *time.Location
	In       io.Reader
	// Out gets the data, and Err everything else.
	Out, Err io.Writer
}

func (e *Env) notef(format string, args ...any) {
	fmt.Fprintf(e.Err, format+"\n", args...)
}

// junkLog counts what is neither a result nor an event, and describes it without flooding the terminal.
type junkLog struct {
	env   *Env
	count int
	often rate.Sometimes
}

func newJunkLog(env *Env) *junkLog {
	return &junkLog{env: env, often: rate.Sometimes{First: 10, Interval: 5 * time.Second}}
}

func (j *junkLog) skip(where string, data []byte, err error) {
	j.count++
	j.often.Do(func() {
		j.env.notef("skipped %s (%d so far): %s: %.80q", where, j.count, printable(err.Error()), data)
	})
}
