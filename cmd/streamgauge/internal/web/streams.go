package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/coalesce"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/health"
	"github.com/streamgauge/streamgauge/window"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

const (
	streamsTimeout = 8 * time.Second

	defaultLimit = 50
	maxLimit     = 1000
)

// streamPage is the body of /api/streams. Total counts every match.
type streamPage struct {
	Total   int       `json:"total"`
	Offset  int       `json:"offset"`
	Limit   int       `json:"limit"`
	Streams []*stream `json:"streams"`
	// Time is the gateway's, in epoch ms, since the reader's clock may differ.
	Time int64 `json:"time"`
	health.Thresholds
}

type stream struct {
	*window.StreamState
	// Latest is its newest sample in an open window, or nil.
	Latest *window.Reading `json:"latest"`
	// Problem says why this gateway has no reading of it, or is empty.
	Problem string `json:"problem"`
}

func streams(gateway *health.Monitor) http.Handler {
	read := coalesce.Reads(streamsTimeout, func(ctx context.Context) ([]stream, time.Duration, error) {
		states, err := gateway.Store.Streams(ctx)
		// A list costs a read of every stream, so a longer one is kept for longer.
		return byName(states, problems(gateway)), min(time.Second+time.Duration(len(states))*time.Millisecond, 30*time.Second), err
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		q, err := parseQuery(r.URL.RawQuery)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		all, err := read()
		found := q.page(all)
		if err == nil {
			err = addLatest(r.Context(), gateway, found.Streams)
		}
		if err != nil {
			http.Error(w, "cannot read the streams from Redis: "+err.Error(), http.StatusServiceUnavailable)
			return
		}
		found.Time, found.Thresholds = time.Now().UnixMilli(), gateway.Thresholds()
		WriteJSON(w, found)
	})
}

// problems says why streams are not measured.
func problems(gateway *health.Monitor) map[telemetry.Stream]string {
	why := map[telemetry.Stream]string{}
	for _, id := range gateway.Store.Unmeasured() {
		why[id] = "it reports, but says that its loss is not measured"
	}
	maps.Copy(why, gateway.Cameras.Status().Unmeasured)
	return why
}

// addLatest puts copies in a page, since other requests share its streams.
func addLatest(ctx context.Context, gateway *health.Monitor, page []*stream) error {
	ctx, cancel := context.WithTimeout(ctx, streamsTimeout)
	defer cancel()
	ids := make([]telemetry.Stream, len(page))
	for i, s := range page {
		ids[i] = s.Stream
	}
	latest, err := gateway.Store.Latest(ctx, ids)
	for i, reading := range latest {
		page[i] = &stream{page[i].StreamState, reading, page[i].Problem}
	}
	return err
}

// byName adds the streams that only a media server knows of, and uses up unmeasured.
func byName(states []window.StreamState, unmeasured map[telemetry.Stream]string) []stream {
	all := make([]stream, len(states))
	for i := range states {
		all[i] = stream{StreamState: &states[i], Problem: unmeasured[states[i].Stream]}
		delete(unmeasured, states[i].Stream)
	}
	for id, problem := range unmeasured {
		all = append(all, stream{StreamState: &window.StreamState{Stream: id, Recent: []float32{}}, Problem: problem})
	}
	slices.SortFunc(all, func(a, b stream) int { return a.Compare(b.Stream) })
	return all
}

var stateFilters = map[string]func(*stream) bool{
	"":           func(*stream) bool { return true },
	"active":     func(s *stream) bool { return !s.Silent && s.Problem == "" },
	"silent":     func(s *stream) bool { return s.Silent },
	"unmeasured": func(s *stream) bool { return s.Problem != "" },
}

// orders leave ties in the order of names.
var orders = map[string]func(a, b *stream) int{
	"name": func(_, _ *stream) int { return 0 },
	"worst": func(a, b *stream) int {
		if a.Silent != b.Silent {
			return cmp.Compare(a.silentSince(), b.silentSince())
		}
		return cmp.Compare(b.RecentMean, a.RecentMean)
	},
	"silent": func(a, b *stream) int { return cmp.Compare(b.silentSince(), a.silentSince()) },
	"clock":  func(a, b *stream) int { return cmp.Compare(b.clockError(), a.clockError()) },
}

func (s *stream) silentSince() int64 {
	if !s.Silent {
		return -1
	}
	return s.LastSeen
}

func (s *stream) clockError() int64 {
	if s.ClockOffset == nil {
		return -1
	}
	off := max(*s.ClockOffset, -*s.ClockOffset)
	if s.ClockFault != "" { // before any that is merely off, though a coarse one may be on time
		off += math.MaxInt64 / 2
	}
	return off
}

type query struct {
	// search is in lower case.
	search, state, sort string
	offset, limit       int
}

func parseQuery(raw string) (query, error) {
	values, err := url.ParseQuery(raw)
	if err != nil {
		return query{}, err
	}
	for name := range values {
		if !slices.Contains([]string{"q", "state", "sort", "offset", "limit"}, name) {
			return query{}, fmt.Errorf("unknown parameter %q: use q, state, sort, offset and limit", name)
		}
	}
	q := query{search: strings.ToLower(strings.TrimSpace(values.Get("q"))), state: values.Get("state"), sort: cmp.Or(values.Get("sort"), "worst")}
	var badOffset, badLimit error
	q.offset, badOffset = strconv.Atoi(cmp.Or(values.Get("offset"), "0"))
	q.limit, badLimit = strconv.Atoi(cmp.Or(values.Get("limit"), strconv.Itoa(defaultLimit)))
	switch {
	case stateFilters[q.state] == nil:
		return q, fmt.Errorf("state %q: must be active or silent, or unmeasured", q.state)
	case orders[q.sort] == nil:
		return q, fmt.Errorf("sort %q: must be worst, silent, name or clock", q.sort)
	case badOffset != nil || q.offset < 0:
		return q, errors.New("offset: must be a whole number, 0 or more")
	case badLimit != nil || q.limit < 1 || q.limit > maxLimit:
		return q, fmt.Errorf("limit: must be a whole number from 1 to %d", maxLimit)
	}
	return q, nil
}

func (q query) matches(s *stream) bool {
	return stateFilters[q.state](s) &&
		(q.search == "" || strings.Contains(strings.ToLower(s.DeviceNum+"/"+s.ChannelNum+"\n"+s.Name+"\n"+s.UnitID), q.search))
}

// page leaves all as it is, since other requests are reading it.
func (q query) page(all []stream) streamPage {
	found := make([]*stream, 0, len(all))
	for i := range all {
		if q.matches(&all[i]) {
			found = append(found, &all[i])
		}
	}
	slices.SortStableFunc(found, orders[q.sort])
	rest := found[min(q.offset, len(found)):]
	return streamPage{Total: len(found), Offset: q.offset, Limit: q.limit, Streams: rest[:min(q.limit, len(rest))]}
}
