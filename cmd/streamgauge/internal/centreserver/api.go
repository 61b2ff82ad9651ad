package centreserver

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/feed"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/scrape"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/web"
	"github.com/streamgauge/streamgauge/reporter/centre/store"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", scrape.Handler(s.collect))
	mux.Handle("GET /", web.Page("fleet"))
	mux.Handle("GET /api/heatmap", endpoint(s.heatMap))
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

// answer writes a value as JSON, or has it written as a CSV file of some name.
func answer[T any](w http.ResponseWriter, value T, csv bool, name string, writeCSV func(io.Writer) error) {
	if !csv {
		web.WriteJSON(w, value)
		return
	}
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="`+name+`.csv"`)
	_ = writeCSV(w) // It fails only when the caller has gone.
}

func (s *Server) report(w http.ResponseWriter, r *http.Request, p *params) error {
	q, csv := p.reportQuery(), p.csv()
	if p.err != nil {
		return p.err
	}
	report, err := s.Store.Report(r.Context(), time.Now(), q)
	if err == nil {
		answer(w, report, csv, "report", func(out io.Writer) error { return feed.WriteCSV(out, s.Wording.Location, report) })
	}
	return err
}

func (s *Server) heatMap(w http.ResponseWriter, r *http.Request, p *params) error {
	const defaultRows, maxRows = 40, 200
	q, offset, limit := p.reportQuery(), p.number("offset", 0), p.number("limit", defaultRows)
	if limit > maxRows {
		p.refuse("limit=%d: must be at most %d", limit, maxRows)
	}
	if p.err != nil {
		return p.err
	}
	m, err := s.Store.HeatMap(r.Context(), time.Now(), q, offset, limit)
	if err == nil {
		web.WriteJSON(w, m)
	}
	return err
}

func (s *Server) history(w http.ResponseWriter, r *http.Request, p *params) error {
	q := store.HistoryQuery{
		Site: p.needed("site"), Stream: telemetry.Stream{DeviceNum: p.needed("deviceNum"), ChannelNum: cmp.Or(p.Get("channelNum"), "1")}, Period: p.period(),
		Step: store.Step(p.oneOf("step", string(store.ByWindow), string(store.ByHour), string(store.ByDay))),
	}
	csv := p.csv()
	if p.err != nil {
		return p.err
	}
	history, err := s.Store.History(r.Context(), time.Now(), q)
	if err == nil {
		answer(w, history, csv, "history", func(out io.Writer) error { return feed.WriteHistoryCSV(out, s.Wording.Location, &history) })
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
