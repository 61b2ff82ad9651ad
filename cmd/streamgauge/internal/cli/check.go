package cli

import (
	"context"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/check"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
)

type checkCmd struct {
	Sample       string `placeholder:"FILE" help:"Only show how this payload would be read; - for standard input."`
	Topic        string `help:"The topic that the payload comes on."`
	CreateStream bool   `help:"Make the JetStream stream QUALITY, unless one covers the subjects."`
	Replicas     int    `default:"1" help:"How many servers of a NATS cluster keep a copy of that stream."`
	settings.Gateway
}

func (c *checkCmd) Run(ctx context.Context, console Console) error {
	if c.Sample != "" {
		return check.Sample(c.Samples, c.Sample, c.Topic, console.In, console.Out)
	}
	return check.Links(ctx, &c.Gateway, check.Options{CreateStream: c.CreateStream, Replicas: c.Replicas}, console.Out)
}
