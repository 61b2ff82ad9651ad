package poll

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/ingest/credentials"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// These servers are scripted, for what a real one is hard to bring to. `make test-cameras` has real MediaMTX.

// polling returns a function that polls once, and gives the samples in short.
func polling(t *testing.T, newPoller func(Config) *Poller, api API, handler http.HandlerFunc) func() (State, []string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	address, err := url.Parse(server.URL)
	require.NoError(t, err)
	api.URL = *address
	var texts []string
	poller := newPoller(Config{API: api, Probed: func(s telemetry.Stream) bool { return s.DeviceNum == "probed" }, Emit: func(samples ...telemetry.Sample) {
		for _, s := range samples {
			texts = append(texts, fmt.Sprintf("%s/%s %v", s.DeviceNum, s.ChannelNum, s.LostRate))
		}
	}})
	return func() (State, []string) {
		texts = nil
		state := poller.Poll(t.Context())
		slices.Sort(texts)
		return state, texts
	}
}

func TestMediaMTXOfEveryVersionAndProtocol(t *testing.T) {
	t.Parallel()
	var polls atomic.Int64
	poll := polling(t, NewMediaMTX, API{User: "me", Password: credentials.Hold("secret")}, func(w http.ResponseWriter, r *http.Request) {
		session := func(path, id, received, lost string) string {
			return fmt.Sprintf(`{"id":%q,"state":"publish","path":%q,%q:%d,%q:%d}`, id, path, received, 95*polls.Load(), lost, 5*polls.Load())
		}
		const received, lost = "inboundRTPPackets", "inboundRTPPacketsLost"
		items, known := map[string]string{
			"/v3/rtspsessions/list0":   session("new", "1", received, lost) + `,{"state":"read","path":"new"},` + session("probed", "2", received, lost),
			"/v3/rtspsessions/list1":   session("site/old", "3", "rtpPacketsReceived", "rtpPacketsLost") + "," + session("flaps", fmt.Sprint(polls.Load()), received, lost),
			"/v3/webrtcsessions/list0": session("browser", "4", received, lost) + `,{"state":"publish","path":"ancient"}`,
			"/v3/srtconns/list0":       session("srt", "5", "packetsReceivedUnique", "packetsReceivedLoss"),
			"/v3/paths/list0": `{"name":"pulled","ready":true,"source":{"type":"rtspSource"}},{"name":"probed","ready":true,"source":{"type":"rtspSource"}},` +
				`{"name":"idle","ready":false,"source":null},{"name":"new","ready":true,"source":{"type":"rtspSession"}}`,
		}[r.URL.Path+r.FormValue("page")]
		switch user, password, _ := r.BasicAuth(); {
		case user+password != "mesecret":
			w.WriteHeader(http.StatusUnauthorized)
		case !known:
			w.WriteHeader(http.StatusNotFound)
		default:
			fmt.Fprintf(w, `{"itemCount":9,"pageCount":%d,"items":[%s]}`, 1+strings.Count(r.URL.Path, "rtspsessions"), items)
		}
	})
	_, samples := poll()
	require.Empty(t, samples, "the first totals are a base")
	polls.Add(1)
	state, samples := poll()
	require.NoError(t, state.Problem)
	require.Equal(t, []string{"browser/1 5", "new/1 5", "site/old/1 5", "srt/1 5"}, samples)
	require.Len(t, state.Unmeasurable, 2)
	require.Contains(t, state.Unmeasurable[onPath("pulled")], "(rtspSource); probe the camera")
	require.Contains(t, state.Unmeasurable[onPath("ancient")], "this version")
	_, samples = poll()
	require.Empty(t, samples, "counters that stand still are not 0 %")
}

func TestCounterSpreadsAGapAndDistrustsAJump(t *testing.T) {
	t.Parallel()
	var c counter
	var samples []telemetry.Sample
	for second, totals := range [][2]int64{{0, 0}, {0, 400}, {0, 400}, {0, 400}, {800, 800}, {800 + 65535, 1200}, {804 + 65535, 1596}, {804 + 65535, 1596}, {808 + 65535, 1992}} {
		samples = c.add(samples, onPath("a"), telemetry.Packets{Lost: totals[0], Received: totals[1]}, 0, time.Unix(1000+int64(second), 0))
	}
	var texts []string
	for _, s := range samples {
		texts = append(texts, fmt.Sprint(s.Timestamp/1000-1000, s.LostRate, s.Counts.Lost))
	}
	require.Equal(t, []string{"1 0 0", "2 100 400", "3 100 400", "4 0 0", "6 1 4", "8 1 4"}, texts)
}

func zlMediaKitWith(secret string) http.HandlerFunc {
	media := map[string]string{
		"gate":   `"originTypeStr":"rtp_push","tracks":[{"codec_type":1,"loss":0},{"codec_type":0,"loss":40}]`,
		"idle":   `"originTypeStr":"rtp_push","tracks":[{"codec_type":0,"loss":-1}]`,
		"fallen": `"originTypeStr":"rtc_push","tracks":[{"codec_type":0,"loss":4.6e16}]`,
		"pulled": `"originTypeStr":"pull","originUrl":"rtsp://a:hunter2@b","tracks":[{"codec_type":0,"loss":0}]`,
	}
	return func(w http.ResponseWriter, r *http.Request) {
		var rows []string
		for stream, rest := range media {
			for _, schema := range []string{"rtsp", "rtmp"} {
				rows = append(rows, fmt.Sprintf(`{"schema":%q,"vhost":"v","app":"rtp","stream":%q,%s}`, schema, stream, strings.ReplaceAll(rest, "loss", "x")))
			}
		}
		switch {
		case r.FormValue("secret") != secret:
			fmt.Fprint(w, `{"code":-100,"msg":"Incorrect secret"}`)
		case r.URL.Path == "/index/api/getMediaList":
			fmt.Fprintf(w, `{"code":0,"data":[%s]}`, strings.Join(rows, ","))
		default:
			fmt.Fprintf(w, `{"code":0,%s}`, media[r.FormValue("stream")])
		}
	}
}

func TestZLMediaKitsVideoTrack(t *testing.T) {
	t.Parallel()
	poll := polling(t, NewZLMediaKit, API{Password: credentials.Hold("s&cret")}, zlMediaKitWith("s&cret"))
	_, samples := poll()
	require.Empty(t, samples, "the first figure is since the stream began")
	state, samples := poll()
	require.NoError(t, state.Problem)
	require.Equal(t, []string{"gate/rtp 40"}, samples)
	require.Len(t, state.Unmeasurable, 2)
	require.Contains(t, state.Unmeasurable[telemetry.Stream{DeviceNum: "pulled", ChannelNum: "rtp"}], "probe the camera")
	require.NotContains(t, fmt.Sprint(state), "hunter2")
}

func TestServerThatCannotBePolledSaysWhyAndKeepsTheSecret(t *testing.T) {
	t.Parallel()
	var followed atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
	defer elsewhere.Close()
	for cause, handler := range map[string]http.HandlerFunc{
		"login refused":  func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) },
		"no such API":    http.NotFound,
		"status 302":     http.RedirectHandler(elsewhere.URL, http.StatusFound).ServeHTTP,
		"cannot be read": func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "<html>", r.URL) },
		"unreachable":    func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		for _, newPoller := range []func(Config) *Poller{NewMediaMTX, NewZLMediaKit} {
			poll := polling(t, newPoller, API{User: "me", Password: credentials.Hold("hunter2")}, handler)
			for range 2 {
				state, _ := poll()
				require.ErrorContains(t, state.Problem, cause)
				require.NotContains(t, state.Problem.Error(), "hunter2")
			}
		}
	}
	require.False(t, followed.Load())
	state, _ := polling(t, NewZLMediaKit, API{Password: credentials.Hold("wrong")}, zlMediaKitWith("right"))()
	require.ErrorContains(t, state.Problem, "its secret is wrong")
}
