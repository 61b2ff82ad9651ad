package centreserver

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/feed"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/scrape"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/web"
	"github.com/streamgauge/streamgauge/reporter/centre/incident"
	"github.com/streamgauge/streamgauge/reporter/centre/store"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

const index = `streamgauge centre

api/status
api/sites
api/incidents?from&to&site
api/report?from&to&top&site&unit&q&format
api/history?site&deviceNum&channelNum&from&to&step
metrics

from and to are epoch ms.
`

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", scrape.Handler(s.collect))
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, index) })
	mux.HandleFunc("GET /api/status", func(w http.ResponseWriter, r *http.Request) { web.WriteJSON(w, s.status(r.Context())) })
	mux.Handle("GET /api/report", endpoint(s.report))
	mux.Handle("GET /api/incidents", endpoint(s.incidents))
	mux.Handle("GET /api/history", endpoint(s.history))
	mux.Handle("GET /api/sites", endpoint(s.sites))
	return mux
}

// endpoint writes nothing if it returns an error.
type endpoint func(http.ResponseWriter, *http.Request, *params) error

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p := parseParams(r.URL.RawQuery)
	switch err := e(w, r, p); {
	case err == nil:
	case p.err != nil, errors.Is(err, store.ErrTooManyPoints):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case errors.Is(err, store.ErrNotFound):
		http.Error(w, "the centre has no stream of that site, deviceNum and channelNum", http.StatusNotFound)
	default:
		http.Error(w, "cannot read the database: "+err.Error(), http.StatusServiceUnavailable)
	}
}

func (s *Server) report(w http.ResponseWriter, r *http.Request, p *params) error {
	q, format := p.reportQuery(), p.oneOf("format", "json", "csv")
	if p.err != nil {
		return p.err
	}
	report, err := s.Store.Report(r.Context(), time.Now(), q)
	switch {
	case err != nil:
		return err
	case format == "csv":
		w.Header().Set("Content-Type", "text/csv; charset=utf-8")
		w.Header().Set("Content-Disposition", `attachment; filename="report.csv"`)
		_ = feed.WriteCSV(w, s.Wording.Location, report) // It fails only when the caller has gone.
	default:
		web.WriteJSON(w, report)
	}
	return nil
}

// Incidents is the body of /api/incidents.
type Incidents struct {
	Incidents []incident.Incident `json:"incidents"`
	Truncated bool                `json:"truncated,omitempty"`
}

func (s *Server) incidents(w http.ResponseWriter, r *http.Request, p *params) (err error) {
	period := p.period()
	if p.err != nil {
		return p.err
	}
	var body Incidents
	if body.Incidents, body.Truncated, err = s.Store.Incidents(r.Context(), period, p.Get("site")); err == nil {
		web.WriteJSON(w, body)
	}
	return err
}

func (s *Server) history(w http.ResponseWriter, r *http.Request, p *params) error {
	q := store.HistoryQuery{
		Site: p.needed("site"), Stream: telemetry.Stream{DeviceNum: p.needed("deviceNum"), ChannelNum: "1"}, Period: p.period(),
		Step: store.Step(p.oneOf("step", string(store.ByWindow), string(store.ByHour), string(store.ByDay))),
	}
	if channel := p.Get("channelNum"); channel != "" {
		q.ChannelNum = channel
	}
	if p.err != nil {
		return p.err
	}
	history, err := s.Store.History(r.Context(), time.Now(), q)
	if err == nil {
		web.WriteJSON(w, history)
	}
	return err
}

// Sites is the body of /api/sites.
type Sites struct {
	Sites []store.Site `json:"sites"`
}

func (s *Server) sites(w http.ResponseWriter, r *http.Request, _ *params) error {
	sites, err := s.Store.Sites(r.Context(), time.Now())
	if err == nil {
		web.WriteJSON(w, Sites{sites})
	}
	return err
}
