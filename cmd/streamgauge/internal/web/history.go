package web

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/health"
	"github.com/streamgauge/streamgauge/window"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// streamHistory is the body of a gateway's /api/history.
type streamHistory struct {
	*stream
	Points []window.Point `json:"points"`
	Time   int64          `json:"time"`
	health.Thresholds
}

func history(gateway *health.Monitor) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), streamsTimeout)
		defer cancel()
		id := telemetry.Stream{DeviceNum: r.FormValue("deviceNum"), ChannelNum: cmp.Or(r.FormValue("channelNum"), "1")}
		state, points, err := gateway.Store.Stream(ctx, id)
		page := []*stream{{StreamState: &state, Problem: problems(gateway)[id]}}
		if errors.Is(err, window.ErrUnknownStream) && page[0].Problem != "" { // Only a media server knows of it.
			state, points, err = window.StreamState{Stream: id, Recent: []float32{}}, []window.Point{}, nil
		}
		if err == nil {
			err = addLatest(ctx, gateway, page)
		}
		switch {
		case errors.Is(err, window.ErrUnknownStream):
			http.Error(w, err.Error(), http.StatusNotFound)
		case err != nil:
			http.Error(w, "cannot read the stream from Redis: "+err.Error(), http.StatusServiceUnavailable)
		default:
			WriteJSON(w, streamHistory{page[0], points, time.Now().UnixMilli(), gateway.Thresholds()})
		}
	}
}
