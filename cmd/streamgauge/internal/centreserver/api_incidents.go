package centreserver

import (
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/feed"
	"github.com/streamgauge/streamgauge/reporter/centre/incident"
	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
)

// Incidents is the body of /api/incidents.
type Incidents struct {
	Incidents []incident.Incident `json:"incidents"`
	Truncated bool                `json:"truncated,omitempty"`
	// Total, which only comes with a limit, counts those of all pages.
	Total int `json:"total,omitempty"`
}

func (s *Server) incidents(w http.ResponseWriter, r *http.Request, p *params) (err error) {
	q, csv, offset, limit := p.reportQuery(), p.csv(), p.number("offset", 0), p.number("limit", 0)
	if p.oneOf("state", "open") != "" {
		q.Period = timeline.Period{From: timeline.Never - 1, To: timeline.Never}
	}
	if p.err != nil {
		return p.err
	}
	var body Incidents
	if body.Incidents, body.Truncated, err = s.Store.Incidents(r.Context(), q.Period, q.Site); err != nil {
		return err
	}
	body.Incidents = slices.DeleteFunc(body.Incidents, func(i incident.Incident) bool {
		if i.Kind == incident.Site && q.Site != "" && q.Search == "" {
			return false // A site's incident bears on all its units.
		}
		return !q.Matches(i.Site, i.UnitID, i.Name, i.Stream)
	})
	if limit > 0 {
		body.Incidents = incident.WithoutParts(body.Incidents)
		incident.SortByImportance(body.Incidents, time.Now().UnixMilli())
		body.Total, body.Incidents = len(body.Incidents), body.Incidents[min(offset, len(body.Incidents)):]
		body.Incidents = body.Incidents[:min(limit, len(body.Incidents))]
	}
	answer(w, body, csv, "incidents", func(out io.Writer) error { return feed.WriteIncidentsCSV(out, s.Wording.Location, body.Incidents) })
	return nil
}
