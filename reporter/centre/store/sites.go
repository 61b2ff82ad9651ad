package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/streamgauge/streamgauge/reporter/centre/incident"
)

// Site is how a site stands.
type Site struct {
	Site  string    `json:"site"`
	State SiteState `json:"state"`
	// LastHeartbeat is nil if there has been none. It gave the next five.
	LastHeartbeat *int64   `json:"lastHeartbeat"`
	Backlog       int64    `json:"backlog"`
	Problems      []string `json:"problems"`
	Streams       int64    `json:"streams"`
	SilentStreams int64    `json:"silentStreams"`
	Version       string   `json:"version"`
	// OpenIncidents leaves out those that are part of another, or muted.
	OpenIncidents map[incident.Kind]int `json:"openIncidents"`
	Muted         bool                  `json:"muted"`
}

// Open is the sum of OpenIncidents.
func (s *Site) Open() (total int) {
	for _, n := range s.OpenIncidents {
		total += n
	}
	return total
}

// SiteState is as the view quality_sites gives it.
type SiteState string

// The states of a site.
const (
	SiteUp      SiteState = "up"
	SiteProblem SiteState = "problem"
	SiteDown    SiteState = "down"
	SiteUnknown SiteState = "unknown"
	SiteRemoved SiteState = "removed"
)

// SiteStates lists them all.
var SiteStates = []SiteState{SiteUp, SiteProblem, SiteDown, SiteUnknown, SiteRemoved}

// Sites returns them in order of name.
func (s *Store) Sites(ctx context.Context, now time.Time) (sites []Site, err error) {
	err = s.read(ctx, func(t *tx) {
		sites = []Site{}
		var one Site
		var problems string
		mutes, open := t.readMutes(now.UnixMilli()), map[string]map[incident.Kind]int{}
		for range t.query(`SELECT site, state, last_heartbeat, backlog, streams, silent_streams, version, problems FROM quality_sites`).
			each(&one.Site, &one.State, &one.LastHeartbeat, &one.Backlog, &one.Streams, &one.SilentStreams, &one.Version, &problems) {
			one.Problems, one.OpenIncidents, one.Muted = splitProblems(problems), map[incident.Kind]int{}, mutes.cover(&incident.Incident{Site: one.Site})
			sites, open[one.Site] = append(sites, one), one.OpenIncidents
		}
		for _, i := range t.describe(t.incidents(`ended = NEVER AND shown AND part_of = ''`)) {
			if !mutes.cover(&i) {
				open[i.Site][i.Kind]++
			}
		}
	})
	slices.SortFunc(sites, func(a, b Site) int { return cmp.Compare(a.Site, b.Site) })
	return sites, err
}

// AddSite makes a site known before it reports, or takes a removed one back.
func (s *Store) AddSite(ctx context.Context, now time.Time, site string) error {
	return s.write(ctx, now, func(w *writer) {
		w.knowSite(site)
		w.restoreSite(site, w.now)
	})
}

func (w *writer) restoreSite(site string, at int64) {
	w.exec(`UPDATE sites SET removed = 0 WHERE site = $1`, site)
	w.exec(`UPDATE downtime SET ended = $2 WHERE ended = NEVER AND site = $1`, site, at)
}

// ErrNotFound means that the centre has never heard of a site, a unit or a stream.
var ErrNotFound = errors.New("the centre does not know it")

// RemoveSite ends a site's incidents without a word, and keeps its history. A later heartbeat takes it back.
func (s *Store) RemoveSite(ctx context.Context, now time.Time, site string) error {
	return s.write(ctx, now, func(w *writer) {
		var removed int64
		if !w.query(`SELECT removed FROM sites WHERE site = $1`, site).one(&removed) {
			w.fail(ErrNotFound)
		} else if removed == 0 {
			w.exec(`UPDATE sites SET removed = $2 WHERE site = $1`, site, w.now)
			w.exec(`INSERT INTO downtime VALUES ($1, $2, NEVER)`, site, w.now)
			w.judge()
		}
	})
}

func (w *writer) closeRemoved() {
	for _, row := range w.incidents(`ended = NEVER AND kind <> 'unit' AND site IN (SELECT site FROM sites WHERE removed > 0)`) {
		closed := row.finding
		w.query(`SELECT removed FROM sites WHERE site = $1`, row.site).one(&closed.To)
		closed.To, row.told = cmp.Or(row.lastBad, max(closed.To, row.From)), ""
		w.save(&row, closed)
	}
}
