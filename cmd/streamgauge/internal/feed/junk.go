package feed

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
)

// Junk counts what is neither a result nor an event.
type Junk struct {
	Count int
	con   console.Console
	often rate.Sometimes
}

// NewJunk returns a count of zero.
func NewJunk(con console.Console) *Junk {
	return &Junk{con: con, often: rate.Sometimes{First: 10, Interval: 5 * time.Second}}
}

// Skip describes it without flooding the terminal.
func (j *Junk) Skip(where string, data []byte, err error) {
	j.Count++
	j.often.Do(func() { j.con.Notef("skipped %s (%d so far): %v: %.80q", where, j.Count, err, data) })
}
