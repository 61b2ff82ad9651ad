package main_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/camera"
	"github.com/streamgauge/streamgauge/testenv/rig"
	"github.com/streamgauge/streamgauge/window"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// measured sums up a device's results so far.
type measured struct {
	camera.Count
	samples   int
	mean, fps float64
	unitID    string
}

func (c *centre) measured(device string) (m measured) {
	for _, r := range c.of(device) {
		n := float64(r.SampleCount)
		m.samples, m.mean, m.fps, m.unitID = m.samples+r.SampleCount, m.mean+r.LostRate*n, m.fps+r.Extras["fps"].Mean*n, r.UnitID
		if r.Packets != nil {
			m.Lost, m.Received = m.Lost+r.Lost, m.Received+r.Received
		}
	}
	m.mean, m.fps = m.mean/float64(max(m.samples, 1)), m.fps/float64(max(m.samples, 1))
	return m
}

type streamRow struct {
	window.StreamState
	Problem string
}

func (g gateway) streams(query string) []streamRow {
	return fetch[struct{ Streams []streamRow }](g, "/api/streams?"+query).Streams
}

// eventLog is what a subscriber to events has had.
type eventLog struct {
	mu    sync.Mutex
	lines []string
}

func (c *centre) events() *eventLog {
	log, conn := new(eventLog), c.Connect(c.t)
	_, err := conn.Subscribe("quality.events", func(m *nats.Msg) {
		log.mu.Lock()
		defer log.mu.Unlock()
		log.lines = append(log.lines, string(m.Data))
	})
	require.NoError(c.t, err)
	require.NoError(c.t, conn.FlushTimeout(testenv.Patience))
	return log
}

func (l *eventLog) Output() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.lines, "\n")
}

func (l *eventLog) await(t *testing.T, kind telemetry.EventType, device string) (e telemetry.Event) {
	testenv.Eventually(t, fmt.Sprintf("%s is %s", device, kind), func() bool {
		for line := range strings.Lines(l.Output()) {
			e = telemetry.Event{}
			if require.NoError(t, json.Unmarshal([]byte(line), &e)); e.Type == kind && e.DeviceNum == device {
				return true
			}
		}
		return false
	})
	return e
}

const cameraPassword = "hunter2"

// fivePercent ends after three seconds.
var fivePercent = camera.Stream{Script: camera.Script{Loss: 0.05, Reorder: 0.02, Duplicate: 0.02, Frames: 75}}

func startRecorder(t *testing.T) *camera.Server {
	return testenv.StartCamera(t, camera.Config{
		Streams: map[string]camera.Stream{"clean": {}, "lossy": fivePercent, "audio": {AudioOnly: true}},
		Login:   camera.Login{User: "admin", Password: cameraPassword, QOP: true},
	})
}

func awaitTruth(t *testing.T, c *centre, device string, recorder *camera.Server) {
	testenv.Eventually(t, "every packet is reported", func() bool { return c.measured(device).Lost+c.measured(device).Received >= 75*16 })
	require.Equal(t, recorder.Count("lossy"), c.measured(device).Count)
}

func TestFromACameraListToResultsEventsAndAReport(t *testing.T) {
	t.Parallel()
	recorder, c := startRecorder(t), startCentre(t, testenv.NATSOptions{})
	events := c.events()
	row := func(device, name, url string) string {
		return fmt.Sprintf("%s;%s;north;%s;admin;%s\r\n", device, name, url, cameraPassword)
	}
	kept := "Cameras of the depot;;\r\n\r\nDevice Num;NAME;unit_id;URL;User;Password\r\n" + row("gate", "Front gate", recorder.URL("clean")) + row("mute", "Cellar", "")
	list := writeFile(t, kept+row("dock", "Dock", recorder.URL("lossy"))+row("gone", "Roof", recorder.URL("pass="+cameraPassword)))
	g := startGateway(t, "--nats-url", c.URL(), "--cameras", list, "--mqtt-listen", "", "--silent-after", "4s", "--log-level", "debug")

	awaitTruth(t, c, "dock", recorder)
	require.Equal(t, "north", c.measured("dock").unitID)
	require.Equal(t, telemetry.Label{Name: "Front gate", UnitID: "north"}, events.await(t, telemetry.EventListed, "gate").Label)
	silent := events.await(t, telemetry.EventSilent, "mute")
	require.Equal(t, []any{"north", int64(0)}, []any{silent.UnitID, silent.LastSeen})
	require.NotEmpty(t, events.await(t, telemetry.EventHeartbeat, "").Version)
	require.Contains(t, events.Output(), `"problems":[`)
	events.await(t, telemetry.EventSilent, "gone")
	unmeasured := g.streams("state=unmeasured&q=roof")
	require.Len(t, unmeasured, 1)
	require.Contains(t, unmeasured[0].Problem, "no such stream")
	require.Contains(t, fmt.Sprint(g.status().Notes), "1 of 3 probed or polled streams are not measured")
	report := func() string {
		return invocation{in: events.Output()}.run(t, "report", "--file", "-").succeeded(t)
	}
	require.Regexp(t, `gone +1 +north +Roof\n`, report())

	require.NoError(t, os.WriteFile(list, []byte(kept+row("3.402E+19", "Bad", "")), 0o600))
	g.Signal(syscall.SIGHUP)
	awaitOutput(t, g, "line 6: deviceNum 3.402E+19 is a rounded number")
	require.Equal(t, 3, g.status().Cameras.Total, "the old list stays in force")

	require.NoError(t, os.WriteFile(list, []byte(kept), 0o600))
	g.Signal(syscall.SIGHUP)
	events.await(t, telemetry.EventRetired, "gone")
	retired := streamgauge(t, "retire", "mute", "--data-dir", g.DataDir)
	require.Equal(t, "Retired mute/1.\n", retired.succeeded(t))
	require.Contains(t, retired.err, "remove its row")
	streamgauge(t, "retire", "mute", "1", "--data-dir", g.DataDir).failedWith(t, "has no stream")
	events.await(t, telemetry.EventRetired, "mute")
	testenv.Eventually(t, "only the gate is left", func() bool { return len(g.streams("")) == 1 })
	require.NotRegexp(t, "Roof|Cellar", report())

	_, status := g.Get("/api/status")
	require.NotContains(t, g.Output()+events.Output()+status+fmt.Sprint(unmeasured), cameraPassword)
	require.Zero(t, c.measured("gate").mean)
}

func TestStatusIsNotWellWhileNothingIsMeasured(t *testing.T) {
	t.Parallel()
	c, nobody := startCentre(t, testenv.NATSOptions{}), testenv.FreeAddr(t)
	g := startGateway(t, "--nats-url", c.URL(), "--cameras", writeFile(t, "deviceNum,url\ngate,rtsp://"+nobody+"/a"),
		"--zlmediakit-url", "http://"+nobody+"/?secret="+cameraPassword)
	testenv.Eventually(t, "both are problems", func() bool {
		problems := fmt.Sprint(g.status().Problems)
		return strings.Contains(problems, "None of the probed cameras is measured, such as gate/1 (unreachable") && strings.Contains(problems, "ZLMediaKit at http://"+nobody+" cannot be polled")
	})
	require.Zero(t, g.Metric(`streamgauge_media_server_up{server="zlmediakit"}`))
	require.NotContains(t, g.Output()+fmt.Sprint(g.status()), cameraPassword)
}

func TestCheckSaysWhyEachCameraIsNotMeasured(t *testing.T) {
	t.Parallel()
	recorder, list := startRecorder(t), "deviceNum,url,user,password\nfar,rtsp://"+testenv.FreeAddr(t)+"/a\n"
	for _, row := range [][3]string{{"good", "clean", cameraPassword}, {"locked", "clean", "x" + cameraPassword}, {"lost", "nope", cameraPassword}, {"radio", "audio", cameraPassword}} {
		list += fmt.Sprintf("%s,%s,admin,%s\n", row[0], recorder.URL(row[1]), row[2])
	}
	checked := streamgauge(t, "check", "--cameras", writeFile(t, list))
	checked.failedWith(t, "far/1: unreachable", "good/1: video comes over udp", "locked/1: login refused", "lost/1: no such stream", "radio/1: no video")
	require.NotContains(t, checked.out+checked.err, cameraPassword)
}

func TestProbeShowsOneCamera(t *testing.T) {
	t.Parallel()
	recorder := startRecorder(t)
	address := strings.Replace(recorder.URL("lossy"), "//", "//admin@", 1)
	probe := testenv.NewProcess(t, nil, binary, "probe", address, "--password-file", writeFile(t, cameraPassword))
	probe.Start()
	testenv.Eventually(t, "three seconds are shown", func() bool { return strings.Count(probe.Output(), "\n") >= 5 })
	probe.Signal(syscall.SIGINT)
	require.Zero(t, probe.ExitCode())
	require.Regexp(t, `LOSS% .*\n\d\d:\d\d:\d\d +[2-8]\.\d\d +\d+ +\d+ +\d+ +\d+ +[\d.]+\n`, probe.Output())
	require.Regexp(t, `mean loss [3-7]\.\d\d %`, probe.Output())

	streamgauge(t, "probe", address).failedWith(t, "login refused")
	streamgauge(t, "probe", "http://cam").failedWith(t, "must start with rtsp://")
	streamgauge(t, "probe").failedWith(t, "--cameras")
}

func TestProbePublishesAsADeviceThroughAnOutage(t *testing.T) {
	t.Parallel()
	bothWaysIn(t, func(t *testing.T, start func(...string) (gateway, string)) {
		recorder, c := startRecorder(t), startCentre(t, testenv.NATSOptions{})
		_, broker := start("--nats-url", c.URL(), "--extra", "fps")
		link := testenv.StartLink(t, broker)
		row := ",north,admin," + cameraPassword + ","
		list := writeFile(t, "deviceNum,unitId,user,password,url\nyard/#1"+row+recorder.URL("lossy")+"\ngate"+row+recorder.URL("clean"))
		probe := testenv.NewProcess(t, nil, binary, "probe", "--cameras", list, "--mqtt-url", "tcp://"+link.Addr)
		probe.Start()
		awaitOutput(t, probe, "publishing")
		link.Swallow()
		testenv.Eventually(t, "the video has ended", func() bool { return recorder.Count("clean").Received > 100*16 })
		link.Restore()
		awaitTruth(t, c, "yard/#1", recorder)
		testenv.Eventually(t, "the other camera is reported", func() bool { return c.measured("gate").samples > 3 })
		require.Equal(t, "north", c.measured("gate").unitID)
		require.Positive(t, c.measured("gate").fps)
	})
}

func TestProbedSamplesWaitForRedis(t *testing.T) {
	t.Parallel()
	recorder, c, redis := startRecorder(t), startCentre(t, testenv.NATSOptions{}), rig.StartRedis(t)
	redis.Kill()
	g := newGateway(t, "--nats-url", c.URL(), "--redis-url", redis.URL(), "--cameras", writeFile(t, "deviceNum,user,password,url\ndock,admin,"+cameraPassword+","+recorder.URL("lossy")))
	g.Launch()
	testenv.Eventually(t, "the video has ended", func() bool { return recorder.Count("lossy").Received > 1100 })
	redis.Start()
	awaitTruth(t, c, "dock", recorder)
}

func TestSamplesThatCannotWaitAreCountedAsDropped(t *testing.T) {
	t.Parallel()
	var polls atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v3/rtspsessions/list" {
			http.NotFound(w, r)
			return
		}
		sessions, received := make([]string, 15_000), polls.Add(1)
		for i := range sessions {
			sessions[i] = fmt.Sprintf(`{"state":"publish","path":"%d","inboundRTPPackets":%d,"inboundRTPPacketsLost":0}`, i, received)
		}
		fmt.Fprintf(w, `{"pageCount":1,"items":[%s]}`, strings.Join(sessions, ","))
	}))
	t.Cleanup(server.Close)
	g := newGateway(t, "--redis-url", "redis://"+testenv.FreeAddr(t), "--mediamtx-url", server.URL)
	g.Launch()
	testenv.Eventually(t, "samples are dropped", func() bool { return g.Metric("streamgauge_samples_dropped_total") > 0 })
	require.Contains(t, fmt.Sprint(g.status().Problems), "samples were dropped while Redis took none")
	g.Kill()
}

func TestOurOwnPauseIsNoLoss(t *testing.T) {
	t.Parallel()
	server, c := testenv.StartCamera(t, camera.Config{Streams: map[string]camera.Stream{"udp": {}, "tcp": {NoUDP: true}}}), startCentre(t, testenv.NATSOptions{})
	g := startGateway(t, "--nats-url", c.URL(), "--cameras", writeFile(t, "deviceNum,url\nudp,"+server.URL("udp")+"\ntcp,"+server.URL("tcp")))
	samples := func() int { return min(c.measured("udp").samples, c.measured("tcp").samples) }
	testenv.Eventually(t, "both are measured", func() bool { return samples() > 0 })
	g.Pause()
	time.Sleep(4 * time.Second)
	before := samples()
	g.Resume()
	testenv.Eventually(t, "both are measured again", func() bool { return samples() > before+5 })
	require.Zero(t, c.measured("udp").mean+c.measured("tcp").mean)
}

func TestTotalsOfAForeignPayloadAcrossARestart(t *testing.T) {
	t.Parallel()
	c, credentials := startCentre(t, testenv.NATSOptions{}), writeFile(t, "")
	invocation{in: "secret"}.run(t, "device", "add", "nvr", "--mqtt-credentials", credentials).succeeded(t)
	const program = `.at as $t | .cams | to_entries[] | {deviceNum: .key, channelNum: 1, timestamp: $t, lostPacketsTotal: .value[0], receivedPacketsTotal: .value[1]}`
	g := startGateway(t, "--nats-url", c.URL(), "--mqtt-credentials", credentials, "--transform-file", writeFile(t, program))
	send := func(second, lost, received int) {
		payload := fmt.Sprintf(`{"at":%d,"cams":{"nvr":[%d,%d],"other":[0,0]}}`, epoch+1000*int64(second), lost, received)
		publish(t, g.MQTTAddr, "quality", payload, "-u", "nvr", "-P", "secret")
	}
	send(0, 500, 9000)
	send(1, 570, 9930)
	require.InDelta(t, 7, mean(c.await(1)), 1e-9)
	g.awaitReject("forbidden", `"other"`)
	g.Kill()
	g.Start()
	send(2, 600, 10_900)
	c.await(2)
	require.Equal(t, camera.Count{Lost: 100, Received: 1900}, c.measured("nvr").Count)
}

// Each recipe of the manual is a payload, a command that reads it, and what that prints.
func TestTheManualsRecipes(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile(rig.Root(t, "docs/samples.md"))
	require.NoError(t, err)
	recipes := slices.DeleteFunc(strings.Split(string(manual), "```"), func(block string) bool { return !strings.HasPrefix(block, "console\n") })
	require.GreaterOrEqual(t, len(recipes), 5)
	for _, recipe := range recipes {
		command, printed, _ := strings.Cut(strings.ReplaceAll(strings.TrimPrefix(recipe, "console\n$ "), "\\\n", ""), "\n")
		shell := testenv.NewProcess(t, nil, "/bin/sh", "-c", strings.Replace(command, "streamgauge ", binary+" ", 1))
		shell.Start()
		require.Zero(t, shell.ExitCode(), shell.Output())
		require.Equal(t, printed, shell.Output())
	}
}
