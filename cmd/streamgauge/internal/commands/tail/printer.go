package tail

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"io"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/feed"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// recentIDs remembers at least the last limit ids and at most twice as many, by 64-bit hashes.
type recentIDs struct {
	limit        int
	seed         maphash.Seed
	newer, older map[uint64]struct{}
}

func newRecentIDs(limit int) *recentIDs {
	return &recentIDs{limit: limit, seed: maphash.MakeSeed(), newer: map[uint64]struct{}{}}
}

// add reports whether the id is new.
func (r *recentIDs) add(id string) bool {
	hash := maphash.String(r.seed, id)
	_, inNewer := r.newer[hash]
	_, inOlder := r.older[hash]
	if inNewer || inOlder {
		return false
	}
	if len(r.newer) == r.limit {
		r.older, r.newer = r.newer, map[uint64]struct{}{}
	}
	r.newer[hash] = struct{}{}
	return true
}

// printer writes each result or event once. It is safe for concurrent use.
type printer struct {
	con            console.Console
	location       *time.Location
	asJSON, events bool

	mu      sync.Mutex
	seen    *recentIDs
	junk    *feed.Junk
	started bool
	// err stays set, so that the repeat of a line that was never written is not taken as printed.
	err error
}

func newPrinter(con console.Console, location *time.Location, asJSON, events bool) *printer {
	return &printer{con: con, location: location, asJSON: asJSON, events: events, seen: newRecentIDs(500_000), junk: feed.NewJunk(con)}
}

// print reports whether the message has been written, now or before. Each line is written by itself,
// so that it has left the process before it is acknowledged.
func (p *printer) print(data []byte) (written bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err != nil {
		return false, p.err
	}
	r, err := telemetry.ParseRecord(data)
	if err != nil {
		p.junk.Skip("a message", data, err)
		return false, nil
	}
	if r.IsEvent() && !p.events {
		return false, nil
	}
	if !p.seen.add(r.ID) {
		return true, nil
	}
	var line string
	if p.asJSON {
		line = jsonLine(data)
	} else {
		line = p.tableLine(r)
	}
	if _, err := io.WriteString(p.con.Out, line); err != nil {
		p.err = fmt.Errorf("write output: %w", err)
	}
	return p.err == nil, p.err
}

// jsonLine keeps the message's own text, and so any field that this version does not know.
func jsonLine(data []byte) string {
	var compact bytes.Buffer
	_ = json.Compact(&compact, data) // ParseRecord has checked the syntax.
	return console.EscapeJSON(compact.String()) + "\n"
}

// The names come last, so that a long one shifts no figure.
const (
	tailFigures = "%7s %7s %7s %9s %8s %-4s"
	tailRow     = "%-19s  %-47s  %-12s  %-20s  %s\n"
)

func (p *printer) tableLine(r *telemetry.Record) (line string) {
	if !p.started {
		p.started = true
		line = fmt.Sprintf(tailRow, "TIME", fmt.Sprintf(tailFigures, "MEAN%", "P95%", "MAX%", "SAMPLES", "DEGRADED", ""), "SITE", "DEVICE", "CHANNEL")
	}
	at, device, channel := r.Time, console.Name(r.DeviceNum), console.Name(r.ChannelNum)
	var what string
	switch {
	case !r.IsEvent():
		late := ""
		if r.Late {
			late = "late"
		}
		at, what = r.WindowStart, fmt.Sprintf(tailFigures, feed.Percent(r.LostRate), feed.Percent(r.LostRateP95), feed.Percent(r.LostRateMax),
			fmt.Sprintf("%d/%d", r.SampleCount, r.ExpectedCount), fmt.Sprint(r.DegradedCount), late)
	case r.Type == telemetry.EventHeartbeat:
		what = fmt.Sprintf("heartbeat: %d streams, %d silent, backlog %d", r.Streams, r.SilentStreams, r.Backlog)
		if device, channel = "-", "-"; len(r.Problems) > 0 {
			what += ", " + english.Plural(len(r.Problems), "problem", "")
		}
	case r.Type == telemetry.EventListed && r.Name != "":
		what = "listed: " + console.Name(r.Name)
	case r.LastSeen > 0:
		what = fmt.Sprintf("%s: last heard %s", console.Name(string(r.Type)), feed.Clock(r.LastSeen, p.location))
	default:
		what = console.Name(string(r.Type))
	}
	return line + fmt.Sprintf(tailRow, feed.Clock(at, p.location), what, console.Name(r.Site), device, channel)
}
