// Package status is `streamgauge status`, which asks a running gateway how it is.
package status

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/health"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/web"
	"github.com/streamgauge/streamgauge/delay/wake"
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
	return Print(con, status, c.JSON, status.OK, describe(status))
}

// Print shows a gateway's or a centre's status as JSON or as a table, and fails unless all is well.
func Print[T any](con console.Console, status T, asJSON, ok bool, table [][]string) (err error) {
	if asJSON {
		err = console.JSON(con, status, "  ")
	} else {
		err = con.Table(table)
	}
	if err != nil || ok {
		return err
	}
	return errors.New("not all is well")
}

// Findings returns the rows of each under a name.
func Findings(name string, list []health.Finding) (rows [][]string) {
	for _, f := range list {
		rows = append(rows, []string{name, f.What}, []string{"", f.Do}, nil)
	}
	return rows
}

// A gateway that has just been started gets this long to listen, and to reach its servers.
const listenWithin, connectWithin = time.Second, 5 * time.Second

func (c *Cmd) fetch(ctx context.Context) (health.Status, error) {
	client, err := web.LocalClient("gateway", c.HTTP)
	if err != nil {
		return health.Status{}, err
	}
	for began := time.Now(); ; {
		s, err := web.Get(ctx, client, "/api/status", func(s *health.Status) bool { return s.Summary != "" && s.Links.Redis.Text != "" })
		starting := errors.Is(err, syscall.ECONNREFUSED) && time.Since(began) < listenWithin ||
			err == nil && !s.OK && max(time.Duration(s.Time-s.Started)*time.Millisecond, time.Since(began)) < connectWithin
		if !starting || wake.Sleep(ctx.Done(), 100*time.Millisecond) {
			return s, err
		}
	}
}

func describe(s health.Status) [][]string {
	rows := slices.Concat([][]string{{s.Summary}, nil}, Findings("Problem", s.Problems), Findings("Note", s.Notes))
	row := func(name, format string, args ...any) {
		rows = append(rows, []string{name, fmt.Sprintf(format, args...)})
	}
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
