// Package status is `streamgauge status`, which asks a running gateway how it is.
package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/health"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
)

// Cmd holds the flags.
type Cmd struct {
	settings.HTTP
	JSON bool `help:"Print JSON."`
}

func (c *Cmd) Run(ctx context.Context, con console.Console) error {
	status, err := c.fetch(ctx)
	if err != nil {
		return err
	}
	if c.JSON {
		err = console.JSON(con, status, "  ")
	} else {
		err = con.Table(describe(status))
	}
	if err != nil || status.OK {
		return err
	}
	return errors.New("not all is well")
}

func (c *Cmd) fetch(ctx context.Context) (status health.Status, err error) {
	token, err := c.Token()
	if err != nil {
		return status, err
	}
	host, port, err := net.SplitHostPort(c.HTTPListen)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		return status, fmt.Errorf("--http-listen %q: must be HOST:PORT, such as 127.0.0.1:9480", settings.Redact(c.HTTPListen))
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	address := net.JoinHostPort(host, port)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/api/status", nil)
	if err != nil {
		return status, err
	}
	if token != "" {
		request.SetBasicAuth("", token)
	}
	// A transport of its own keeps the token away from any proxy that the environment names.
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return status, fmt.Errorf("no gateway answers at %s; start one, or give its --http-listen or --config: %w", address, errors.Unwrap(err))
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	switch {
	case err != nil:
		return status, fmt.Errorf("read the status from %s: %w", address, err)
	case response.StatusCode == http.StatusUnauthorized:
		return status, fmt.Errorf("the gateway at %s wants its token: give the right --http-token-file or --http-token", address)
	case response.StatusCode != http.StatusOK:
		return status, fmt.Errorf("%s answered %d: %.200q", address, response.StatusCode, strings.TrimSpace(string(body)))
	case json.Unmarshal(body, &status) != nil || status.Summary == "":
		return status, fmt.Errorf("what answers at %s is not a streamgauge gateway", address)
	}
	return status, nil
}

func describe(s health.Status) [][]string {
	rows := [][]string{{s.Summary}, nil}
	row := func(name, format string, args ...any) {
		rows = append(rows, []string{name, fmt.Sprintf(format, args...)})
	}
	findings := func(name string, list []health.Finding) {
		for _, f := range list {
			rows = append(rows, []string{name, f.What}, []string{"", f.Do}, nil)
		}
	}
	findings("Problem", s.Problems)
	findings("Note", s.Notes)
	row("Site", "%s, streamgauge %s, up %v", s.Site, s.Version, (time.Duration(s.Time-s.Started) * time.Millisecond).Round(time.Second))
	row("MQTT", "%s (%s)", s.Links.MQTT.Text, s.Links.MQTT.Target)
	row("Redis", "%s (%s)", s.Links.Redis.Text, s.Links.Redis.Target)
	row("NATS", "%s (%s)", s.Links.NATS.Text, s.Links.NATS.Target)
	if s.Backlog != nil && s.Streams != nil {
		row("Backlog", "%s; %s", s.Backlog.Text, s.Room.Text)
		row("Streams", "%d, of which %d silent", s.Streams.Total, s.Streams.Silent)
	} else {
		row("Backlog", "unknown while Redis is down")
	}
	if s.Cameras.Total > 0 {
		row("Cameras", "%d probed or polled, of which %d not measured", s.Cameras.Total, s.Cameras.Unmeasured)
	}
	if s.Windows != nil {
		row("Windows", "%d open, the oldest %.0f s overdue", s.Windows.Open, s.Windows.OverdueSeconds)
	}
	row("Samples", "%d stored, %d duplicate, %d unmeasured, %d rejected", s.Samples.Stored, s.Samples.Duplicate, s.Samples.Unmeasured, s.Samples.Rejected)
	if s.Unconfirmed != nil && s.Unconfirmed.Results > 0 {
		row("Results", "%d delivered; %d are kept as unconfirmed", s.Delivered, s.Unconfirmed.Results)
	} else {
		row("Results", "%d delivered", s.Delivered)
	}
	return rows
}
