//go:build cameras

package main_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/camera"
	"github.com/streamgauge/streamgauge/testenv/rig"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

var versions = []string{"1.16.2", "1.17.1"}

func startMediaMTX(t *testing.T, version, conf string) *testenv.MediaMTX {
	return testenv.StartMediaMTX(t, rig.Root(t, ".build/mediamtx-"+version+"/bin/mediamtx"), conf)
}

// minuteOfLoss has a script for each kind of loss.
func minuteOfLoss(besides camera.Script) map[string]camera.Script {
	scripts := map[string]camera.Script{}
	for _, percent := range []float64{0, 0.1, 5, 30} {
		for _, burst := range []int{1, 20} {
			s := besides
			s.Loss, s.Burst, s.Frames, s.PacketSize, s.Seed = percent/100, burst, 1500, 200, uint64(len(scripts))
			scripts[fmt.Sprintf("loss-%v-burst-%d", percent, burst)] = s
		}
	}
	return scripts
}

// requireWithin waits for all but the unseen of a stream's packets, and compares both the sums and the mean with the truth.
// A poll's first and last second may hold only a few packets, so the mean leaves those two out, and so does its truth.
func requireWithin(t *testing.T, points float64, c *centre, device string, truth camera.Count, unseen int64) {
	var got measured
	testenv.Eventually(t, device+" is reported", func() bool {
		got = c.measured(device)
		return got.Lost+got.Received >= truth.Lost+truth.Received-unseen
	})
	results, whole := c.of(device), truth
	if unseen > 0 {
		slices.SortFunc(results, func(a, b telemetry.Result) int { return int(a.WindowStart - b.WindowStart) })
		for _, r := range []telemetry.Result{results[0], results[len(results)-1]} {
			whole.Lost, whole.Received = whole.Lost-r.Lost, whole.Received-r.Received
		}
		results = results[1 : len(results)-1]
	}
	t.Logf("%-22s true %.3f; off by %+.3f in the sums, %+.3f in the mean", device, truth.Percent(), got.Percent()-truth.Percent(), mean(results)-whole.Percent())
	assert.InDelta(t, truth.Percent(), got.Percent(), points, device)
	// The server holds packets back after a loss, so polls cover unequal numbers. With bursts, that moves their mean either way.
	if unseen > 0 && strings.HasSuffix(device, "burst-20") && truth.Percent() > 1 {
		points = 0.6
	}
	assert.InDelta(t, whole.Percent(), mean(results), points, device)
}

func TestRealMediaProbeOverAMinute(t *testing.T) {
	t.Parallel()
	streams, list := map[string]camera.Stream{}, "deviceNum,url\n"
	for name, script := range minuteOfLoss(camera.Script{Reorder: 0.02, Duplicate: 0.02, RestartEvery: 13 * time.Second}) {
		streams["udp-"+name], streams["tcp-"+name] = camera.Stream{Script: script}, camera.Stream{Script: script, NoUDP: true}
	}
	server, c := testenv.StartCamera(t, camera.Config{Streams: streams}), startCentre(t, testenv.NATSOptions{})
	for name := range streams {
		list += name + "," + server.URL(name) + "\n"
	}
	startGateway(t, "--nats-url", c.URL(), "--cameras", writeFile(t, list))
	require.True(t, testenv.Poll(2*testenv.Patience, 100*time.Millisecond, func() bool {
		for name := range streams {
			if count := server.Count(name); count.Lost+count.Received < 1500*16 {
				return false
			}
		}
		return true
	}))
	for name := range streams {
		requireWithin(t, 0.05, c, name, server.Count(name), 0)
	}
}

func TestRealMediaPollerOverAMinute(t *testing.T) {
	t.Parallel()
	const login = "authInternalUsers:\n- {user: any, permissions: [{action: publish}]}\n- {user: watcher, pass: hunter2, permissions: [{action: api}]}\n"
	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			server, c := startMediaMTX(t, version, login), startCentre(t, testenv.NATSOptions{})
			streamgauge(t, "check", "--mediamtx-url", "http://"+server.APIAddr).failedWith(t, "login refused")
			startGateway(t, "--nats-url", c.URL(), "--mediamtx-url", "http://watcher:hunter2@"+server.APIAddr)
			scripts, truths := minuteOfLoss(camera.Script{Reorder: 0.02, Duplicate: 0.02}), sync.Map{}
			var publishing sync.WaitGroup
			for name, script := range scripts {
				publishing.Go(func() {
					// The first poll only sets the base, so the video waits for one.
					truth, err := camera.Publish(t.Context(), server.URL(name), script, 2*time.Second)
					assert.NoError(t, err)
					truths.Store(name, truth)
				})
			}
			publishing.Wait()
			for name, truth := range truths.Range {
				requireWithin(t, 0.2, c, name.(string), truth.(camera.Count), 64) // The server holds back so many after a loss.
			}
		})
	}
}

func startFFmpeg(t *testing.T, fps int, output ...string) {
	testenv.NewProcess(t, nil, testenv.Program(t, "ffmpeg"), append([]string{
		"-nostdin", "-loglevel", "error", "-re", "-f", "lavfi", "-i", "sine", "-re", "-f", "lavfi", "-i", fmt.Sprint("testsrc=size=160x120:rate=", fps),
		"-map", "0", "-map", "1", "-c:a", "aac", "-c:v", "libx264", "-preset", "ultrafast", "-tune", "zerolatency", "-pix_fmt", "yuv420p", "-g", fmt.Sprint(fps),
	}, output...)...).Start()
}

func TestRealMediaProbeOfFFmpegsVideo(t *testing.T) {
	t.Parallel()
	server, c := startMediaMTX(t, versions[1], ""), startCentre(t, testenv.NATSOptions{})
	startFFmpeg(t, 25, "-bf", "2", "-f", "rtsp", "-rtsp_transport", "tcp", server.URL("fast"))
	startFFmpeg(t, 1, "-f", "rtsp", "-rtsp_transport", "tcp", server.URL("slow"))
	for _, transport := range []string{"udp", "tcp"} {
		list := fmt.Sprintf("deviceNum,url\n%[1]s-25,%s\n%[1]s-1,%[3]s\n", transport, server.URL("fast"), server.URL("slow"))
		startGateway(t, "--nats-url", c.URL(), "--cameras", writeFile(t, list), "--rtsp-transport", transport)
	}
	for device, fps := range map[string]float64{"udp-25": 25, "tcp-25": 25, "udp-1": 1, "tcp-1": 1} {
		testenv.Eventually(t, device+" is reported", func() bool { return c.measured(device).samples >= 15 })
		got := c.measured(device)
		assert.Zero(t, got.mean, device)
		assert.InEpsilon(t, fps, got.fps, 0.4, device)
	}
}

// lossyRelay drops a share of SRT's data packets on their first try, and counts them.
func lossyRelay(t *testing.T, target string, loss float64) (address string, truth func() camera.Count) {
	front, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	back, err := net.Dial("udp", target)
	require.NoError(t, err)
	context.AfterFunc(t.Context(), func() { front.Close(); back.Close() })
	var lost, received atomic.Int64
	var answering sync.Once
	go func() {
		buffer, random := make([]byte, 2048), rand.New(rand.NewPCG(1, 1))
		for n, client, err := front.ReadFrom(buffer); err == nil; n, client, err = front.ReadFrom(buffer) {
			answering.Do(func() {
				go func(client net.Addr, buffer []byte) {
					for n, err := back.Read(buffer); err == nil; n, err = back.Read(buffer) {
						_, _ = front.WriteTo(buffer[:n], client)
					}
				}(client, make([]byte, 2048))
			})
			if isFirstTry := buffer[0]&0x80 == 0 && buffer[4]&4 == 0; isFirstTry && random.Float64() < loss {
				lost.Add(1)
				continue
			} else if isFirstTry {
				received.Add(1)
			}
			_, _ = back.Write(buffer[:n])
		}
	}()
	return front.LocalAddr().String(), func() camera.Count { return camera.Count{Lost: lost.Load(), Received: received.Load()} }
}

func TestRealMediaPollerOfOtherSources(t *testing.T) {
	t.Parallel()
	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			source, c := testenv.StartCamera(t, camera.Config{Streams: map[string]camera.Stream{"a": {VideoOnly: true}}}), startCentre(t, testenv.NATSOptions{})
			server := startMediaMTX(t, version, "  pulled:\n    source: "+source.URL("a")+"\n")
			g := startGateway(t, "--nats-url", c.URL(), "--mediamtx-url", "http://"+server.APIAddr)
			relay, truth := lossyRelay(t, server.SRTAddr, 0.2)
			startFFmpeg(t, 25, "-f", "flv", "rtmp://"+server.RTMPAddr+"/rtmp")
			startFFmpeg(t, 25, "-f", "mpegts", "srt://"+relay+"?streamid=publish:srt&pkt_size=188")

			testenv.Eventually(t, "SRT is reported", func() bool { return c.measured("srt").samples >= 25 })
			t.Logf("SRT: true %.2f, sums %.2f", truth().Percent(), c.measured("srt").Percent())
			require.InDelta(t, truth().Percent(), c.measured("srt").Percent(), 1.5, "the two do not cover quite the same time")
			var unmeasured []string
			for _, s := range g.streams("state=unmeasured&sort=name") {
				require.Contains(t, s.Problem, "probe the camera")
				require.Zero(t, c.measured(s.DeviceNum).samples)
				unmeasured = append(unmeasured, s.DeviceNum)
			}
			require.Equal(t, "pulled rtmp", strings.Join(unmeasured, " "))
		})
	}
}
