package web

import (
	"embed"
	"io/fs"
	"net/http"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/health"
)

// GatewayRoutes serve what package health finds, the streams and the status page.
func GatewayRoutes(gateway *health.Monitor) Routes {
	guarded := http.NewServeMux()
	guarded.Handle("GET /metrics", gateway.Metrics())
	guarded.HandleFunc("GET /api/status", func(w http.ResponseWriter, _ *http.Request) { WriteJSON(w, gateway.Status()) })
	guarded.HandleFunc("GET /api/rejects", func(w http.ResponseWriter, _ *http.Request) { WriteJSON(w, gateway.Pipeline.Rejects()) })
	guarded.Handle("GET /api/streams", streams(gateway))
	guarded.Handle("GET /", page())
	return Routes{guarded, gateway.NotReady}
}

//go:embed page
var pageFiles embed.FS

func page() http.Handler {
	files, _ := fs.Sub(pageFiles, "page") // It fails only for a malformed name.
	return http.FileServerFS(files)
}
