package web

import (
	"net/http"
	"strings"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/health"
	"github.com/streamgauge/streamgauge/ingest"
)

// GatewayRoutes serve what package health finds, the streams and the status page.
func GatewayRoutes(gateway *health.Monitor) Routes {
	guarded := http.NewServeMux()
	guarded.Handle("GET /metrics", gateway.Metrics())
	guarded.HandleFunc("GET /api/status", func(w http.ResponseWriter, _ *http.Request) { WriteJSON(w, gateway.Status()) })
	guarded.HandleFunc("GET /api/rejects", func(w http.ResponseWriter, _ *http.Request) { WriteJSON(w, gateway.Pipeline.Rejects()) })
	guarded.Handle("GET /api/streams", streams(gateway))
	guarded.Handle("GET /api/rejects/senders", rejectsBySender(gateway))
	guarded.Handle("GET /api/history", history(gateway))
	guarded.Handle("GET /", Page("gateway"))
	return Routes{guarded, gateway.NotReady}
}

// shownSenders is the most that one answer lists.
const shownSenders = 12

func rejectsBySender(gateway *health.Monitor) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		found := gateway.Pipeline.RejectsBySender(r.FormValue("reason"), strings.TrimSpace(r.FormValue("q")))
		WriteJSON(w, struct {
			Counts  map[string]uint64      `json:"counts"`
			Total   int                    `json:"total"`
			Senders []ingest.SenderRejects `json:"senders"`
		}{gateway.Pipeline.Rejects().Counts, len(found), found[:min(len(found), shownSenders)]})
	}
}
