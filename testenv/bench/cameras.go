package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/camera"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

// The scenarios in this file have the gateway measure video itself.

const probedCameras, polledStreams = 200, 2000

// watchFor returns the share of a core that some processes take together over the measurement, and each one's peak memory.
func (b *bench) watchFor(t testenv.TB, pids ...int) (cores float64, peaks []float64) {
	var meters []meter
	for _, pid := range pids {
		meters = append(meters, newMeter(t, pid))
	}
	began := time.Now()
	time.Sleep(b.standard().span())
	for _, m := range meters {
		used := m.per(time.Since(began).Microseconds())
		cores, peaks = cores+used.cpu, append(peaks, used.peak)
	}
	return cores, peaks
}

// reportMeasuring is for streams that lose nothing. It returns the share of a core and the gateway's memory, for their targets.
func (b *bench) reportMeasuring(t testenv.TB, name string, s *site, streams int) (cores, memory *row) {
	await(t, "every stream is measured", func() bool { return s.gateway.Metric(`streamgauge_cameras{state="measured"}`) == float64(streams) })
	time.Sleep(warmUp)
	const stored = `streamgauge_samples_total{outcome="stored"}`
	before, began := s.gateway.Metric(stored), time.Now()
	share, peaks := b.watchFor(t, s.gateway.PID(), s.redis.pid())
	b.add(name+": samples a second a stream", (s.gateway.Metric(stored)-before)/time.Since(began).Seconds()/float64(streams)).atLeast(0.98)
	await(t, "every stream has a result", func() bool { return len(s.centre.Results()) >= streams })
	var lossy int
	for _, r := range s.centre.Results() {
		if r.LostRate > 0 {
			lossy++
		}
	}
	b.add(name+": results with false loss", float64(lossy)).atMost(0)
	b.add(name+": Redis's peak memory, MiB", peaks[1])
	return b.add(name+": gateway's and Redis's CPU, % of a core", 100*share), b.add(name+": gateway's peak memory, MiB", peaks[0])
}

func (b *bench) probes(t testenv.TB) {
	for _, transport := range []string{"udp", "tcp"} {
		alone(t, func(t testenv.TB) {
			server, list := startCameras(t), "deviceNum,url\n"
			for i := range probedCameras {
				list += fmt.Sprintf("%d,%s\n", i, server.URL("video"))
			}
			file := filepath.Join(t.TempDir(), "cameras.csv")
			testenv.Must(t, os.WriteFile(file, []byte(list), 0o600))
			s := b.startSite(t, load{window: b.Window, args: []string{"--cameras", file, "--rtsp-transport", transport}})
			cores, memory := b.reportMeasuring(t, "200 cameras over "+transport, s, probedCameras)
			cores.atMost(50)
			memory.atMost(128)
		})
	}
	if ffmpeg, err := exec.LookPath("ffmpeg"); err != nil {
		fmt.Println("There is no ffmpeg on PATH to compare with.")
	} else {
		b.copyWith(t, ffmpeg)
	}
}

func startCameras(t testenv.TB) *camera.Server {
	return testenv.StartCamera(t, camera.Config{Streams: map[string]camera.Stream{"video": {VideoOnly: true}}})
}

// copyWith runs an ffmpeg for each camera.
func (b *bench) copyWith(t testenv.TB, ffmpeg string) {
	server := startCameras(t)
	var pids []int
	for range probedCameras {
		p := testenv.NewProcess(t, nil, ffmpeg, "-nostdin", "-loglevel", "quiet", "-i", server.URL("video"), "-c", "copy", "-f", "null", "-")
		p.Start()
		pids = append(pids, p.PID())
	}
	await(t, "every ffmpeg plays", func() bool { return server.Stats().Plays == probedCameras })
	time.Sleep(warmUp)
	cores, _ := b.watchFor(t, pids...)
	var memory uint64
	for _, pid := range pids {
		proc, err := procfs.NewProc(pid)
		testenv.Must(t, err)
		pages, err := proc.ProcSMapsRollup()
		testenv.Must(t, err)
		memory += pages.Pss
	}
	b.add("200 cameras, an ffmpeg each over udp: CPU, % of a core", 100*cores)
	b.add("200 cameras, an ffmpeg each over udp: proportional memory, MiB", float64(memory)/(1<<20))
}

func (b *bench) polls(t testenv.TB) {
	server := testenv.StartMediaMTX(t, rig.Root(t, ".build/mediamtx-1.17.1/bin/mediamtx"), "udpReadBufferSize: 2000000\n")
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	for i := range polledStreams {
		go func() {
			// The poller's work does not depend on the rate of packets.
			if _, err := camera.Publish(ctx, server.URL(fmt.Sprint("camera-", i)), camera.Script{FPS: 3, PacketsAFrame: 2, PacketSize: 100}, 0); err != nil {
				fmt.Println("  a publisher failed:", err)
			}
		}()
		time.Sleep(5 * time.Millisecond)
	}
	s := b.startSite(t, load{window: b.Window, args: []string{"--mediamtx-url", "http://" + server.APIAddr}})
	b.reportMeasuring(t, "2,000 streams of MediaMTX", s, polledStreams)
}

func (b *bench) transform(t testenv.TB) {
	l := b.standard()
	without := b.exact(t, l)
	l.args = []string{"--transform", "{deviceNum, channelNum, unitId, lostRate, timestamp}"}
	with := b.exact(t, l)
	b.add("without a transform: gateway's CPU, µs a sample", without.gateway.cpu)
	b.add("with a transform: gateway's CPU, µs a sample", with.gateway.cpu)
	b.add("with a transform: gateway's peak memory, MiB", with.gateway.peak)
}
