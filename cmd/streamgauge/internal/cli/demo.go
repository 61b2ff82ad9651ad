package cli

import (
	"context"
	"fmt"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/demo"
)

type demoCmd struct {
	Streams     int  `default:"24" help:"How many cameras."`
	KeepRunning bool `help:"Go on after the outage, until interrupted."`
}

func (c *demoCmd) Run(ctx context.Context, console Console) error {
	if c.Streams < 1 || c.Streams > 100_000 {
		return fmt.Errorf("--streams %d: must be from 1 to 100,000", c.Streams)
	}
	return demo.Run(ctx, demo.Config{Streams: c.Streams, KeepRunning: c.KeepRunning, Version: version(), Out: console.Out})
}
