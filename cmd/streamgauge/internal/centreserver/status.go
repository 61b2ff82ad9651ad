package centreserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/health"
	"github.com/streamgauge/streamgauge/reporter/centre"
	"github.com/streamgauge/streamgauge/reporter/centre/store"
)

// Status is the body of /api/status.
type Status struct {
	// OK is true when there are no Problems. An open incident of a camera or a unit is the centre at work, and none.
	OK       bool             `json:"ok"`
	Summary  string           `json:"summary"`
	Problems []health.Finding `json:"problems"`
	// Notes do not count against OK.
	Notes    []health.Finding `json:"notes"`
	Version  string           `json:"version"`
	NATS     string           `json:"nats"`
	Database string           `json:"database"`
	// Waiting is the messages in the stream that are not stored yet.
	Waiting uint64 `json:"waiting"`
	// Unreadable is those that have ever been set aside.
	Unreadable    int64 `json:"unreadable"`
	OpenIncidents int   `json:"openIncidents"`
}

// observation is one look at the centre. Without its database it has no sites and no health.
type observation struct {
	centre.State
	store.Health
	sites []store.Site
}

func (s *Server) state() centre.State {
	state := s.State()
	if s.NATS != nil {
		state.StreamProblem = cmp.Or(s.NATS.Problem(), state.StreamProblem)
	}
	return state
}

func (s *Server) observe(ctx context.Context) observation {
	ctx, cancel := context.WithTimeout(ctx, 4*time.Second)
	defer cancel()
	o := observation{State: s.state()}
	var err error
	if o.Health, err = s.Store.Health(ctx); err == nil {
		o.sites, err = s.Store.Sites(ctx, time.Now())
	}
	o.DatabaseProblem = cmp.Or(o.DatabaseProblem, err)
	return o
}

// behindAfter is the lag at which incidents are late enough to matter.
const behindAfter = time.Minute

// lag is how long ago the last message came that is known to be stored. It is 0 for a centre that has only begun.
func (o *observation) lag() time.Duration {
	if o.Clock == 0 {
		return 0
	}
	return max(time.Since(time.UnixMilli(o.Clock)), 0)
}

func (s *Server) notReady() (fault, cause string) {
	switch state := s.state(); {
	case state.DatabaseProblem != nil:
		return "database", oneLine(state.DatabaseProblem)
	case state.StreamProblem != nil:
		return "nats", oneLine(state.StreamProblem)
	}
	return "", ""
}

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }

// unreadableIsNews is how long after the last one that is a problem.
const unreadableIsNews = time.Hour

func (s *Server) status(ctx context.Context) Status {
	o := s.observe(ctx)
	status := Status{Problems: []health.Finding{}, Version: s.version, NATS: s.natsTarget, Database: s.databaseTarget, Waiting: o.Waiting, Unreadable: o.Unreadable}
	expired, notes := health.OfFiles(s.Files.State())
	status.Problems, status.Notes = append(status.Problems, expired...), append([]health.Finding{}, notes...)
	add := func(do, format string, args ...any) {
		status.Problems = append(status.Problems, health.Finding{What: fmt.Sprintf(format, args...), Do: do})
	}
	if errors.Is(o.DatabaseProblem, store.ErrNewer) {
		add("Run the later release. Messages wait in the stream.", "Nothing is stored: %s.", oneLine(o.DatabaseProblem))
	} else if o.DatabaseProblem != nil {
		add("Check "+s.databaseTarget+", and the room on its disk. Messages wait in the stream.", "The database fails: %s.", oneLine(o.DatabaseProblem))
	}
	if o.StreamProblem != nil {
		do := "Check " + s.natsTarget + ", and the room on its disk. Results wait there or at their sites."
		if conn := s.JetStream.Conn(); s.NATS == nil && !conn.IsConnected() {
			do = health.NATSAdvice(conn.LastError(), s.natsTarget)
		}
		add(do, "The stream cannot be read: %s.", oneLine(o.StreamProblem))
	}
	if o.lag() > behindAfter && o.Waiting > 0 {
		add("It catches up by itself after an outage. Notifications wait until then.", "The centre is %v behind, with %d messages waiting.", o.lag().Round(time.Second), o.Waiting)
	}
	if time.Since(time.UnixMilli(o.LastUnreadable)) < unreadableIsNews {
		add("Find who publishes them. The table unreadable has the latest.", "Messages cannot be read, and are set aside: %s.", o.UnreadableCause)
	}
	for i, receiver := range s.Receivers {
		if r := o.Receivers[receiver.Digest]; r.Failure != "" {
			add("Check that receiver. It is tried again by itself.", "%s for --notify number %d (%s): %s.",
				english.Plural(int(r.Waiting), "notification waits", "notifications wait"), i+1, receiver.Name, r.Failure)
		}
	}
	var up, troubled int
	var measured int64
	for _, site := range o.sites {
		status.OpenIncidents += site.Open()
		switch {
		case site.State == store.SiteUp:
			up, measured = up+1, measured+site.Streams-site.SilentStreams
		case (site.State == store.SiteDown || site.State == store.SiteProblem) && !site.Muted:
			troubled++
		}
	}
	switch {
	case o.sites == nil:
	case troubled > 0:
		add("`streamgauge centre site list` names them.", "%s unheard or with a problem.", english.Plural(troubled, "site is", "sites are"))
	case up == 0:
		add("Start `streamgauge run` on this machine, or elsewhere with the settings from `streamgauge centre site add NAME`.", "No site is reporting.")
	case measured <= 0:
		add("Ask `streamgauge status` at a site. A new camera shows here with its next heartbeat.", "No site measures any stream.")
	}
	switch status.OK = len(status.Problems) == 0; {
	case !status.OK:
		status.Summary = status.Problems[0].What
	case status.OpenIncidents > 0:
		status.Summary = "The centre works, and has " + english.Plural(status.OpenIncidents, "open incident", "") + "."
	default:
		status.Summary = "All is well: " + english.Plural(up, "site reports", "sites report") + ", and no incident is open."
	}
	return status
}
