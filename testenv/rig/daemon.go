package rig

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/streamgauge/streamgauge/testenv"
)

// daemon is a gateway or a centre.
type daemon struct {
	*testenv.Process
	HTTPAddr, DataDir string

	t testenv.TB
}

func (d *daemon) prepare(t testenv.TB, binary, command string, args []string) {
	d.t, d.HTTPAddr, d.DataDir = t, testenv.FreeAddr(t), t.TempDir()
	d.Process = testenv.NewProcess(t, d.Ready, binary, append([]string{command}, args...)...)
	// As variables, so that a flag can override them.
	d.Env = []string{"STREAMGAUGE_HTTP_LISTEN=" + d.HTTPAddr, "STREAMGAUGE_DATA_DIR=" + d.DataDir}
	// A clean stop, so that a gateway's own Redis is gone before the folder is removed.
	t.Cleanup(d.Stop)
}

// Ready reports whether /readyz answers 200.
func (d *daemon) Ready() bool {
	status, _ := d.Get("/readyz")
	return status == http.StatusOK
}

var client = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// Get returns the status and body of a path, or 0 and the error.
func (d *daemon) Get(path string) (status int, body string) {
	response, err := client.Get("http://" + d.HTTPAddr + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(content)
}

// Metric returns a series, named with its labels as /metrics prints it, or -1 if it is not there.
func (d *daemon) Metric(series string) float64 {
	_, metrics := d.Get("/metrics")
	for line := range strings.Lines(metrics) {
		if text, found := strings.CutPrefix(strings.TrimSpace(line), series+" "); found {
			value, err := strconv.ParseFloat(text, 64)
			testenv.Must(d.t, err)
			return value
		}
	}
	return -1
}
