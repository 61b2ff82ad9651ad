package cli

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/centre"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
)

// atCentre is the settings that tail and report share.
type atCentre struct {
	settings.Zone
	settings.NATS `group:"NATS"`
}

func (c atCentre) run(ctx context.Context, console Console, run func(context.Context, *centre.Env) error) error {
	location, err := c.Location()
	if err != nil {
		return err
	}
	return run(ctx, &centre.Env{
		Connect: func(context.Context) (*nats.Conn, error) { return c.ConnectNATS() },
		Subject: c.NATSSubject, EventsSubject: c.EventsSubject, Location: location,
		In: console.In, Out: console.Out, Err: console.Err,
	})
}

type tailCmd struct {
	Tail   centre.Tail `embed:""`
	Centre atCentre    `embed:""`
}

func (c *tailCmd) Run(ctx context.Context, console Console) error {
	return c.Centre.run(ctx, console, c.Tail.Run)
}

type reportCmd struct {
	Report centre.Report `embed:""`
	Centre atCentre      `embed:""`
}

func (c *reportCmd) Run(ctx context.Context, console Console) error {
	return c.Centre.run(ctx, console, c.Report.Run)
}
