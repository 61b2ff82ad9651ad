package demo

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/testenv/camera"
)

// probedPrefix starts the deviceNum of each camera that is probed.
const probedPrefix = "rtsp-"

var probedCameras = []struct {
	name string
	camera.Script
}{
	{"Front gate", camera.Script{Reorder: 0.02, Duplicate: 0.02}},
	{"Loading dock", camera.Script{Loss: 0.05}},
	{"Car park", camera.Script{Loss: 0.3, Burst: 4}},
}

func probedDevice(i int) string { return fmt.Sprint(probedPrefix, i+1) }

// startRecorder serves those cameras, and lists them for the gateway.
func startRecorder(s *settings.Cameras, dir string) (*camera.Server, error) {
	streams := map[string]camera.Stream{}
	for i, c := range probedCameras {
		streams[probedDevice(i)] = camera.Stream{Script: c.Script}
	}
	recorder, err := camera.Start(camera.Config{Streams: streams})
	if err != nil {
		return nil, err
	}
	list := "deviceNum,name,unitId,url\n"
	for i, c := range probedCameras {
		list += fmt.Sprintf("%s,%s,yard,%s\n", probedDevice(i), c.name, recorder.URL(probedDevice(i)))
	}
	s.CameraList = filepath.Join(dir, "cameras.csv")
	if err := os.WriteFile(s.CameraList, []byte(list), 0o600); err != nil {
		recorder.Close()
		return nil, err
	}
	return recorder, nil
}

func (d *demo) tellProbed() {
	fmt.Fprintln(d.Out)
	for i, c := range probedCameras {
		var sum, samples float64
		for _, r := range d.probed.Results() {
			if r.DeviceNum == probedDevice(i) {
				sum, samples = sum+r.LostRate*float64(r.SampleCount), samples+float64(r.SampleCount)
			}
		}
		if samples > 0 {
			fmt.Fprintf(d.Out, "%-12s %6.2f%% loss over %.0f s, probed; each packet had a %.0f%% chance\n", c.name, sum/samples, samples, 100*c.Loss)
		}
	}
}
